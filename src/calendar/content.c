#include "calendar/content.h"

#include <ctype.h>

#include "base/lines.h"
#include "base/memory.h"
#include "base/text.h"
#include "calendar/calendar.h"
#include "format/units.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
#define BLANKS " \t"
#define DEPTH_MAX 16
#define OPENING "BEGIN:VCALENDAR"
#define CLOSING "END:VCALENDAR"
#define AS_TEXT "X-"

typedef struct Component {
    char name[32];
    size_t line;
    bool used;
} Component;

typedef struct Content {
    FILE *out;
    Component open[DEPTH_MAX];
    size_t depth, calendars;
    size_t line; /* where the present one began */
} Content;

static bool is_among(const char *name, size_t length, const char *const *names) {
    for (; *names; names++)
        if (strlen(*names) == length && strncasecmp(name, *names, length) == 0)
            return true;
    return false;
}

static bool is_named(const char *name, const char *const *names) {
    return is_among(name, strlen(name), names);
}

static int misplaced(const Content *content, const char *line, Error *error) {
    if (content->depth == 0)
        return error_set(error, EINVAL, "line %zu: %s is outside BEGIN:VCALENDAR and END:VCALENDAR",
                         content->line, format_excerpt(line).text);
    const Component *inner = &content->open[content->depth - 1];
    return error_set(error, EINVAL,
                     "line %zu: its BEGIN and END lines do not pair up: %s is inside the %s of line %zu",
                     content->line, format_excerpt(line).text, inner->name, inner->line);
}

static int begin(Content *content, const char *line, const char *name, Error *error) {
    const char *outer = content->depth > 0 ? content->open[content->depth - 1].name : "";
    bool of_calendar = is_named(name, STRINGS("VEVENT", "VTIMEZONE")),
         of_zone = is_named(name, STRINGS("STANDARD", "DAYLIGHT")),
         is_calendar = strcasecmp(name, "VCALENDAR") == 0;
    if (content->depth == DEPTH_MAX || (of_calendar && content->depth != 1) ||
        (is_calendar && content->depth > 0))
        return misplaced(content, line, error);
    Component *component = &content->open[content->depth++];
    *component =
        (Component){.line = content->line,
                    .used = is_calendar || of_calendar || (of_zone && strcasecmp(outer, "VTIMEZONE") == 0)};
    snprintf(component->name, sizeof(component->name), "%s", name);
    content->calendars += is_calendar;
    if (component->used)
        fprintf(content->out, "BEGIN:%s\n", name);
    return 0;
}

static int end(Content *content, const char *line, const char *name, Error *error) {
    const Component *component = &content->open[content->depth - 1];
    if (strncasecmp(component->name, name, sizeof(component->name) - 1) != 0)
        return misplaced(content, line, error);
    content->depth--;
    if (component->used)
        fprintf(content->out, "END:%s\n", name);
    return 0;
}

/* Servers put headers, warnings and notes around a calendar, and `cat` may join two on one line. */
static int take_outside(Content *content, const char *line, Error *error) {
    size_t length = strlen(line);
    if (length >= strlen(OPENING) && strcasecmp(line + length - strlen(OPENING), OPENING) == 0)
        return begin(content, line, "VCALENDAR", error);
    return is_named(line, STRINGS("BEGIN:VEVENT", "END:VEVENT")) ? misplaced(content, line, error) : 0;
}

/* VALUE is left out: programs get it wrong, and a value's form shows its type. */
static void put_as_text(Content *content, const char *name, size_t length, const char *rest) {
    const char *type = strcasestr(rest, ";VALUE=");
    fputs(AS_TEXT, content->out);
    for (size_t i = 0; i < length; i++)
        fputc(toupper((unsigned char)name[i]), content->out);
    if (type) {
        fwrite(rest, 1, (size_t)(type - rest), content->out);
        rest = type + 1 + strcspn(type + 1, ";:");
    }
    fprintf(content->out, "%s\n", rest);
}

static int take_property(Content *content, const char *line, size_t length, const char *rest, Error *error) {
    const char *colon = strchr(rest, ':');
    if (!content->open[content->depth - 1].used || (colon && !colon[1]))
        return 0;
    if (content->depth == 1 && is_among(line, length, STRINGS("DTSTART", "RRULE")))
        return error_set(error, EINVAL, "line %zu: %.*s is outside BEGIN:VEVENT and END:VEVENT",
                         content->line, (int)length, line);
    if (is_among(line, length,
                 STRINGS("DTSTART", "DTEND", "RRULE", "RDATE", "EXRULE", "EXDATE", "RECURRENCE-ID"))) {
        if (!colon || rest[strlen(rest) - 1] != ':')
            put_as_text(content, line, length, rest);
    } else if (!colon || !strchr(":;", *rest)) {
        return 0; /* such as a description that goes on without being folded */
    } else if (is_among(line, length,
                        STRINGS("DURATION", "STATUS", "METHOD", "SEQUENCE", "DTSTAMP", "LAST-MODIFIED",
                                "TZOFFSETFROM", "TZOFFSETTO", "X-WR-TIMEZONE", "X-LIC-LOCATION"))) {
        put_as_text(content, line, length, rest);
    } else if (is_among(line, length, STRINGS("UID", "SUMMARY", "LOCATION", "TZID"))) {
        fprintf(content->out, "%.*s%s\n", (int)length, line, rest);
    }
    return 0;
}

