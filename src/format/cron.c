#include "format/cron.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "base/strv.h"
#include "base/text.h"

#define DAY_SEC ((time_t)86400)
#define NO_SEC ((time_t)YEAR_10000_SEC)
/* The rarest line is for a 29 February on one day of the week, which can be 40 years from the last. */
#define SEARCH_DAYS ((time_t)41 * 366)
#define BIT(value) (UINT64_C(1) << (value))

enum {
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    WEEKDAY,
    FIELD_COUNT
};

typedef struct Field {
    const char *label;
    int first, count;
    const char *const *names;
} Field;

static const char *const month_names[] = {"January",   "February", "March",    "April",
                                          "May",       "June",     "July",     "August",
                                          "September", "October",  "November", "December"};
static const char *const day_names[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                        "Thursday", "Friday", "Saturday"};

static const Field fields[] = {
    [MINUTE] = {"minute", 0, 60},
    [HOUR] = {"hour", 0, 24},
    [DAY] = {"day of the month", 1, 31},
    [MONTH] = {"month", 1, 12, month_names},
    [WEEKDAY] = {"day of the week", 0, 7, day_names},
};

static const char *const shorthands[][2] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"},
};

/* Parsing */

static int parse_value(const Field *field, const char *text, int *ret, Error *error) {
    size_t length = strlen(text);
    for (int i = 0; field->names && length >= 3 && i < field->count; i++)
        if (strncasecmp(text, field->names[i], length) == 0) {
            *ret = field->first + i;
            return 0;
        }
    /* Sunday is also 7. */
    int last = field->first + field->count - (field != &fields[WEEKDAY]);
    int64_t number = 0;
    if (!isdigit((unsigned char)*text) || parse_integer(text, field->first, last, &number, error) < 0)
        return error_set(error, EINVAL, "\"%s\" is not from %d to %d%s%.3s", format_excerpt(text).text,
                         field->first, last, field->names ? ", or a name such as " : "",
                         field->names ? field->names[1] : "");
    *ret = (int)number;
    return 0;
}

static int parse_step(const Field *field, const char *text, int *ret, Error *error) {
    int64_t step = 0;
    if (parse_integer(text, 1, field->count, &step, error) < 0)
        return error_set(error, EINVAL,
                         "the step \"%s\" is not from 1 to %d, after which the count begins again",
                         format_excerpt(text).text, field->count);
    *ret = (int)step;
    return 0;
}

static bool is_any(const char *text) {
    return *text == '*' || *text == '?';
}

/* A star, a value or a range, and perhaps a step. A range may go round, as 22-2 and Fri-Mon do. */
static int add_item(const Field *field, char *item, uint64_t *set, Error *error) {
    char *step_text = item, *to_text = strsep(&step_text, "/"), *from_text = strsep(&to_text, "-");
    int from = field->first, to = field->first + field->count - 1, step = 1;
    if (step_text && parse_step(field, step_text, &step, error) < 0)
        return -EINVAL;
    if (to_text || !is_any(from_text) || from_text[1]) {
        if (parse_value(field, from_text, &from, error) < 0 ||
            (to_text && parse_value(field, to_text, &to, error) < 0))
            return -EINVAL;
        if (!to_text)
            to = step_text ? MAX(to, from) : from;
    }
    for (int value = from; value <= (to < from ? to + field->count : to); value += step)
        *set |= BIT(field->first + (value - field->first) % field->count);
    return 0;
}

