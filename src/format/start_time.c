#include "format/start_time.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "format/units.h"

#define ABSENT (-1)
#define SEC_PER_DAY 86400
/* From one 29th of February to the next, across a century's end. */
#define SEARCHED_DAYS (8 * 366)

/* What has been read, in any order. */
typedef struct Reading {
    const char *rest;
    int year, month, day, weekday, days_ahead; /* each may be ABSENT; January and Sunday are 0 */
    int second;                                /* of the day, or ABSENT */
    usec_t fraction_usec;
    bool is_midnight, has_offset;
    int offset_sec;
    const char *problem; /* follows the quoted text */
} Reading;

static const char *const month_names[] = {"january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", NULL};
static const char *const weekday_names[] = {"sunday",   "monday", "tuesday",  "wednesday",
                                            "thursday", "friday", "saturday", NULL};

static const char *skip_space(const char *text) {
    return text + strspn(text, " \t\r\n");
}

/* Takes it if it is next, and is not the start of a longer word. */
static bool take_word(const char **rest, const char *word) {
    size_t length = strlen(word);
    if (strncasecmp(*rest, word, length) != 0 || isalpha((unsigned char)(*rest)[length]))
        return false;
    *rest += length;
    return true;
}

/* Three letters of a name are enough. */
static int take_name(const char **rest, const char *const names[]) {
    size_t length = 0;
    while (isalpha((unsigned char)(*rest)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i]; i++) {
        if (strncasecmp(*rest, names[i], length) != 0)
            continue;
        *rest += length + ((*rest)[length] == '.');
        return i;
    }
    return ABSENT;
}

static size_t count_digits(const char *text) {
    return strspn(text, "0123456789");
}

static int take_number(const char **rest, size_t least_digits, size_t most_digits) {
    size_t digits = count_digits(*rest);
    if (digits < least_digits || digits > most_digits)
        return ABSENT;
    int number = 0;
    while (digits-- > 0)
        number = number * 10 + *(*rest)++ - '0';
    return number;
}

static bool take_char(const char **rest, char wanted) {
    bool is_next = **rest == wanted;
    *rest += is_next;
    return is_next;
}

static bool set_once(int *part, int value) {
    bool is_new = *part == ABSENT && value != ABSENT;
    *part = value;
    return is_new;
}

static bool refuse(Reading *reading, const char *problem) {
    reading->problem = problem;
    return false;
}

/* 0 for am, and 12 for pm. */
static int take_half_day(const char **rest) {
    const char *next = skip_space(*rest);
    int hours = take_word(&next, "am") || take_word(&next, "a.m.")   ? 0
                : take_word(&next, "pm") || take_word(&next, "p.m.") ? 12
                                                                     : ABSENT;
    *rest = hours == ABSENT ? *rest : next;
    return hours;
}

static bool read_clock(Reading *reading) {
    const char **rest = &reading->rest;
    int hour = take_number(rest, 1, 2), minute = take_char(rest, ':') ? take_number(rest, 2, 2) : 0;
    int second = take_char(rest, ':') ? take_number(rest, 2, 2) : ABSENT;
    if (second != ABSENT && take_char(rest, '.'))
        for (usec_t unit = USEC_PER_SEC / 10; isdigit((unsigned char)**rest); unit /= 10)
            reading->fraction_usec += (*(*rest)++ - '0') * unit;
    if (hour == ABSENT || minute == ABSENT || (*rest)[-1] == ':')
        return false;
    int half = take_half_day(rest);
    if (minute > 59 || second > 59 || (half == ABSENT ? hour > 23 : hour < 1 || hour > 12))
        return refuse(reading, "has a time of day that no clock shows");
    hour = half == ABSENT ? hour : hour % 12 + half;
    return set_once(&reading->second, (hour * 60 + minute) * 60 + MAX(second, 0));
}

static bool read_numeric_date(Reading *reading) {
    const char **rest = &reading->rest;
    int year = take_number(rest, 4, 4);
    char separator = *(*rest)++;
    int month = take_number(rest, 1, 2), day = take_char(rest, separator) ? take_number(rest, 1, 2) : ABSENT;
    if ((toupper((unsigned char)**rest) == 'T' || **rest == '_') && isdigit((unsigned char)(*rest)[1]))
        ++*rest;
    return set_once(&reading->year, year) && set_once(&reading->day, day) &&
           set_once(&reading->month, month > 0 ? month - 1 : 12);
}

static bool read_digits(Reading *reading) {
    const char **rest = &reading->rest;
    size_t digits = count_digits(*rest);
    const char *after = *rest + digits;
    bool is_date = *after && strchr("-/.", *after) && isdigit((unsigned char)after[1]);
    if (is_date && digits == 4)
        return read_numeric_date(reading);
    if (is_date)
        return refuse(reading, "is ambiguous; write a date as 2027-01-05, and a time of day as 18:00");
    if (*after == ':' || take_half_day(&after) != ABSENT)
        return read_clock(reading);
    if (digits == 4)
        return set_once(&reading->year, take_number(rest, 4, 4));
    int day = take_number(rest, 1, 2);
    for (const char *const *suffix = STRINGS("st", "nd", "rd", "th"); *suffix && !take_word(rest, *suffix);)
        suffix++;
    return set_once(&reading->day, day);
}

