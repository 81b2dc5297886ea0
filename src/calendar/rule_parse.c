#include "base/text.h"
#include "calendar/rule.h"
#include "format/units.h"

#define WEEKS_MAX 53

static const char *const frequencies[] = {"SECONDLY", "MINUTELY", "HOURLY", "DAILY",
                                          "WEEKLY",   "MONTHLY",  "YEARLY", NULL};
static const char *const weekdays[] = {"SU", "MO", "TU", "WE", "TH", "FR", "SA", NULL};

static const struct {
    const char *name;
    size_t offset;
    int least, most;
} lists[] = {
    {"BYSECOND", offsetof(Rule, seconds), 0, 60},
    {"BYMINUTE", offsetof(Rule, minutes), 0, 59},
    {"BYHOUR", offsetof(Rule, hours), 0, 23},
    {"BYMONTHDAY", offsetof(Rule, month_days), -31, 31},
    {"BYYEARDAY", offsetof(Rule, year_days), -RULE_NUMBER_MAX, RULE_NUMBER_MAX},
    {"BYWEEKNO", offsetof(Rule, weeks), -WEEKS_MAX, WEEKS_MAX},
    {"BYMONTH", offsetof(Rule, months), 1, 12},
    {"BYSETPOS", offsetof(Rule, positions), -RULE_NUMBER_MAX, RULE_NUMBER_MAX},
};

static int index_of(const char *word, const char *const *words) {
    for (int i = 0; words[i]; i++)
        if (strcasecmp(word, words[i]) == 0)
            return i;
    return -1;
}

static bool read_number(const char *text, int64_t least, int64_t most, int64_t *ret) {
    char *end;
    *ret = strtoll(text, &end, 10);
    return end > text && !*end && *ret >= least && *ret <= most;
}

static bool read_list(char *values, int least, int most, Numbers *numbers) {
    int64_t value;
    for (char *item; (item = strtok_r(values, ", ", &values));) {
        if (!read_number(item, least, most, &value) || (value == 0 && least < 0))
            return false;
        numbers_add(numbers, (int)value);
    }
    return true;
}

static bool read_weekdays(char *values, Rule *rule) {
    for (char *item; (item = strtok_r(values, ", ", &values));) {
        char *name;
        long which = strtol(item, &name, 10);
        int weekday = index_of(name, weekdays);
        if (weekday < 0 || which < -WEEKS_MAX || which > WEEKS_MAX || (which == 0 && name > item))
            return false;
        numbers_add(&rule->weekdays[weekday], (int)which);
        rule->has_weekdays = true;
    }
    return true;
}

static bool read_part(const char *name, char *value, Rule *rule) {
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (strcasecmp(name, lists[i].name) == 0)
            return read_list(value, lists[i].least, lists[i].most,
                             (Numbers *)((char *)rule + lists[i].offset));
    if (strcasecmp(name, "BYDAY") == 0)
        return read_weekdays(value, rule);
    if (strcasecmp(name, "INTERVAL") == 0)
        return read_number(value, 1, INT32_MAX, &rule->interval);
    /* Some programs write -1 for none. */
    if (strcasecmp(name, "COUNT") == 0)
        return read_number(value, -1, INT32_MAX, &rule->count) && rule->count != 0;
    if (strcasecmp(name, "UNTIL") == 0)
        return (rule->has_until = clock_parse_time(value, &rule->until) >= 0);
    if (strcasecmp(name, "WKST") == 0)
        return (rule->week_start = index_of(value, weekdays)) >= 0;
    if (strcasecmp(name, "RSCALE") == 0)
        return strcasecmp(value, "GREGORIAN") == 0;
    if (strcasecmp(name, "SKIP") == 0)
        return strcasecmp(value, "OMIT") == 0;
    return strncasecmp(name, "X-", 2) == 0;
}

