/* A rule divides time into periods of its frequency, and takes every so many. A period's instances are each
 * of its days that fits, at each of the rule's times; BYSETPOS then picks among those. */
#include "calendar/rule.h"

/* Only a COUNT makes a rule be followed from its start, and only one that is absurd takes so many steps. */
#define STEPS_MAX 100000000
#define STEPS_PER_DAY 20
#define EPOCH_WEEKDAY 4

typedef struct Walk {
    const Rule *rule;
    time_t first, last;
    RuleVisitor *visit;
    void *userdata;
    int32_t *times; /* seconds from the beginning of a day, or of a shorter period; in order */
    size_t time_count;
    int positions[2 * RULE_NUMBER_MAX]; /* of BYSETPOS */
    size_t position_count;
    int64_t left, steps;
    bool done;
} Walk;

static bool allows(const Numbers *numbers, int value) {
    return !numbers->given || numbers_have(numbers, value);
}

/* For the one with that index among so many. */
static bool allows_place(const Numbers *numbers, int index, int count) {
    return allows(numbers, index + 1) || numbers_have(numbers, index - count);
}

static int days_in_year(int year) {
    return 365 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

static int days_in_month(const struct tm *day) {
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    return days[day->tm_mon] + (day->tm_mon == 1 && days_in_year(day->tm_year + 1900) == 366);
}

static struct tm fields_of(time_t day) {
    struct tm fields = {};
    gmtime_r(&(time_t){day * SEC_PER_DAY}, &fields);
    return fields;
}

/* A week belongs to the year that has its fourth day. */
static bool allows_week(const Rule *rule, time_t day, int weekday) {
    struct tm fourth = fields_of(day - (weekday - rule->week_start + DAYS_PER_WEEK) % DAYS_PER_WEEK + 3);
    int before = fourth.tm_yday / DAYS_PER_WEEK,
        after = (days_in_year(fourth.tm_year + 1900) - 1 - fourth.tm_yday) / DAYS_PER_WEEK;
    return allows_place(&rule->weeks, before, before + 1 + after);
}

static bool allows_weekday(const Rule *rule, const struct tm *day) {
    const Numbers *which = &rule->weekdays[day->tm_wday];
    bool in_month = rule->frequency == FREQUENCY_MONTHLY || rule->months.given;
    int index = in_month ? day->tm_mday - 1 : day->tm_yday,
        count = in_month ? days_in_month(day) : days_in_year(day->tm_year + 1900);
    return numbers_have(which, 0) || numbers_have(which, index / DAYS_PER_WEEK + 1) ||
           numbers_have(which, -((count - 1 - index) / DAYS_PER_WEEK + 1));
}

/* The first day from `day` on that fits the rule, or `end`. */
static time_t next_day(Walk *walk, time_t day, time_t end) {
    const Rule *rule = walk->rule;
    for (; day < end; day++) {
        struct tm fields = fields_of(day);
        walk->steps += STEPS_PER_DAY;
        if (!allows(&rule->months, fields.tm_mon + 1))
            day += days_in_month(&fields) - fields.tm_mday;
        else if (allows_place(&rule->month_days, fields.tm_mday - 1, days_in_month(&fields)) &&
                 allows_place(&rule->year_days, fields.tm_yday, days_in_year(fields.tm_year + 1900)) &&
                 (!rule->has_weekdays || allows_weekday(rule, &fields)) &&
                 (!rule->weeks.given || allows_week(rule, day, fields.tm_wday)))
            return day;
    }
    return end;
}

static void take(Walk *walk, time_t local) {
    walk->steps++;
    if (walk->done || local < walk->rule->start)
        return;
    walk->done = local > walk->last || (local >= walk->first && !walk->visit(local, walk->userdata)) ||
                 --walk->left == 0;
}

static int compare_indices(const void *a, const void *b) {
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* `bases` are the beginnings of a period's days, or its own if it is shorter. */
static void take_period(Walk *walk, const time_t *bases, size_t count) {
    int64_t each = (int64_t)walk->time_count, total = (int64_t)count * each,
            picked[COUNT_OF(walk->positions)];
    if (walk->position_count == 0) {
        for (size_t i = 0; i < count && !walk->done; i++) {
            bool matters = walk->rule->count > 0 || bases[i] + SEC_PER_DAY > walk->first;
            for (size_t j = 0; matters && j < walk->time_count && !walk->done; j++)
                take(walk, bases[i] + walk->times[j]);
        }
        return;
    }
    size_t picks = 0;
    walk->steps += (int64_t)walk->position_count;
    for (size_t i = 0; i < walk->position_count; i++) {
        int position = walk->positions[i];
        if (abs(position) <= total)
            picked[picks++] = position > 0 ? position - 1 : total + position;
    }
    qsort(picked, picks, sizeof(*picked), compare_indices);
    for (size_t i = 0; i < picks; i++)
        if (i == 0 || picked[i] != picked[i - 1])
            take(walk, bases[picked[i] / each] + walk->times[picked[i] % each]);
}

/* Periods of a day or more are numbered in a row. */
static int64_t period_of(const Rule *rule, time_t day) {
    if (rule->frequency == FREQUENCY_DAILY)
        return day;
    if (rule->frequency == FREQUENCY_WEEKLY)
        return divide_down(day + EPOCH_WEEKDAY - rule->week_start, DAYS_PER_WEEK);
    struct tm fields = fields_of(day);
    return rule->frequency == FREQUENCY_YEARLY ? fields.tm_year : fields.tm_year * 12L + fields.tm_mon;
}

static time_t first_day_of(const Rule *rule, int64_t period) {
    if (rule->frequency == FREQUENCY_DAILY)
        return period;
    if (rule->frequency == FREQUENCY_WEEKLY)
        return period * DAYS_PER_WEEK - EPOCH_WEEKDAY + rule->week_start;
    return day_of(timegm(&(struct tm){
        .tm_mday = 1, .tm_mon = (int)(rule->frequency == FREQUENCY_YEARLY ? period * 12 : period)}));
}

/* The first of `origin`, and every `step` after it, that is not below `least`. */
static int64_t align(int64_t origin, int64_t step, int64_t least) {
    return origin + (MAX(least - origin, 0) + step - 1) / step * step;
}

static bool goes_on(const Walk *walk) {
    return !walk->done && walk->steps < STEPS_MAX;
}

static void walk_days(Walk *walk, time_t from) {
    const Rule *rule = walk->rule;
    int64_t period =
        align(period_of(rule, day_of(rule->start)), rule->interval, period_of(rule, day_of(from)));
    for (int64_t last = period_of(rule, day_of(walk->last)); period <= last && goes_on(walk);
         period += rule->interval) {
        time_t bases[RULE_NUMBER_MAX], end = first_day_of(rule, period + 1);
        size_t count = 0;
        for (time_t day = first_day_of(rule, period); (day = next_day(walk, day, end)) < end; day++)
            bases[count++] = day * SEC_PER_DAY;
        take_period(walk, bases, count);
    }
}

static void walk_within_days(Walk *walk, time_t from, time_t unit) {
    const Rule *rule = walk->rule;
    time_t origin = divide_down(rule->start, unit) * unit, step = unit * rule->interval,
           end = day_of(walk->last) + 1;
    for (time_t day = day_of(from); goes_on(walk) && (day = next_day(walk, day, end)) < end; day++) {
        time_t midnight = day * SEC_PER_DAY;
        for (time_t at = align(origin, step, MAX(midnight, from - unit));
             at < midnight + SEC_PER_DAY && !walk->done; at += step) {
            int second = (int)(at - midnight);
            walk->steps++;
            if (allows(&rule->hours, second / 3600) &&
                (unit > 60 || allows(&rule->minutes, second / 60 % 60)) &&
                (unit > 1 || allows(&rule->seconds, second % 60)))
                take_period(walk, &at, 1);
        }
    }
}

/* The parts that are finer than the unit multiply a period's instances. The others only select periods. */
static void list_times(Walk *walk, time_t unit) {
    const Rule *rule = walk->rule;
    for (int hour = 0; hour < (unit > 3600 ? 24 : 1); hour++) {
        for (int minute = 0; (unit <= 3600 || allows(&rule->hours, hour)) && minute < (unit > 60 ? 60 : 1);
             minute++) {
            for (int second = 0;
                 (unit <= 60 || allows(&rule->minutes, minute)) && second < (unit > 1 ? 60 : 1); second++) {
                if (unit > 1 && !allows(&rule->seconds, second))
                    continue;
                GROW(walk->times, walk->time_count);
                walk->times[walk->time_count++] = (hour * 60 + minute) * 60 + second;
            }
        }
    }
}

int rule_expand(const Rule *rule, time_t first, time_t last, RuleVisitor *visit, void *userdata,
                Error *error) {
    static const time_t units[] = {
        [FREQUENCY_SECONDLY] = 1, [FREQUENCY_MINUTELY] = 60, [FREQUENCY_HOURLY] = SEC_PER_HOUR};
    if (last < MAX(first, rule->start))
        return 0;
    Walk walk = {rule, first, last, visit, userdata, .left = rule->count ?: INT64_MAX};
    time_t unit = rule->frequency < FREQUENCY_DAILY ? units[rule->frequency] : SEC_PER_DAY,
           from = rule->count > 0 ? rule->start : MAX(rule->start, first);
    list_times(&walk, unit);
    for (int position = -RULE_NUMBER_MAX; rule->positions.given && position <= RULE_NUMBER_MAX; position++)
        if (numbers_have(&rule->positions, position))
            walk.positions[walk.position_count++] = position;
    if (rule->frequency < FREQUENCY_DAILY)
        walk_within_days(&walk, from, unit);
    else
        walk_days(&walk, from);
    free(walk.times);
    return walk.done || walk.steps < STEPS_MAX
               ? 0
               : error_set(error, E2BIG, "its RRULE repeats too often to be followed so far");
}
