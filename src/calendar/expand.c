/* From events to their occurrences. Rules run on the clock of the event's zone, so that a meeting keeps its
 * hour across a change to daylight saving. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "calendar/calendar.h"
#include "format/units.h"

#define HORIZON_SEC (731 * SEC_PER_DAY)
#define LAST_SEC ((time_t)(YEAR_10000_SEC - 1))
#define CLOCK_CHANGE_MAX_SEC ((time_t)7200)
#define NO_INSTANCE INT64_MIN

/* libical has one cursor for each event, so the body must not look up another of its properties. */
#define properties_foreach(property, event, kind)                                                            \
    for (icalproperty * (property) = first_property(event, kind); property;                                  \
         (property) = icalcomponent_get_next_property((event)->component, kind))

typedef struct Times {
    time_t *items;
    size_t count;
} Times;

/* Whole days follow the zone's clock, and seconds do not. */
typedef struct Length {
    time_t days, seconds;
} Length;

/* The events that share a UID: one that may recur, and those that each replace an instance of it. */
typedef struct Series {
    const Query *query;
    const char *folded_text;
    Occurrences *found;
    const Event *events, *end, *parent;
    Stamp start;
    Length length;
    bool recurs, once_a_day;
    Times skipped, skipped_days;
} Series;

static icalproperty *first_property(const Event *event, icalproperty_kind kind) {
    return icalcomponent_get_first_property(event->component, kind);
}

static bool is_cancelled(const Event *event) {
    return icalcomponent_get_status(event->component) == ICAL_STATUS_CANCELLED ||
           icalcomponent_get_method(icalcomponent_get_parent(event->component)) == ICAL_METHOD_CANCEL;
}

static bool is_wanted(const Series *series, const Event *event) {
    if (is_cancelled(event))
        return false;
    return series->query->id ? strtoull(series->query->id, NULL, 16) == event->series
                             : strstr(event->folded_summary, series->folded_text) != NULL;
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const time_t *)a, *(const time_t *)b);
}

static void times_sort(Times *times) {
    if (times->count > 0)
        qsort(times->items, times->count, sizeof(time_t), compare_times);
}

static bool times_contain(const Times *times, time_t time) {
    return times->count > 0 && bsearch(&time, times->items, times->count, sizeof(time_t), compare_times);
}

static void skip(Series *series, Stamp stamp) {
    Times *times = stamp.is_date ? &series->skipped_days : &series->skipped;
    GROW(times->items, times->count);
    times->items[times->count++] = stamp.is_date ? stamp.local / SEC_PER_DAY : stamp_to_utc(stamp);
}

/* An instance is known by its day where that is enough, so that it stays itself when the series changes its
 * hour. */
static time_t instance_of(const Series *series, Stamp stamp) {
    if (!series->once_a_day)
        return stamp_to_utc(stamp);
    return (stamp.is_date ? stamp.local : zone_local(series->start.zone, stamp_to_utc(stamp))) / SEC_PER_DAY;
}

static void add(Series *series, const Event *event, time_t instance, Stamp stamp, Length length) {
    const Query *query = series->query;
    /* Looking up a zone costs more than all the rest. */
    if (stamp.local > query->to + SEC_PER_DAY ||
        stamp.local + (length.days + 1) * SEC_PER_DAY + length.seconds < query->from)
        return;
    time_t start = stamp_to_utc(stamp);
    stamp.local += length.days * SEC_PER_DAY;
    time_t end = (length.days == 0 ? start : stamp_to_utc(stamp)) + length.seconds;
    if (start >= query->to || (end <= query->from && start < query->from))
        return;
    CLEANUP(freep)
    char *id = instance == NO_INSTANCE
                   ? string_format("%016" PRIx64, event->series)
                   : string_format("%016" PRIx64 "/%" PRId64, event->series, (int64_t)instance);
    if (query->id && !streq(id, query->id))
        return;
    Occurrences *found = series->found;
    GROW(found->items, found->count);
    found->items[found->count++] =
        (Occurrence){TAKE(id), string_copy(event->summary), text_kept(event->location), start * USEC_PER_SEC,
                     CLAMP(end, start, LAST_SEC) * USEC_PER_SEC};
}

static void add_instance(Series *series, Stamp stamp, Length length) {
    if (times_contain(&series->skipped_days, stamp.local / SEC_PER_DAY) ||
        (series->skipped.count > 0 && times_contain(&series->skipped, stamp_to_utc(stamp))))
        return;
    add(series, series->parent, series->recurs ? instance_of(series, stamp) : NO_INSTANCE, stamp, length);
}

