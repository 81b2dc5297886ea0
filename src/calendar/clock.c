#include "calendar/clock.h"

#include <ctype.h>

/* Exactly so many digits, perhaps after the separator. */
static bool take_number(const char **text, char separator, int digits, int *ret) {
    const char *at = *text + (separator && **text == separator);
    int value = 0;
    for (; digits > 0; digits--, at++) {
        if (!isdigit((unsigned char)*at))
            return false;
        value = value * 10 + *at - '0';
    }
    *text = at;
    *ret = value;
    return true;
}

int clock_parse_time(const char *text, WrittenTime *ret) {
    int year, month, day, hour = 0, minute = 0, second = 0;
    text += strspn(text, " \t");
    if (!take_number(&text, 0, 4, &year) || !take_number(&text, '-', 2, &month) ||
        !take_number(&text, '-', 2, &day))
        return -EINVAL;
    bool has_time = *text && strchr("Tt ", *text) && isdigit((unsigned char)text[1]);
    text += has_time;
    if (has_time && (!take_number(&text, 0, 2, &hour) || !take_number(&text, ':', 2, &minute)))
        return -EINVAL;
    if (has_time && take_number(&text, ':', 2, &second) && *text == '.')
        text += 1 + strspn(text + 1, "0123456789");
    bool is_utc = toupper((unsigned char)*text) == 'Z';
    text += is_utc;
    if (text[strspn(text, " \t")])
        return -EINVAL;
    struct tm fields = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    time_t midnight = timegm(&fields), clock = (hour * 60L + minute) * 60 + second;
    if (fields.tm_mon != month - 1 || minute > 59 || second > 60 || clock > SEC_PER_DAY)
        return -ERANGE;
    *ret = (WrittenTime){midnight + clock, !has_time, is_utc && has_time};
    return 0;
}

const char *clock_parse_offset(const char *text, time_t *ret) {
    int hours, minutes = 0, seconds = 0;
    if (*text != '+' && *text != '-')
        return NULL;
    time_t sign = *text++ == '-' ? -1 : 1;
    if (!take_number(&text, 0, strspn(text, "0123456789") % 2 ? 1 : 2, &hours))
        return NULL;
    if (take_number(&text, ':', 2, &minutes))
        take_number(&text, ':', 2, &seconds);
    if (hours > 23 || minutes > 59 || seconds > 59)
        return NULL;
    *ret = sign * ((hours * 60L + minutes) * 60 + seconds);
    return text;
}
