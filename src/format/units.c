#include "format/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/memory.h"
#include "base/text.h"
#include "core/model.h"

#define SIZE_MAX_BYTES (INT64_C(1) << 53) /* exact as a JSON number */

typedef struct Unit {
    const char *const names[6];
    int64_t factor;
} Unit;

/* Each has the largest first, and ends in a factor of 0. */
static const Unit size_units[] = {
    {{"P", "PB", "PiB", "Pi"}, INT64_C(1) << 50},
    {{"T", "TB", "TiB", "Ti"}, INT64_C(1) << 40},
    {{"G", "GB", "GiB", "Gi"}, INT64_C(1) << 30},
    {{"M", "MB", "MiB", "Mi"}, INT64_C(1) << 20},
    {{"K", "KB", "KiB", "Ki"}, INT64_C(1) << 10},
    {{"B", "byte", "bytes", ""}, 1},
    {},
};
static const Unit time_units[] = {
    {{"d", "day", "days"}, USEC_PER_DAY},
    {{"h", "hr", "hrs", "hour", "hours"}, USEC_PER_HOUR},
    {{"m", "min", "mins", "minute", "minutes"}, USEC_PER_MINUTE},
    {{"s", "sec", "secs", "second", "seconds"}, USEC_PER_SEC},
    {{"ms", "msec", "millisecond", "milliseconds"}, USEC_PER_MSEC},
    {{"us", "usec"}, 1},
    {},
};

static const char *skip_blanks(const char *text) {
    return text + text_blanks(text);
}

static bool is_whole_text(const char *text, const char *end) {
    return end > text && *skip_blanks(end) == '\0';
}

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *ret, Error *error) {
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (!is_whole_text(text, end) || errno != 0 || value < min || value > max)
        return error_set(error, EINVAL, "\"%s\" is not a whole number from %" PRId64 " to %" PRId64,
                         format_excerpt(text).text, min, max);
    *ret = value;
    return 0;
}

int parse_number(const char *text, double min, double max, double *ret, Error *error) {
    char *end;
    double value = strtod(text, &end);
    if (!is_whole_text(text, end) || !(value >= min && value <= max))
        return error_set(error, EINVAL, "\"%s\" is not a number from %g to %g", format_excerpt(text).text,
                         min, max);
    *ret = value;
    return 0;
}

int parse_boolean(const char *text, bool *ret, Error *error) {
    static const char *const names[] = {"no", "yes", "false", "true", "off", "on", "0", "1", NULL};
    int index = name_index(names, text);
    if (index < 0)
        return error_set(error, EINVAL, "\"%s\" is neither yes nor no", format_excerpt(text).text);
    *ret = index % 2 == 1;
    return 0;
}

int parse_choice(const char *text, const char *const names[], int *ret, Error *error) {
    int index = name_index(names, text);
    if (index >= 0) {
        *ret = index;
        return 0;
    }
    error_format(error, "\"%s\" is not one of", format_excerpt(text).text);
    for (size_t i = 0; names[i]; i++) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof(error->message) - used, "%s %s", i > 0 ? "," : "", names[i]);
    }
    return -EINVAL;
}

/* Reads a decimal number, and moves past it. Not strtod(), which takes signs, exponents and "inf" too. */
static bool scan_decimal(const char **text, double *ret) {
    const char *p = skip_blanks(*text);
    double value = 0, divisor = 1;
    size_t digits = 0;
    for (; isdigit((unsigned char)*p); p++, digits++)
        value = value * 10 + (*p - '0');
    if (*p == '.')
        for (p++; isdigit((unsigned char)*p); p++, digits++) {
            divisor *= 10;
            value += (*p - '0') / divisor;
        }
    *text = skip_blanks(p);
    *ret = value;
    return digits > 0;
}

/* Reads a unit's name, and moves past it. Returns its factor, or 0. */
static int64_t scan_unit(const char **text, const Unit *units) {
    const char *word = *text;
    size_t length = 0;
    while (isalpha((unsigned char)word[length]))
        length++;
    *text = skip_blanks(word + length);
    for (const Unit *unit = units; unit->factor > 0; unit++)
        for (const char *const *name = unit->names; *name; name++)
            if (strlen(*name) == length && strncasecmp(*name, word, length) == 0)
                return unit->factor;
    return 0;
}