/* libical leaves a note in place of a property that it cannot parse. */
static int check_event(const Event *event, Error *error) {
    static const char *const vital[] = {"DTSTART", "DTEND",  "DURATION",     "RRULE",
                                        "RDATE",   "EXDATE", "RECURRENCE-ID"};
    properties_foreach(note, event, ICAL_XLICERROR_PROPERTY) {
        const char *text = icalproperty_get_xlicerror(note) ?: "";
        for (size_t i = 0; i < COUNT_OF(vital); i++)
            if (strstr(text, vital[i]) && !strstr(text, "No value for"))
                return error_set(error, EINVAL, "its %s is not valid", vital[i]);
    }
    icalproperty *replaced = first_property(event, ICAL_RECURRENCEID_PROPERTY);
    if (replaced && icalproperty_get_first_parameter(replaced, ICAL_RANGE_PARAMETER))
        return error_set(error, EINVAL, "RANGE=THISANDFUTURE is not supported; split the series in two");
    if (first_property(event, ICAL_EXRULE_PROPERTY))
        return error_set(error, EINVAL, "EXRULE is not supported; use EXDATE");
    return 0;
}

static Length length_of(struct icaldurationtype d) {
    time_t sign = d.is_neg ? -1 : 1;
    return (Length){sign * (d.weeks * (time_t)7 + d.days),
                    sign * (d.hours * (time_t)3600 + d.minutes * (time_t)60 + d.seconds)};
}

static int read_span(const Event *event, Stamp *start, Length *length, Error *error) {
    icalproperty *first = first_property(event, ICAL_DTSTART_PROPERTY),
                 *last = first_property(event, ICAL_DTEND_PROPERTY),
                 *duration = first_property(event, ICAL_DURATION_PROPERTY);
    Stamp end = {};
    if (check_event(event, error) < 0)
        return -EINVAL;
    if (!first)
        return error_set(error, EINVAL, "it has no DTSTART");
    if (stamp_read(first, icalvalue_get_datetime(icalproperty_get_value(first)), NULL, start, error) < 0 ||
        (last && stamp_read(last, icalvalue_get_datetime(icalproperty_get_value(last)), start->zone, &end,
                            error) < 0))
        return -EINVAL;
    if (!last)
        *length = duration ? length_of(icalproperty_get_duration(duration)) : (Length){};
    else if (start->is_date)
        *length = (Length){.days = (end.local - start->local) / SEC_PER_DAY};
    else
        *length = (Length){.seconds = stamp_to_utc(end) - stamp_to_utc(*start)};
    if (length->days < 0 || length->seconds < 0)
        return error_set(error, EINVAL, "it ends before it begins");
    if (start->is_date && length->days == 0 && length->seconds == 0)
        length->days = 1;
    return 0;
}

/* A later start that gives the same instances from `local` on, so that an old series costs no more than a
 * new one. */
static time_t fast_forward(const struct icalrecurrencetype *rule, time_t start, time_t local) {
    static const time_t periods[] = {[ICAL_SECONDLY_RECURRENCE] = 1,
                                     [ICAL_MINUTELY_RECURRENCE] = 60,
                                     [ICAL_HOURLY_RECURRENCE] = 3600,
                                     [ICAL_DAILY_RECURRENCE] = SEC_PER_DAY,
                                     [ICAL_WEEKLY_RECURRENCE] = 7 * SEC_PER_DAY};
    if (rule->count > 0 || rule->freq >= COUNT_OF(periods) || rule->interval < 1)
        return start;
    time_t period = periods[rule->freq] * rule->interval;
    return start + MAX((local - start) / period - 1, 0) * period;
}

static time_t last_start(const Series *series, struct icaltimetype until) {
    if (icaltime_is_null_time(until))
        return LAST_SEC;
    time_t seconds = fields_to_seconds(until);
    if (until.is_date)
        return seconds + SEC_PER_DAY - 1;
    /* A far-off year would have libical work out the zone's changes up to it. */
    bool converts =
        icaltime_is_utc(until) && !series->start.is_date && seconds < series->query->to + 2 * SEC_PER_DAY;
    return converts ? zone_local(series->start.zone, seconds) : seconds;
}