static int take_line(Content *content, const char *line, Error *error) {
    if (content->depth == 0)
        return take_outside(content, line, error);
    if (strncasecmp(line, CLOSING, strlen(CLOSING)) == 0)
        return end(content, line, "VCALENDAR", error) ?: take_outside(content, line + strlen(CLOSING), error);
    size_t length = strspn(line, NAME_CHARACTERS);
    const char *rest = line + length + strspn(line + length, BLANKS),
               *name = *rest == ':' ? rest + 1 + strspn(rest + 1, BLANKS) : "";
    if (isalpha((unsigned char)*name) && !name[strspn(name, NAME_CHARACTERS)] &&
        is_among(line, length, STRINGS("BEGIN", "END")))
        return (length == strlen("END") ? end : begin)(content, line, name, error);
    return take_property(content, line, length, rest, error);
}

/* How many blanks every line ends in, as after a copy from a page or a terminal. Any others may be text. */
static size_t padding_of(Lines lines) {
    size_t least = SIZE_MAX;
    while (least > 0 && lines_next(&lines)) {
        size_t blanks = 0;
        while (blanks < lines.size && strchr(BLANKS, lines.text[lines.size - 1 - blanks]))
            blanks++;
        least = blanks < lines.size ? MIN(least, blanks) : least;
    }
    return least;
}

/* The present line, and those that continue it. It is bytes that are folded, even within a character. */
static void unfold(Lines *lines, size_t padding, char *out) {
    out = mempcpy(out, lines->text, lines->size - MIN(padding, lines->size));
    for (Lines ahead = *lines; lines_next(&ahead) && (ahead.size == 0 || strchr(BLANKS, *ahead.text));
         *lines = ahead)
        if (ahead.size > padding)
            out = mempcpy(out, ahead.text + 1, ahead.size - 1 - padding);
    *out = '\0';
}

static int take_lines(Content *content, Lines *lines, Error *error) {
    CLEANUP(freep) char *unfolded = must(malloc((size_t)(lines->end - lines->rest) + 1));
    size_t padding = padding_of(*lines);
    bool empty = true, cut_short = false;
    while (lines_next(lines)) {
        content->line = lines->number;
        unfold(lines, padding, unfolded);
        CLEANUP(freep) char *line = text_trimmed(unfolded, strlen(unfolded));
        empty &= !*line;
        cut_short = *line && strncasecmp(line, OPENING, strlen(line)) == 0;
        /* A last line that is wrong has most likely been cut. */
        if (take_line(content, line, error) < 0 &&
            (lines->rest < lines->end || content->depth == 0 || strcasestr(line, CLOSING)))
            return -EINVAL;
    }
    if (content->calendars == 0)
        return error_set(error, EINVAL, "it is %s",
                         empty ? "empty" : "not an iCalendar file, which begins with " OPENING);
    return content->depth > 0 || cut_short
               ? error_set(error, EINVAL, "it is incomplete: it does not end with " CLOSING)
               : 0;
}

int content_parse(const char *bytes, size_t size, icalcomponent **ret, Error *error) {
    Lines lines;
    if (lines_open(&lines, bytes, size, error) < 0)
        return -EINVAL;
    CLEANUP(freep) char *text = NULL;
    Content content = {must(open_memstream(&text, &size))};
    int r = take_lines(&content, &lines, error);
    fclose(content.out);
    if (r < 0)
        return r;
    icalerror_set_errors_are_fatal(false);
#if ICAL_MAJOR_VERSION >= 4
    /* By default it allows an event only 10,000 properties, such as EXDATEs, and no long line. The reader
     * has its own limits on bytes and CPU time. */
    icallimit_set(ICAL_LIMIT_PROPERTIES, CALENDAR_BYTES_MAX);
    icallimit_set(ICAL_LIMIT_PARSE_SEARCH, CALENDAR_BYTES_MAX);
    icallimit_set(ICAL_LIMIT_VALUE_CHARS, CALENDAR_BYTES_MAX);
#endif
    icalcomponent *root = icalparser_parse_string(must(text));
    if (!root)
        return error_set(error, EINVAL, "it cannot be parsed as iCalendar");
    *ret = root;
    return 0;
}

static icalproperty *find_from(icalproperty *property, icalcomponent *component, const char *name) {
    while (property && !streq(content_name(property), name))
        property = icalcomponent_get_next_property(component, ICAL_X_PROPERTY);
    return property;
}

icalproperty *content_first(icalcomponent *component, const char *name) {
    return find_from(icalcomponent_get_first_property(component, ICAL_X_PROPERTY), component, name);
}

icalproperty *content_next(icalcomponent *component, const char *name) {
    return find_from(icalcomponent_get_next_property(component, ICAL_X_PROPERTY), component, name);
}

const char *content_name(icalproperty *property) {
    return (icalproperty_get_x_name(property) ?: AS_TEXT) + strlen(AS_TEXT);
}

const char *content_value(icalproperty *property) {
    return (property ? icalproperty_get_x(property) : NULL) ?: "";
}

const char *content_zone_name(icalproperty *property) {
    icalparameter *parameter = icalproperty_get_first_parameter(property, ICAL_TZID_PARAMETER);
    const char *name = parameter ? icalparameter_get_tzid(parameter) : NULL;
    return name && *name ? name : NULL;
}

int content_check(icalcomponent *component, Error *error) {
    for (icalproperty *note = icalcomponent_get_first_property(component, ICAL_XLICERROR_PROPERTY); note;
         note = icalcomponent_get_next_property(component, ICAL_XLICERROR_PROPERTY)) {
        const char *text = icalproperty_get_xlicerror(note) ?: "", *part = strstr(text, ": ");
        part = part ? part + 2 : text;
        part += strncmp(part, AS_TEXT, strlen(AS_TEXT)) == 0 ? strlen(AS_TEXT) : 0;
        /* An empty text is no loss. */
        if (!strstr(text, "No value for") || strstr(text, "No value for X "))
            return error_set(error, EINVAL, "one of its lines is not valid at \"%s\"",
                             format_excerpt(part).text);
    }
    return 0;
}