static int read_parts(const char *text, Rule *rule, Error *error) {
    CLEANUP(freep) char *copy = string_copy(text);
    json_auto_t *seen = must(json_object());
    int frequency = -1;
    for (char *rest = copy, *part; (part = strtok_r(rest, ";", &rest));) {
        const char *equals = strchrnul(part, '='), *after = equals + (*equals == '=');
        CLEANUP(freep)
        char *name = text_trimmed(part, (size_t)(equals - part)), *value = text_trimmed(after, strlen(after));
        if (!*value && (*equals || !*name))
            continue;
        const char *earlier = json_string_value(json_object_get(seen, name));
        if (earlier && !streq(earlier, value))
            return error_set(error, EINVAL, "it has %s twice", format_excerpt(name).text);
        json_object_set_new_nocheck(seen, name, json_string_nocheck(value));
        if (strcasecmp(name, "FREQ") == 0 ? (frequency = index_of(value, frequencies)) < 0
                                          : !read_part(name, value, rule))
            return error_set(error, EINVAL, "\"%s\" is not understood", format_excerpt(part).text);
    }
    if (frequency < 0)
        return error_set(error, EINVAL, "it has no FREQ");
    rule->frequency = (Frequency)frequency;
    rule->count = MAX(rule->count, 0);
    return 0;
}

static bool has_only(const Numbers *numbers, int value) {
    Numbers only = {};
    numbers_add(&only, value);
    return memcmp(numbers, &only, sizeof(only)) == 0;
}

/* Calendar programs disagree on what these mean. */
static int check_meaning(const Rule *rule, const struct tm *start, Error *error) {
    for (int i = 0; i < DAYS_PER_WEEK; i++)
        if (rule->frequency < FREQUENCY_MONTHLY && rule->weekdays[i].given &&
            !has_only(&rule->weekdays[i], 0))
            return error_set(error, EINVAL, "a number in BYDAY needs FREQ=MONTHLY or YEARLY");
    if (rule->has_weekdays || rule->year_days.given)
        return 0;
    if (rule->weeks.given && !rule->month_days.given && rule->frequency > FREQUENCY_DAILY)
        return error_set(error, EINVAL, "BYWEEKNO could mean one day or the whole week; add BYDAY");
    if (rule->frequency == FREQUENCY_YEARLY && !rule->months.given && !rule->weeks.given &&
        has_only(&rule->month_days, start->tm_mday))
        return error_set(error, EINVAL, "BYMONTHDAY could mean one month of the year or each; add BYMONTH");
    return 0;
}

static void fill_from_start(Rule *rule, const struct tm *start) {
    if (!rule->seconds.given && rule->frequency > FREQUENCY_SECONDLY)
        numbers_add(&rule->seconds, start->tm_sec);
    if (!rule->minutes.given && rule->frequency > FREQUENCY_MINUTELY)
        numbers_add(&rule->minutes, start->tm_min);
    if (!rule->hours.given && rule->frequency > FREQUENCY_HOURLY)
        numbers_add(&rule->hours, start->tm_hour);
    if (rule->has_weekdays || rule->month_days.given || rule->year_days.given)
        return;
    if (rule->frequency == FREQUENCY_YEARLY && !rule->months.given)
        numbers_add(&rule->months, start->tm_mon + 1);
    if (rule->frequency >= FREQUENCY_MONTHLY)
        numbers_add(&rule->month_days, start->tm_mday);
    if (rule->frequency == FREQUENCY_WEEKLY) {
        numbers_add(&rule->weekdays[start->tm_wday], 0);
        rule->has_weekdays = true;
    }
}

int rule_parse(const char *text, time_t start, bool is_date, Rule *ret, Error *error) {
    Rule rule = {start, .interval = 1, .week_start = 1};
    struct tm fields = {};
    gmtime_r(&start, &fields);
    if (read_parts(text, &rule, error) < 0 || check_meaning(&rule, &fields, error) < 0)
        return error_prefix(error, -EINVAL, "its RRULE is not valid");
    if (is_date && rule.frequency < FREQUENCY_DAILY)
        return error_set(error, EINVAL, "its RRULE repeats within a day, but it lasts all day");
    if (is_date)
        rule.hours = rule.minutes = rule.seconds = (Numbers){};
    rule.names_times = rule.hours.given || rule.minutes.given || rule.seconds.given;
    fill_from_start(&rule, &fields);
    *ret = rule;
    return 0;
}