static int add_rule(Series *series, struct icalrecurrencetype rule, Error *error) {
    const Query *query = series->query;
    Stamp stamp = series->start;
    time_t earliest = zone_local(stamp.zone, query->from) - series->length.days * SEC_PER_DAY -
                      series->length.seconds - CLOCK_CHANGE_MAX_SEC;
    time_t last =
        MIN(last_start(series, rule.until), zone_local(stamp.zone, query->to) + CLOCK_CHANGE_MAX_SEC);
    if (last < MAX(earliest, stamp.local))
        return 0;
    time_t start = fast_forward(&rule, stamp.local, earliest);
    /* libical takes COUNT or UNTIL but not both, and only UNTIL ends its search for an instance. */
    int64_t left = rule.count > 0 ? rule.count : INT64_MAX;
    rule.count = 0;
    rule.until = seconds_to_fields(last, stamp.is_date);
    icalerror_clear_errno();
    icalrecur_iterator *iterator = icalrecur_iterator_new(rule, seconds_to_fields(start, stamp.is_date));
    if (!iterator)
        return error_set(error, EINVAL, "its RRULE is not valid, or fits no date");
    size_t enough = series->found->count + (query->first ?: CALENDAR_LISTED_MAX + 2);
    for (struct icaltimetype next; left-- > 0 && series->found->count < enough &&
                                   !icaltime_is_null_time(next = icalrecur_iterator_next(iterator));) {
        stamp.local = fields_to_seconds(next);
        if (stamp.local >= earliest)
            add_instance(series, stamp, series->length);
    }
    icalrecur_iterator_free(iterator);
    return 0;
}

static int add_date(Series *series, icalproperty *property, Error *error) {
    struct icaldatetimeperiodtype date = icalproperty_get_rdate(property);
    bool is_period = icaltime_is_null_time(date.time);
    Stamp start, end;
    Length length = is_period ? length_of(date.period.duration) : series->length;
    if (stamp_read(property, is_period ? date.period.start : date.time, series->start.zone, &start, error) <
        0)
        return -EINVAL;
    if (is_period && !icaltime_is_null_time(date.period.end)) {
        if (stamp_read(property, date.period.end, start.zone, &end, error) < 0)
            return -EINVAL;
        length = (Length){.seconds = stamp_to_utc(end) - stamp_to_utc(start)};
    }
    add_instance(series, start, length);
    return 0;
}

static int read_parent(Series *series, Error *error) {
    if (read_span(series->parent, &series->start, &series->length, error) < 0)
        return -EINVAL;
    size_t rules = 0;
    properties_foreach(property, series->parent, ICAL_RRULE_PROPERTY) {
        struct icalrecurrencetype rule = icalproperty_get_rrule(property);
        series->once_a_day = ++rules == 1 && rule.freq >= ICAL_DAILY_RECURRENCE &&
                             rule.by_hour[0] == ICAL_RECURRENCE_ARRAY_MAX &&
                             rule.by_minute[0] == ICAL_RECURRENCE_ARRAY_MAX &&
                             rule.by_second[0] == ICAL_RECURRENCE_ARRAY_MAX;
    }
    bool has_dates = first_property(series->parent, ICAL_RDATE_PROPERTY);
    series->recurs = rules > 0 || has_dates;
    series->once_a_day &= !has_dates;
    properties_foreach(property, series->parent, ICAL_EXDATE_PROPERTY) {
        Stamp stamp;
        if (stamp_read(property, icalvalue_get_datetime(icalproperty_get_value(property)), series->start.zone,
                       &stamp, error) < 0)
            return -EINVAL;
        skip(series, stamp);
    }
    return 0;
}

static int add_parent(Series *series, Error *error) {
    times_sort(&series->skipped);
    times_sort(&series->skipped_days);
    add_instance(series, series->start, series->length);
    properties_foreach(property, series->parent, ICAL_RRULE_PROPERTY) {
        if (add_rule(series, icalproperty_get_rrule(property), error) < 0)
            return -EINVAL;
    }
    properties_foreach(property, series->parent, ICAL_RDATE_PROPERTY) {
        if (add_date(series, property, error) < 0)
            return -EINVAL;
    }
    return 0;
}