/* To the nearest, but never from something to 0, which means "no limit". */
static int64_t round_amount(double amount) {
    int64_t whole = (int64_t)amount;
    return whole + (amount - (double)whole >= 0.5 || (whole == 0 && amount > 0));
}

int parse_size(const char *text, int64_t *ret_bytes, Error *error) {
    const char *rest = text;
    double amount;
    int64_t factor = scan_decimal(&rest, &amount) ? scan_unit(&rest, size_units) : 0;
    if (factor == 0 || *rest != '\0')
        return error_set(error, EINVAL, "\"%s\" is not a size such as 512M or 1.5G",
                         format_excerpt(text).text);
    amount *= (double)factor;
    if (amount > (double)SIZE_MAX_BYTES)
        return error_set(error, EINVAL, "\"%s\" is more than the largest size, %s", format_excerpt(text).text,
                         format_size(SIZE_MAX_BYTES).text);
    *ret_bytes = round_amount(amount);
    return 0;
}

int parse_duration(const char *text, usec_t *ret, Error *error) {
    const char *rest = text;
    double total = 0;
    do {
        /* Only a number that stands alone is seconds: 1h30 more likely means minutes. */
        bool first = rest == text;
        double amount;
        int64_t factor = 0;
        if (scan_decimal(&rest, &amount))
            factor = first && *rest == '\0' ? USEC_PER_SEC : scan_unit(&rest, time_units);
        if (factor == 0)
            return error_set(error, EINVAL, "\"%s\" is not a time such as 90s, 250ms or 1h30m",
                             format_excerpt(text).text);
        total += amount * (double)factor;
    } while (*rest != '\0');
    if (total > (double)DURATION_MAX_USEC)
        return error_set(error, EINVAL, "\"%s\" is more than the longest time, %s", format_excerpt(text).text,
                         format_duration(DURATION_MAX_USEC).text);
    *ret = round_amount(total);
    return 0;
}

bool is_never(const char *text) {
    return strcasecmp(text, "never") == 0;
}

static const Unit *largest_unit(const Unit *unit, int64_t amount) {
    while (unit->factor > 1 && amount < unit->factor)
        unit++;
    return unit;
}

/* With one decimal, where that says something. */
static ShortText format_amount(int64_t amount, const Unit *unit) {
    ShortText out;
    int64_t tenths = round_amount((double)amount * 10 / (double)unit->factor);
    snprintf(out.text, sizeof(out.text), "%.*f%s", tenths < 1000 && tenths % 10 != 0, (double)tenths / 10,
             unit->names[0]);
    return out;
}

ShortText format_size(int64_t bytes) {
    return format_amount(bytes, largest_unit(size_units, bytes));
}

ShortText format_duration(usec_t duration) {
    const Unit *unit = largest_unit(time_units, duration ?: USEC_PER_SEC);
    if (unit->factor <= USEC_PER_SEC)
        return format_amount(duration, unit);
    ShortText out;
    int64_t minor = duration % unit->factor / unit[1].factor;
    snprintf(out.text, sizeof(out.text), "%d%s%.0d%s", (int)(duration / unit->factor), unit->names[0],
             (int)minor, minor > 0 ? unit[1].names[0] : "");
    return out;
}

ShortText format_timestamp(usec_t wall) {
    ShortText out;
    struct tm parts = {};
    gmtime_r(&(time_t){wall / USEC_PER_SEC}, &parts);
    size_t used = strftime(out.text, sizeof(out.text), "%FT%T", &parts);
    snprintf(out.text + used, sizeof(out.text) - used, ".%03dZ", (int)(wall % USEC_PER_SEC / USEC_PER_MSEC));
    return out;
}

ShortText format_excerpt(const char *bytes) {
    ShortText out;
    CLEANUP(freep) char *beginning = must(strndup(bytes, 2 * sizeof(out.text)));
    CLEANUP(freep) char *text = text_printable(beginning);
    size_t length = strlen(text);
    bool cut = length >= sizeof(out.text);
    if (cut)
        for (length = sizeof(out.text) - sizeof("..."); (text[length] & 0xc0) == 0x80;)
            length--;
    snprintf(out.text, sizeof(out.text), "%.*s%s", (int)length, text, cut ? "..." : "");
    return out;
}
