#include "calendar/event.h"

#include <ctype.h>

#include "format/units.h"

/* More digits in a row would overflow in libical. */
#define DURATION_DIGITS_MAX 9

int event_compare_versions(const Event *a, const Event *b) {
    return COMPARE(a->sequence, b->sequence) ?: COMPARE(a->modified_at, b->modified_at) ?: COMPARE(a->stamped_at, b->stamped_at);
}

static int not_valid(icalproperty *property, const char *text, Error *error) {
    return error_set(error, EINVAL, "its %s is not valid: \"%s\"", content_name(property),
                     format_excerpt(text).text);
}

int event_read_stamp(const Event *event, icalproperty *property, const char *text, const Stamp *like,
                     Stamp *ret, Error *error) {
    WrittenTime time;
    int r = clock_parse_time(text, &time);
    if (r == -ERANGE)
        return error_set(error, EINVAL, "%s is not a date that exists", content_name(property));
    if (r < 0)
        return not_valid(property, text, error);
    Zone *zone = NULL;
    const char *name = content_zone_name(property);
    if (time.is_utc)
        zone = zone_utc();
    else if (!time.is_date && name)
        r = zones_find(event->zones, name, &zone, error);
    else if (!time.is_date && like && !like->is_date)
        zone = like->zone;
    else if (!time.is_date)
        r = zones_default(event->zones, &zone, error);
    if (r >= 0)
        *ret = (Stamp){time.local, zone, time.is_date};
    return r;
}

static int read_duration(icalproperty *property, const char *text, Length *ret, Error *error) {
    CLEANUP(freep) char *upper = string_copy(text + (*text == '+'));
    size_t digits = 0;
    bool in_time = false;
    for (char *at = upper; *at; at++) {
        *at = (char)toupper((unsigned char)*at);
        in_time |= *at == 'T';
        digits = isdigit((unsigned char)*at) ? digits + 1 : 0;
        /* libical takes months for minutes, and ignores a number that has no unit. */
        if (digits > DURATION_DIGITS_MAX || (*at == 'M' && !in_time) || (digits > 0 && !at[1]))
            return not_valid(property, text, error);
    }
    struct icaldurationtype d = icaldurationtype_from_string(upper);
    if (icaldurationtype_is_bad_duration(d) || !strchr(upper, 'P'))
        return not_valid(property, text, error);
    time_t sign = d.is_neg ? -1 : 1;
    *ret = (Length){sign * MIN(d.weeks * (time_t)7 + d.days, day_of(LAST_SEC)),
                    sign * MIN(d.hours * SEC_PER_HOUR + d.minutes * (time_t)60 + d.seconds, LAST_SEC)};
    return 0;
}

static int read_end(const Event *event, icalproperty *property, const char *text, Span *span, Error *error) {
    Stamp end;
    if (event_read_stamp(event, property, text, &span->start, &end, error) < 0)
        return -EINVAL;
    if (end.is_date)
        end.zone = span->start.zone;
    /* An all-day event may end at 23:59:59. */
    if (span->start.is_date)
        span->length = (Length){.days = day_of(end.local + SEC_PER_DAY - 1) - day_of(span->start.local)};
    else
        span->length = (Length){.seconds = stamp_to_utc(end) - stamp_to_utc(span->start)};
    /* A start that the clocks skip is moved on, perhaps past the end. */
    if (span->length.seconds < 0 && end.zone == span->start.zone && end.local >= span->start.local)
        span->length.seconds = end.local - span->start.local;
    return 0;
}

static int check_length(Span *span, Error *error) {
    if (span->length.days < 0 || span->length.seconds < 0)
        return error_set(error, EINVAL, "it ends before it begins");
    if (span->start.is_date && span->length.days == 0 && span->length.seconds == 0)
        span->length.days = 1;
    return 0;
}

static int check_event(icalcomponent *component, Error *error) {
    if (content_check(component, error) < 0)
        return -EINVAL;
    for (const char *const *name = STRINGS("DTSTART", "DTEND", "RECURRENCE-ID"); *name; name++) {
        const char *first = content_value(content_first(component, *name));
        content_foreach(property, component, *name) {
            if (!streq(content_value(property), first))
                return error_set(error, EINVAL, "it has %s twice", *name);
        }
    }
    if (content_first(component, "EXRULE"))
        return error_set(error, EINVAL, "EXRULE is not supported; use EXDATE");
    return content_first(component, "DTSTART") ? 0 : error_set(error, EINVAL, "it has no DTSTART");
}

