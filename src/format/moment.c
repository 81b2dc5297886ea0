#include "format/moment.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "format/units.h"

#define YEAR_10000_USEC (YEAR_10000_SEC * USEC_PER_SEC)

/* A time that the clocks skip is one after the change. Of a repeated one mktime() gives either, and this
 * the first. */
static usec_t from_local(struct tm local) {
    struct tm other = local;
    local.tm_isdst = -1;
    time_t moment = mktime(&local);
    other.tm_isdst = !local.tm_isdst;
    time_t twin = mktime(&other);
    bool repeated = other.tm_hour == local.tm_hour && other.tm_min == local.tm_min;
    return (repeated ? MIN(moment, twin) : moment) * USEC_PER_SEC;
}

/* Returns what follows it, or NULL. */
static const char *read_time_of_day(const char *text, struct tm *time) {
    const char *rest = strptime(text, "%H:%M", time);
    time->tm_sec = 0;
    return rest && *rest == ':' ? strptime(rest, ":%S", time) : rest;
}

static bool is_time_of_day(const char *text, struct tm *ret) {
    const char *rest = read_time_of_day(text, ret);
    return rest && !*rest;
}

/* That many days after the base's. */
static usec_t on_day(const struct tm *time, usec_t base, int days) {
    struct tm day;
    localtime_r(&(time_t){base / USEC_PER_SEC}, &day);
    day.tm_hour = time->tm_hour;
    day.tm_min = time->tm_min;
    day.tm_sec = time->tm_sec;
    day.tm_mday += days;
    return from_local(day);
}

/* The first one after the base (1), or the last one before it (-1). */
static usec_t nearest_time_of_day(const struct tm *time, usec_t base, int direction) {
    int days = 0;
    while (COMPARE(on_day(time, base, days), base) != direction)
        days += direction;
    return on_day(time, base, days);
}

static int second_of_day(const struct tm *time) {
    return (time->tm_hour * 60 + time->tm_min) * 60 + time->tm_sec;
}

/* The first that has not ended, and that the clocks do not skip. */
static void daily_span(const struct tm *first, const struct tm *second, usec_t now, usec_t *ret_from,
                       usec_t *ret_until) {
    bool overnight = second_of_day(second) <= second_of_day(first);
    int days = -1;
    do {
        *ret_from = on_day(first, now, days);
        *ret_until = on_day(second, now, days + overnight);
        days++;
    } while (*ret_until <= MAX(now, *ret_from));
}

static bool read_date(const char *text, usec_t *ret) {
    struct tm time = {};
    const char *rest = strptime(text, "%Y-%m-%d", &time);
    if (rest && *rest)
        rest = strchr("Tt _", *rest) ? read_time_of_day(rest + 1, &time) : NULL;
    if (!rest || time.tm_year < 70)
        return false;
    usec_t fraction = 0;
    if (rest[0] == '.' && isdigit((unsigned char)rest[1]))
        for (usec_t unit = USEC_PER_SEC / 10; isdigit((unsigned char)*++rest); unit /= 10)
            fraction += (*rest - '0') * unit;
    struct tm zone = {}, utc = time;
    const char *end = *rest && strcasecmp(rest, "z") != 0 ? strptime(rest, "%z", &zone) : "";
    usec_t at_utc = timegm(&utc) * USEC_PER_SEC;
    *ret = fraction + (*rest ? at_utc - zone.tm_gmtoff * USEC_PER_SEC : from_local(time));
    return end && !*end && utc.tm_mon == time.tm_mon; /* not the 30th of February */
}

int parse_moment(const char *text, usec_t now, usec_t base, usec_t *ret, Error *error) {
    struct tm time = {};
    usec_t moment = 0;
    if (*text == '+' || strcasecmp(text, "now") == 0) {
        if (*text == '+' && parse_duration(text + 1, &moment, error) < 0)
            return -EINVAL;
        moment += now;
    } else if (is_time_of_day(text, &time)) {
        moment = nearest_time_of_day(&time, base, 1);
    } else if (!read_date(text, &moment)) {
        return error_set(error, EINVAL, "\"%s\" is not a time such as 14:00, +10m or 2027-03-01T14:00",
                         format_excerpt(text).text);
    }
    /* A zone can carry it out of the years that are read back once it is printed in UTC. */
    *ret = CLAMP(moment, 0, YEAR_10000_USEC - 1);
    return 0;
}

int parse_span(const char *text, usec_t now, usec_t *ret_from, usec_t *ret_until, Error *error) {
    const char *dots = strstr(text, "..");
    if (!dots || streq(text, ".."))
        return error_set(error, EINVAL, "expected FROM..UNTIL, such as 14:00..15:00 or +10m..+1h");
    CLEANUP(freep)
    char *first = text_trimmed(text, (size_t)(dots - text)),
         *second = text_trimmed(dots + 2, strlen(dots + 2));
    struct tm time = {}, end_time = {};
    bool daily = is_time_of_day(first, &time);
    usec_t from = now, until = USEC_NEVER;
    if ((*first && parse_moment(first, now, now, &from, error) < 0) ||
        (*second && parse_moment(second, now, daily ? now : from, &until, error) < 0))
        return -EINVAL;
    if (daily && is_time_of_day(second, &end_time))
        daily_span(&time, &end_time, now, &from, &until);
    else if (daily && from >= until)
        from = nearest_time_of_day(&time, until, -1);
    /* It is stored to the millisecond. */
    if (until / USEC_PER_MSEC <= from / USEC_PER_MSEC)
        return error_set(error, EINVAL, "it ends before it begins");
    *ret_from = from;
    *ret_until = until;
    return 0;
}