static int parse_field(const Field *field, const char *text, uint64_t *set, Error *error) {
    CLEANUP(freep) char *copy = string_copy(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        if (add_item(field, item, set, error) < 0)
            return error_prefix(error, -EINVAL, "%s", field->label);
    return 0;
}

static Strv split(const char *text) {
    Strv words = {};
    for (size_t length = 0; *text; text += length) {
        for (length = 0; text[length] && !text_blanks(text + length) && !strchr("\r\n", text[length]);)
            length++;
        if (length > 0)
            strv_push_owned(&words, must(strndup(text, length)));
        else
            length = text_blanks(text) ?: 1;
    }
    return words;
}

static int refuse_command(const char *word, Error *error) {
    return error_set(error, EINVAL,
                     "\"%s\" is not part of a schedule; a command goes after --, outside the quotes",
                     format_excerpt(word).text);
}

static int expand_shorthand(Strv *words, Error *error) {
    for (size_t i = 0; i < COUNT_OF(shorthands); i++) {
        if (strcasecmp(words->items[0], shorthands[i][0]) != 0)
            continue;
        if (words->count > 1)
            return refuse_command(words->items[1], error);
        strv_clear(words);
        *words = split(shorthands[i][1]);
        return 0;
    }
    if (strcasecmp(words->items[0], "@reboot") == 0)
        return error_set(error, EINVAL,
                         "@reboot is no time; `nigh service add` starts a program at each boot");
    return error_set(error, EINVAL, "\"%s\" is not @hourly, @daily, @weekly, @monthly or @yearly",
                     format_excerpt(words->items[0]).text);
}

static int check_count(const Strv *words, Error *error) {
    if (words->count > 0 && strchr(words->items[0], '='))
        return error_set(error, EINVAL, "\"%s\" is a variable; give a time zone with --zone",
                         format_excerpt(words->items[0]).text);
    if (words->count < FIELD_COUNT)
        return error_set(
            error, EINVAL,
            "it needs five fields, in quotes: minute, hour, day, month and weekday, as in '30 2 * * *'");
    if (words->count == FIELD_COUNT)
        return 0;
    const char *extra = words->items[FIELD_COUNT];
    if (!is_any(extra) && !isdigit((unsigned char)*extra) &&
        parse_field(&fields[WEEKDAY], extra, &(uint64_t){0}, error) < 0)
        return refuse_command(extra, error);
    return error_set(error, EINVAL, "it has %zu fields, and takes five: leave out any seconds and year",
                     words->count);
}

static bool ever_occurs(const Cron *cron) {
    static const int lengths[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= 12; month++)
        if (cron->months & BIT(month) && cron->days & (BIT(lengths[month - 1] + 1) - 1))
            return true;
    return cron->either_day;
}

int cron_parse(const char *text, Cron *ret, Error *error) {
    if (strlen(text) > CRON_BYTES_MAX)
        return error_set(error, EINVAL, "it cannot be longer than %d bytes", CRON_BYTES_MAX);
    CLEANUP(strv_clear) Strv words = split(text);
    if ((words.count > 0 && *words.items[0] == '@' && expand_shorthand(&words, error) < 0) ||
        check_count(&words, error) < 0)
        return -EINVAL;
    Cron cron = {.either_day = !is_any(words.items[DAY]) && !is_any(words.items[WEEKDAY])};
    uint64_t *sets[] = {&cron.minutes, &cron.hours, &cron.days, &cron.months, &cron.weekdays};
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (parse_field(&fields[i], words.items[i], sets[i], error) < 0)
            return -EINVAL;
    if (!ever_occurs(&cron))
        return error_set(error, EINVAL, "it never occurs, since no month that it names has that day");
    cron.is_rhythm =
        cron.hours == BIT(24) - 1 || is_any(words.items[MINUTE]) || strchr(words.items[MINUTE], '/');
    *ret = cron;
    return 0;
}

/* Occurrences. A local time is what a clock shows, counted in seconds as if it were UTC. */

static bool has_day(const Cron *cron, time_t day) {
    struct tm date = {};
    gmtime_r(&(time_t){day * DAY_SEC}, &date);
    bool of_month = cron->days & BIT(date.tm_mday), of_week = cron->weekdays & BIT(date.tm_wday);
    return cron->months & BIT(date.tm_mon + 1) &&
           (cron->either_day ? of_month || of_week : of_month && of_week);
}

/* The first local time from `from` on and before `until`, or NO_SEC. */
static time_t first_local(const Cron *cron, time_t from, time_t until) {
    time_t first_minute = (MAX(from, 0) + 59) / 60, first_day = first_minute / 1440;
    for (time_t day = first_day; day < first_day + SEARCH_DAYS && day * DAY_SEC < until; day++) {
        if (!has_day(cron, day))
            continue;
        for (time_t minute = day == first_day ? first_minute % 1440 : 0; minute < 1440; minute++) {
            time_t local = day * DAY_SEC + minute * 60;
            if (cron->hours & BIT(minute / 60) && cron->minutes & BIT(minute % 60))
                return local < until ? local : NO_SEC;
        }
    }
    return NO_SEC;
}

usec_t cron_next(const Cron *cron, const Offsets *zone, usec_t after) {
    time_t from = after / USEC_PER_SEC + 1;
    for (size_t i = 0; i < zone->count; i++) {
        const Offset *offset = &zone->items[i];
        time_t since = i > 0 ? offset->since : 0,
               until = i + 1 < zone->count ? offset[1].since : NO_SEC - 2 * DAY_SEC;
        time_t local = MAX(from, since) + offset->east;
        if (until <= from)
            continue;
        if (i > 0 && !cron->is_rhythm) {
            time_t reached = since + offset[-1].east; /* by the clocks, before they changed */
            if (since >= from && first_local(cron, reached, since + offset->east) != NO_SEC)
                return since * USEC_PER_SEC;
            local = MAX(local, reached);
        }
        local = first_local(cron, local, until + offset->east);
        if (local != NO_SEC)
            return (local - offset->east) * USEC_PER_SEC;
    }
    return USEC_NEVER;
}

usec_t cron_take(const Cron *cron, const Offsets *zone, usec_t *through, usec_t now) {
    if (*through > now + USEC_PER_DAY)
        *through = now;
    if (cron_next(cron, zone, *through) > now)
        return 0;
    /* By halves, since years of minutes may have gone by. One follows `low`, and none follows `high`. */
    usec_t low = *through, high = now;
    while (high - low > USEC_PER_SEC) {
        usec_t middle = low + (high - low) / 2;
        *(cron_next(cron, zone, middle) > now ? &high : &low) = middle;
    }
    *through = cron_next(cron, zone, low);
    return *through;
}