/* Z, UTC, +01, +0100, +01:00 or UTC+01:00. */
static bool read_offset(Reading *reading) {
    const char **rest = &reading->rest;
    if (reading->has_offset || reading->second == ABSENT)
        return false;
    reading->has_offset = true;
    int sign = take_char(rest, '+') - take_char(rest, '-');
    if (sign == 0)
        return true;
    int both = take_number(rest, 4, 4), hours = both == ABSENT ? take_number(rest, 1, 2) : both / 100;
    int minutes = both != ABSENT ? both % 100 : take_char(rest, ':') ? take_number(rest, 2, 2) : 0;
    reading->offset_sec = sign * (hours * 60 + minutes) * 60;
    return hours != ABSENT && minutes != ABSENT && hours < 24 && minutes < 60;
}

static bool read_part(Reading *reading) {
    const char **rest = &reading->rest;
    int index;
    if (isdigit((unsigned char)**rest))
        return read_digits(reading);
    if (take_word(rest, "z") || take_word(rest, "utc") || take_word(rest, "gmt") || strchr("+-", **rest))
        return read_offset(reading);
    if (take_word(rest, "today"))
        return set_once(&reading->days_ahead, 0);
    if (take_word(rest, "tomorrow"))
        return set_once(&reading->days_ahead, 1);
    if (take_word(rest, "noon"))
        return set_once(&reading->second, SEC_PER_DAY / 2);
    if (take_word(rest, "midnight"))
        return reading->is_midnight = set_once(&reading->second, 0);
    if ((index = take_name(rest, month_names)) != ABSENT)
        return set_once(&reading->month, index);
    if ((index = take_name(rest, weekday_names)) != ABSENT)
        return set_once(&reading->weekday, index);
    if (take_char(rest, ',') || take_word(rest, "at") || take_word(rest, "on"))
        return true;
    bool may_be_zone = reading->second != ABSENT && strspn(*rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") >= 3;
    return may_be_zone &&
           refuse(reading, "seems to name a time zone; give an offset such as +01:00, or set TZ");
}

static bool read_parts(Reading *reading) {
    while (*(reading->rest = skip_space(reading->rest)))
        if (!read_part(reading))
            return false;
    bool has_date = reading->month != ABSENT;
    bool names_day = reading->days_ahead != ABSENT || reading->weekday != ABSENT;
    if (has_date ? reading->day == ABSENT || reading->days_ahead != ABSENT
                 : reading->day != ABSENT || reading->year != ABSENT)
        return false;
    if (reading->is_midnight && (has_date || names_day))
        return refuse(reading, "could be the start or the end of that day; write 0:00 or 23:59");
    if (reading->second == ABSENT && !has_date)
        return names_day && refuse(reading, "needs a time of day, as in \"tomorrow 9:00\"");
    reading->second = MAX(reading->second, 0);
    return true;
}

static long offset_at(const Reading *reading, time_t moment) {
    return reading->has_offset ? reading->offset_sec : localtime_r(&moment, &(struct tm){})->tm_gmtoff;
}

/* `shown` is what a clock shows, counted as if it were UTC. False if there is a problem, or if that time is
 * over and is not the only one that could be meant. */
static bool find_moment(Reading *reading, time_t shown, time_t now, bool is_only, time_t *ret) {
    time_t before = shown - offset_at(reading, shown - SEC_PER_DAY),
           after = shown - offset_at(reading, shown + SEC_PER_DAY);
    bool fits_before = before + offset_at(reading, before) == shown,
         fits_after = after + offset_at(reading, after) == shown;
    *ret = fits_after ? after : before;
    if (*ret <= now && !is_only)
        return false;
    if (!fits_before && !fits_after)
        return refuse(reading, "does not exist, because the clocks go forward then");
    if (fits_before && fits_after && before != after && before > now)
        return refuse(reading, "comes twice, because the clocks go back then; add an offset such as +01:00");
    return true;
}

static bool is_on_date(const Reading *reading, const struct tm *date) {
    return reading->month == ABSENT || (date->tm_mon == reading->month && date->tm_mday == reading->day);
}

static bool resolve(Reading *reading, time_t now, time_t *ret) {
    time_t today = (now + offset_at(reading, now)) / SEC_PER_DAY * SEC_PER_DAY;
    time_t day = today + (time_t)MAX(reading->days_ahead, 0) * SEC_PER_DAY;
    if (reading->year != ABSENT)
        day = timegm(
            &(struct tm){.tm_year = reading->year - 1900, .tm_mon = reading->month, .tm_mday = reading->day});
    bool is_only = reading->year != ABSENT || reading->days_ahead != ABSENT;
    for (int left = is_only ? 1 : SEARCHED_DAYS; left > 0 && !reading->problem; left--, day += SEC_PER_DAY) {
        struct tm date;
        gmtime_r(&day, &date);
        bool is_on_weekday = reading->weekday == ABSENT || reading->weekday == date.tm_wday;
        bool is_named = is_only || reading->month != ABSENT;
        if (!is_on_date(reading, &date) || (!is_on_weekday && !is_named))
            continue;
        /* Today's date with a time that is over is a slip, and does not mean next year. */
        if (find_moment(reading, day + reading->second, now, is_named, ret))
            return is_on_weekday || refuse(reading, "names a date that falls on another day of the week");
    }
    return refuse(reading, reading->problem ?: "names a date that no calendar has");
}

/* What follows now+, + or "in", or NULL. */
static const char *relative_part(const char *text) {
    if (take_word(&text, "in"))
        return skip_space(text);
    take_word(&text, "now");
    text = skip_space(text);
    return take_char(&text, '+') ? skip_space(text) : NULL;
}

static int read_absolute(const char *text, usec_t now, usec_t *ret, Error *error) {
    Reading reading = {text, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT};
    time_t moment = 0;
    if (read_parts(&reading) && resolve(&reading, now / USEC_PER_SEC, &moment)) {
        *ret = moment * USEC_PER_SEC + reading.fraction_usec;
        return 0;
    }
    const char *problem = "is not a time such as 18:00, 6pm, tomorrow 9:00, 2027-01-05 18:00 or now+1h";
    if (*text && !text[count_digits(text)])
        problem = "is ambiguous; write 18:00 or 6pm, now+90s, or @ before seconds since 1970";
    else if (parse_duration(text, &(usec_t){0}, error) >= 0)
        problem = "is a length of time; give it to --delay, or put now+ before it";
    return error_set(error, EINVAL, "\"%s\" %s", format_excerpt(text).text, reading.problem ?: problem);
}

static int read_trimmed(const char *text, usec_t now, usec_t *ret, Error *error) {
    if (strcasecmp(text, "now") == 0) {
        *ret = 0;
        return 0;
    }
    const char *relative = relative_part(text);
    usec_t moment = 0;
    int r = relative       ? parse_duration(relative, &moment, error)
            : *text == '@' ? parse_integer(text + 1, 0, YEAR_10000_SEC, &moment, error)
                           : read_absolute(text, now, &moment, error);
    if (r < 0)
        return r;
    moment = relative ? now + moment : *text == '@' ? moment * USEC_PER_SEC : moment;
    /* It is stored to the millisecond, and must read back. */
    *ret = CLAMP((moment + USEC_PER_MSEC - 1) / USEC_PER_MSEC, 1, YEAR_10000_SEC * 1000 - 1) * USEC_PER_MSEC;
    return 0;
}

int parse_start_time(const char *text, usec_t now, usec_t *ret, Error *error) {
    const char *start = skip_space(text);
    size_t length = strlen(start);
    while (length > 0 && isspace((unsigned char)start[length - 1]))
        length--;
    CLEANUP(freep) char *trimmed = must(strndup(start, length));
    return read_trimmed(trimmed, now, ret, error);
}

int parse_retry_delay(const char *text, RetryDelay *ret, Error *error) {
    const char *dots = strstr(text, ".."), *rest = dots ? dots + 2 : text;
    CLEANUP(freep)
    char *first = text_trimmed(text, dots ? (size_t)(dots - text) : strlen(text)),
         *longest = text_trimmed(rest, strlen(rest));
    RetryDelay delay;
    if (!*first || !*longest || *longest == '.')
        return error_set(error, EINVAL, "\"%s\" is neither a time such as 30s nor a range such as 1s..5m",
                         format_excerpt(text).text);
    if (parse_duration(first, &delay.first_usec, error) < 0 ||
        parse_duration(longest, &delay.longest_usec, error) < 0)
        return -EINVAL;
    /* 1..5m could be a second or a minute. */
    if (!isalpha((unsigned char)first[strlen(first) - 1]) && delay.first_usec > 0 &&
        isalpha((unsigned char)longest[strlen(longest) - 1]))
        return error_set(error, EINVAL, "\"%s\" needs a unit on both times, as in 1s..5m",
                         format_excerpt(text).text);
    if (delay.first_usec > delay.longest_usec)
        return error_set(error, EINVAL, "\"%s\" must give the shorter pause first",
                         format_excerpt(text).text);
    if (delay.first_usec == 0 && delay.longest_usec > 0)
        return error_set(error, EINVAL, "the pause doubles each time, so it cannot begin at 0");
    *ret = delay;
    return 0;
}
