#include "slurm/values.h"

#include <ctype.h>

#include "base/memory.h"

#define DIGITS_MAX 9
#define MINUTE INT64_C(60)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

static bool take_number(const char **at, int64_t *ret) {
    size_t digits = strspn(*at, "0123456789");
    if (digits == 0 || digits > DIGITS_MAX)
        return false;
    *ret = strtoll(*at, NULL, 10);
    *at += digits;
    return true;
}

static bool take_word(const char **at, const char *word) {
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

int time_limit_parse(const char *text, int64_t *ret_seconds, Error *error) {
    if (streq(text, "-1") || strcasecmp(text, "UNLIMITED") == 0 || strcasecmp(text, "INFINITE") == 0)
        text = "0";
    const char *at = text;
    int64_t days = 0, parts[3] = {};
    size_t count = 0;
    bool has_days = strchr(text, '-'), sound = !has_days || (take_number(&at, &days) && take_word(&at, "-"));
    do
        sound = sound && count < COUNT_OF(parts) && take_number(&at, &parts[count++]);
    while (sound && take_word(&at, ":"));
    if (!sound || *at)
        return error_set(error, EINVAL, "\"%s\" is not a time limit, such as 30 (minutes), 1:30:00 or 2-12",
                         format_excerpt(text).text);
    int64_t seconds = has_days || count == 3 ? days * DAY + parts[0] * HOUR + parts[1] * MINUTE + parts[2]
                                             : parts[0] * MINUTE + parts[1];
    if (seconds > DURATION_MAX_USEC / USEC_PER_SEC)
        return error_set(error, EINVAL, "\"%s\" is over ten years; 0 means no limit",
                         format_excerpt(text).text);
    *ret_seconds = (seconds + MINUTE - 1) / MINUTE * MINUTE;
    return 0;
}

int memory_parse(const char *text, int64_t *ret_mib, Error *error) {
    static const char units[] = "KMGT";
    const char *at = text;
    int64_t count = 0;
    bool sound = take_number(&at, &count);
    const char *unit = *at ? strchr(units, toupper((unsigned char)*at++)) : &units[1];
    if (!take_word(&at, "iB"))
        take_word(&at, "B");
    if (!sound || !unit || *at || count << 10 * (unit - units) > INT64_C(1) << 40)
        return error_set(error, EINVAL,
                         "\"%s\" is not a whole amount of memory, such as 500 (MiB), 1500M or 4G",
                         format_excerpt(text).text);
    *ret_mib = ((count << 10 * (unit - units)) + 1023) / 1024;
    return 0;
}

static bool read_offset(const char *at, int64_t *ret_seconds) {
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"seconds", 1}, {"minutes", MINUTE}, {"hours", HOUR}, {"days", DAY}, {"weeks", 7 * DAY}};
    int64_t count = 0, sign = *at == '-' ? -1 : 1;
    if (*at && !((take_word(&at, "+") || take_word(&at, "-")) && take_number(&at, &count)))
        return false;
    at += strspn(at, " ");
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strncasecmp(at, units[i].name, strlen(at)) == 0) {
            *ret_seconds = sign * count * units[i].seconds;
            return true;
        }
    }
    return false;
}

/* The first of the formats that fits. */
static bool take_format(const char **at, const char *const *formats, struct tm *parts) {
    for (; *formats; formats++) {
        struct tm read = *parts;
        const char *end = strptime(*at, *formats, &read);
        if (end && !isdigit((unsigned char)*end) && *end != ':' && *end != '/') {
            *parts = read;
            *at = end;
            return true;
        }
    }
    return false;
}

static bool take_time_of_day(const char **at, struct tm *parts) {
    static const struct {
        const char *name;
        int hour;
    } hours[] = {{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    for (size_t i = 0; i < COUNT_OF(hours); i++) {
        if (take_word(at, hours[i].name)) {
            parts->tm_hour = hours[i].hour;
            return true;
        }
    }
    return take_format(at, STRINGS("%I:%M:%S %p", "%I:%M %p", "%I %p", "%H:%M:%S", "%H:%M"), parts);
}

static bool read_date(const char *at, time_t now, Tense tense, time_t *ret) {
    struct tm today, parts;
    localtime_r(&now, &today);
    parts = (struct tm){.tm_year = today.tm_year, .tm_mon = today.tm_mon, .tm_mday = today.tm_mday};
    bool tomorrow = take_word(&at, "tomorrow");
    bool has_year = tomorrow || take_word(&at, "today") ||
                    take_format(&at, STRINGS("%Y-%m-%d", "%m/%d/%y", "%m.%d.%y"), &parts);
    bool has_day = has_year || take_format(&at, STRINGS("%m/%d", "%m.%d"), &parts);
    if (has_day && *at && strchr("Tt- ", *at))
        at++;
    struct tm checked = parts;
    timegm(&checked);
    if (checked.tm_mday != parts.tm_mday || (!take_time_of_day(&at, &parts) && !has_day) || *at)
        return false;
    parts.tm_mday += tomorrow;
    parts.tm_isdst = -1;
    checked = parts;
    if (tense == TENSE_FUTURE && !has_year && mktime(&checked) < now) {
        parts.tm_mday += !has_day;
        parts.tm_year += has_day && checked.tm_yday < today.tm_yday;
    }
    *ret = mktime(&parts);
    return true;
}

int date_parse(const char *text, time_t now, Tense tense, time_t *ret, Error *error) {
    const char *at = text;
    int64_t offset;
    if (take_word(&at, "now") && read_offset(at, &offset)) {
        *ret = now + offset;
        return 0;
    }
    return read_date(text, now, tense, ret)
               ? 0
               : error_set(error, EINVAL,
                           "\"%s\" is not a time, such as 16:00, now+1hour or 2026-12-25T14:00",
                           format_excerpt(text).text);
}

ShortText duration_full(int64_t seconds) {
    ShortText out;
    int used = seconds >= DAY ? sprintf(out.text, "%d-", (int)(seconds / DAY)) : 0;
    sprintf(out.text + used, "%02d:%02d:%02d", (int)(seconds % DAY / HOUR), (int)(seconds % HOUR / MINUTE),
            (int)(seconds % MINUTE));
    return out;
}

ShortText duration_brief(int64_t seconds) {
    ShortText out = duration_full(seconds);
    size_t zeros = seconds >= 10 * HOUR ? 0 : seconds >= HOUR ? 1 : seconds >= 10 * MINUTE ? 3 : 4;
    memmove(out.text, out.text + zeros, sizeof(out.text) - zeros);
    return out;
}

ShortText memory_text(int64_t mib) {
    const char *unit = "MGT";
    for (; mib > 0 && mib % 1024 == 0 && unit[1]; unit++)
        mib /= 1024;
    ShortText out;
    sprintf(out.text, "%lld%.*s", (long long)mib, mib > 0, unit);
    return out;
}

ShortText date_text(time_t moment) {
    const char *format = getenv("SLURM_TIME_FORMAT");
    struct tm parts;
    ShortText out = {};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    if (localtime_r(&moment, &parts))
        strftime(out.text, sizeof(out.text) - 1, format && strchr(format, '%') ? format : "%FT%T", &parts);
#pragma GCC diagnostic pop
    return out;
}
