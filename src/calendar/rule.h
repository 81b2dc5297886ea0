/* Recurrence rules, as in section 3.3.10 of RFC 5545. They run on local time and know nothing of zones.
 *
 * libical 3 is not used for this: it gets BYSETPOS, unsorted lists and BYHOUR with an INTERVAL wrong without
 * a word, and can search for an instance for any length of time. */
#pragma once

#include "calendar/clock.h"

#define RULE_NUMBER_MAX 366
#define DAYS_PER_WEEK 7

typedef enum Frequency {
    FREQUENCY_SECONDLY,
    FREQUENCY_MINUTELY,
    FREQUENCY_HOURLY,
    FREQUENCY_DAILY,
    FREQUENCY_WEEKLY,
    FREQUENCY_MONTHLY,
    FREQUENCY_YEARLY,
} Frequency;

/* The values of a BY part. Negative ones count from the end. */
typedef struct Numbers {
    bool given;
    bool has[2 * RULE_NUMBER_MAX + 1];
} Numbers;

static inline bool numbers_have(const Numbers *numbers, int value) {
    return numbers->has[RULE_NUMBER_MAX + value];
}

static inline void numbers_add(Numbers *numbers, int value) {
    numbers->given = numbers->has[RULE_NUMBER_MAX + value] = true;
}

typedef struct Rule {
    time_t start;
    Frequency frequency;
    int64_t interval, count; /* a count of 0 is none */
    bool has_until;
    WrittenTime until;
    int week_start; /* 0 is Sunday */
    Numbers seconds, minutes, hours, month_days, year_days, weeks, months, positions;
    Numbers weekdays[DAYS_PER_WEEK]; /* which of them in the month or year; 0 for every one */
    bool has_weekdays;
    bool names_times; /* of day, and does not just keep its start's */
} Rule;

/* What the text leaves open is filled in from the start. */
int rule_parse(const char *text, time_t start, bool is_date, Rule *ret, Error *error);

/* Returns false to stop. */
typedef bool RuleVisitor(time_t local, void *userdata);

/* Visits the instances from `first` through `last`, in order. UNTIL needs a zone, so it is left to the
 * caller. The start is among them only if it fits the rule. */
int rule_expand(const Rule *rule, time_t first, time_t last, RuleVisitor *visit, void *userdata,
                Error *error);