static int add_replacement(Series *series, const Event *event, icalproperty *id, Error *error) {
    Stamp replaced, start;
    Length length;
    if (stamp_read(id, icalvalue_get_datetime(icalproperty_get_value(id)), series->start.zone, &replaced,
                   error) < 0)
        return -EINVAL;
    /* Outlook names an all-day instance by its midnight. */
    if (series->start.is_date && replaced.local % SEC_PER_DAY == 0)
        replaced = (Stamp){replaced.local, .is_date = true};
    skip(series, replaced);
    if (!is_wanted(series, event))
        return 0;
    if (read_span(event, &start, &length, error) < 0)
        return -EINVAL;
    add(series, event, series->parent && !series->recurs ? NO_INSTANCE : instance_of(series, replaced), start,
        length);
    return 0;
}

static int blame(const Event *event, Error *error) {
    return error_prefix(error, -EINVAL, "event \"%s\"", format_excerpt(event->summary).text);
}

static int add_series(Series *series, Error *error) {
    bool wanted = false;
    for (const Event *event = series->events; event < series->end; event++) {
        wanted |= is_wanted(series, event);
        if (!first_property(event, ICAL_RECURRENCEID_PROPERTY) &&
            (!series->parent || icalcomponent_get_sequence(event->component) >=
                                    icalcomponent_get_sequence(series->parent->component)))
            series->parent = event;
    }
    const Event *parent = series->parent;
    if (!wanted || (parent && is_cancelled(parent)))
        return 0;
    if (parent && read_parent(series, error) < 0)
        return blame(parent, error);
    for (const Event *event = series->events; event < series->end; event++) {
        icalproperty *id = first_property(event, ICAL_RECURRENCEID_PROPERTY);
        if (id && add_replacement(series, event, id, error) < 0)
            return blame(event, error);
    }
    return parent && is_wanted(series, parent) && add_parent(series, error) < 0 ? blame(parent, error) : 0;
}

static int compare_occurrences(const void *first, const void *second) {
    const Occurrence *a = first, *b = second;
    return COMPARE(a->start, b->start) ?: strcmp(a->summary, b->summary) ?: strcmp(a->id, b->id);
}

/* Sorts, and drops repeats and all past the first `most`. */
static void tidy(Occurrences *found, size_t most) {
    size_t kept = 0;
    if (found->count > 0)
        qsort(found->items, found->count, sizeof(Occurrence), compare_occurrences);
    for (size_t i = 0; i < found->count; i++) {
        if (kept == most || (kept > 0 && compare_occurrences(&found->items[kept - 1], &found->items[i]) == 0))
            occurrence_clear(&found->items[i]);
        else
            found->items[kept++] = found->items[i];
    }
    found->count = kept;
}

/* A letter that was saved in another encoding could be the one that is looked for. */
static int check_encoding(const Calendar *calendar, const Query *query, Error *error) {
    const char *rest = query->text && !query->id ? query->text : "";
    while (*rest && isascii(*rest))
        rest++;
    for (size_t i = 0; *rest && i < calendar->count; i++) {
        const Event *event = &calendar->events[i];
        const char *saved = icalcomponent_get_summary(event->component) ?: "";
        CLEANUP(freep) char *lossy = text_lossy(saved);
        if (!streq(saved, lossy)) {
            error_format(error, "its summary is not UTF-8; save the file as UTF-8");
            return blame(event, error);
        }
    }
    return 0;
}

int calendar_expand(const Calendar *calendar, const Query *query, Occurrences *ret, Error *error) {
    CLEANUP(freep) char *folded_text = text_folded(query->text ?: "");
    CLEANUP(occurrences_clear) Occurrences found = {};
    size_t most = query->first ?: CALENDAR_LISTED_MAX + 1;
    for (size_t i = 0, end = 0; i < calendar->count && (query->first || found.count < 2 * most); i = end) {
        while (end < calendar->count && calendar->events[end].series == calendar->events[i].series)
            end++;
        Series series = {query, folded_text, &found, calendar->events + i, calendar->events + end};
        int r = add_series(&series, error);
        free(series.skipped.items);
        free(series.skipped_days.items);
        if (r < 0)
            return r;
    }
    if (found.count == 0 && check_encoding(calendar, query, error) < 0)
        return -EINVAL;
    tidy(&found, most);
    if (found.count > CALENDAR_LISTED_MAX)
        return error_set(error, E2BIG, "more than %d occurrences; ask for a shorter span",
                         CALENDAR_LISTED_MAX);
    *ret = found;
    found = (Occurrences){};
    return 0;
}

Query query_upcoming(const char *text, const char *id) {
    time_t now = clock_usec(CLOCK_REALTIME) / USEC_PER_SEC;
    return (Query){text, id, now, now + HORIZON_SEC, id ? 1 : OCCURRENCES_REPORTED_MAX};
}