int event_read_span(const Event *event, Span *ret, Error *error) {
    icalproperty *start = content_first(event->component, "DTSTART"),
                 *end = content_first(event->component, "DTEND"),
                 *duration = content_first(event->component, "DURATION");
    Span span = {};
    if (check_event(event->component, error) < 0 ||
        event_read_stamp(event, start, content_value(start), NULL, &span.start, error) < 0 ||
        (end && read_end(event, end, content_value(end), &span, error) < 0) ||
        (!end && duration && read_duration(duration, content_value(duration), &span.length, error) < 0) ||
        check_length(&span, error) < 0)
        return -EINVAL;
    *ret = span;
    return 0;
}

int event_read_date(const Event *event, icalproperty *property, const char *text, const Span *first,
                    Span *ret, Error *error) {
    CLEANUP(freep) char *start = string_copy(text);
    char *end = start;
    strsep(&end, "/");
    Span span = *first;
    if (event_read_stamp(event, property, start, &first->start, &span.start, error) < 0)
        return -EINVAL;
    if (span.start.is_date && !end)
        span.start = (Stamp){span.start.local + second_of_day(first->start.local), first->start.zone,
                             first->start.is_date};
    if (end && ((strpbrk(end, "Pp") ? read_duration(property, end, &span.length, error)
                                    : read_end(event, property, end, &span, error)) < 0 ||
                check_length(&span, error) < 0))
        return -EINVAL;
    *ret = span;
    return 0;
}

bool event_is_outside(const Event *event, time_t from, time_t to) {
    icalcomponent *component = event->component;
    icalproperty *last = content_first(component, "DTEND"), *duration = content_first(component, "DURATION");
    WrittenTime start, end;
    Length length = {};
    if (content_first(component, "RRULE") || content_first(component, "RDATE") ||
        content_check(component, &(Error){}) < 0 ||
        clock_parse_time(content_value(content_first(component, "DTSTART")), &start) < 0 ||
        content_next(component, "DTSTART") ||
        clock_parse_time(content_value(last ?: content_first(component, "DTSTART")), &end) < 0 ||
        (!last && duration && read_duration(duration, content_value(duration), &length, &(Error){}) < 0))
        return false;
    end.local += length.days * SEC_PER_DAY + length.seconds;
    return MAX(start.local, end.local) + 2 * SEC_PER_DAY < from ||
           MIN(start.local, end.local) - SEC_PER_DAY > to;
}

static bool is_edge_of_day(Zone *zone, time_t utc, time_t *ret_day) {
    time_t local = zone_local(zone, utc);
    if (second_of_day(local) > 0 && second_of_day(local) < SEC_PER_DAY - 60)
        return false;
    *ret_day = day_of(local);
    return true;
}

static bool is_edge_in(const Event *event, const char *name, time_t utc, time_t *ret_day) {
    Zone *zone;
    return name && zones_find(event->zones, name, &zone, &(Error){}) >= 0 &&
           is_edge_of_day(zone, utc, ret_day);
}

bool event_find_day(const Event *event, time_t utc, time_t *ret_day) {
    Zone *own;
    if (is_edge_of_day(zone_utc(), utc, ret_day) ||
        (zones_default(event->zones, &own, &(Error){}) >= 0 && own && is_edge_of_day(own, utc, ret_day)))
        return true;
    for (const char *const *name = STRINGS("DTSTART", "EXDATE"); *name; name++) {
        icalproperty *property = content_first(event->component, *name);
        if (property && is_edge_in(event, content_zone_name(property), utc, ret_day))
            return true;
    }
    for (icalcompiter i = icalcomponent_begin_component(event->zones->calendar, ICAL_VTIMEZONE_COMPONENT);
         icalcompiter_deref(&i); icalcompiter_next(&i))
        if (is_edge_in(event, zone_definition_name(icalcompiter_deref(&i)), utc, ret_day))
            return true;
    return is_edge_of_day(NULL, utc, ret_day);
}
