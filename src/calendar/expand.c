/* From events to the occurrences that a query asks for. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "calendar/calendar.h"
#include "calendar/known_zone.h"
#include "calendar/series.h"
#include "format/units.h"

#define HORIZON_SEC (731 * SEC_PER_DAY)
#define NO_INSTANCE INT64_MIN

/* What is looked for: the events with a text in their summary, or with a summary or UID that has a hash. */
typedef struct Search {
    enum {
        BY_TEXT,
        BY_SUMMARY,
        BY_ID
    } by;
    const char *folded_text;
    uint64_t hash;
    int64_t instance; /* of BY_ID */
    time_t from, to;
    size_t first;
    Occurrences found;
} Search;

/* The events that share a UID: one that may recur, and edits that each replace an instance of it. */
typedef struct Group {
    Search *search;
    Series series; /* with no event if there are only edits */
    Instances replaced;
    size_t taken; /* of the present rule */
} Group;

typedef struct Edit {
    const Event *event;
    Stamp replaces;
    int64_t instance;
} Edit;

static bool is_wanted(const Search *search, const Event *event) {
    if (event->cancelled)
        return false;
    if (search->by == BY_TEXT)
        return strstr(event->folded_summary, search->folded_text);
    return search->hash == (search->by == BY_ID ? event->series : occurrence_hash(event->summary));
}

static int blame(const Event *event, Error *error) {
    return error_prefix(error, -EINVAL, "event \"%s\"", format_excerpt(event->summary).text);
}

/* An instance is known by its day where that is enough, so that it stays itself when the series changes its
 * hour. */
static int64_t instance_of(const Series *series, Stamp stamp) {
    return series->once_a_day ? day_of(series_local(series, stamp)) : stamp_to_utc(stamp);
}

/* True if it was one of those looked for. */
static bool add(Search *search, const Event *event, int64_t instance, const Span *span) {
    Stamp last_day = span->start;
    last_day.local += span->length.days * SEC_PER_DAY;
    time_t start = stamp_to_utc(span->start),
           end = (span->length.days == 0 ? start : stamp_to_utc(last_day)) + span->length.seconds;
    if (start >= search->to || (start < search->from && (end <= search->from || search->by == BY_SUMMARY)) ||
        (search->by == BY_ID && instance != search->instance))
        return false;
    char *id = instance == NO_INSTANCE ? string_format("%016" PRIx64, event->series)
                                       : string_format("%016" PRIx64 "/%" PRId64, event->series, instance);
    Occurrences *found = &search->found;
    GROW(found->items, found->count);
    found->items[found->count++] =
        (Occurrence){id, string_copy(event->summary), text_kept(event->location), start * USEC_PER_SEC,
                     CLAMP(end, start, LAST_SEC) * USEC_PER_SEC};
    return true;
}

static bool add_instance(const Span *span, void *userdata) {
    Group *group = userdata;
    const Series *series = &group->series;
    if (!instances_contain(&group->replaced, span->start))
        group->taken += add(group->search, series->event,
                            series->recurs ? instance_of(series, span->start) : NO_INSTANCE, span);
    /* Twice as many, for the first instance and for an hour that the clocks skip, whose times come again. */
    if (group->taken <= 2 * (group->search->first ?: CALENDAR_LISTED_MAX))
        return true;
    group->taken = 0;
    return false;
}

static int add_instances(Group *group, Error *error) {
    const Search *search = group->search;
    const Series *series = &group->series;
    const Span *first = &series->first;
    time_t from = search->from, to = search->to;
    if (search->by == BY_ID && series->recurs) {
        if (search->instance == NO_INSTANCE ||
            (series->once_a_day && labs(search->instance) > day_of(LAST_SEC)))
            return 0;
        from = series->once_a_day ? search->instance * SEC_PER_DAY
                                  : zone_local(first->start.zone, search->instance);
        to = from + (series->once_a_day ? SEC_PER_DAY : 0);
    } else if (series->recurs) {
        from = zone_local(first->start.zone, from) - first->length.days * SEC_PER_DAY - first->length.seconds;
        to = zone_local(first->start.zone, to);
    }
    instances_sort(&group->replaced);
    return series_visit(series, from, to, add_instance, group, error);
}

/* Returns 0 for one that no longer counts. */
static int read_edit(const Series *series, const Event *event, Edit *ret, Error *error) {
    icalproperty *id = content_first(event->component, "RECURRENCE-ID");
    Stamp replaces;
    if (icalproperty_get_first_parameter(id, ICAL_RANGE_PARAMETER))
        return error_set(error, EINVAL, "RANGE=THISANDFUTURE is not supported; split the series in two");
    if (series_read_instance(series, event, id, content_value(id), &replaces, error) < 0)
        return -EINVAL;
    /* Outlook may name an instance by its day's midnight. */
    if (series->once_a_day && second_of_day(replaces.local) == 0 &&
        second_of_day(series_local(series, replaces)) != second_of_day(series->first.start.local))
        replaces = stamp_of_day(day_of(replaces.local));
    bool is_older = series->event && event->sequence < series->event->sequence;
    int contained =
        is_older || (series->event && !series->recurs) ? series_contains(series, replaces, error) : 0;
    if (contained < 0 || (is_older && !contained))
        return contained;
    int64_t instance = contained && !series->recurs ? NO_INSTANCE : instance_of(series, replaces);
    *ret = (Edit){event, series->once_a_day ? stamp_of_day(instance) : replaces, instance};
    return 1;
}

/* By instance, and then the latest first. */
static int compare_edits(const void *first, const void *second) {
    const Edit *a = first, *b = second;
    return COMPARE(a->instance, b->instance) ?: event_compare_versions(b->event, a->event) ?: COMPARE(b->event->position, a->event->position);
}

static int add_edits(Group *group, const Event *events, size_t count, Error *error) {
    Search *search = group->search;
    CLEANUP(freep) Edit *edits = NEW_ARRAY(Edit, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        int r = events[i].is_edit ? read_edit(&group->series, &events[i], &edits[kept], error) : 0;
        if (r < 0)
            return blame(&events[i], error);
        kept += r > 0;
    }
    qsort(edits, kept, sizeof(Edit), compare_edits);
    for (const Edit *edit = edits; edit < edits + kept; edit++) {
        Span span;
        instances_add(&group->replaced, edit->replaces);
        if ((edit > edits && edit[-1].instance == edit->instance) || !is_wanted(search, edit->event) ||
            (search->by == BY_ID && edit->instance != search->instance) ||
            event_is_outside(edit->event, search->from, search->to))
            continue;
        if (event_read_span(edit->event, &span, error) < 0)
            return blame(edit->event, error);
        add(search, edit->event, edit->instance, &span);
    }
    return 0;
}

static void group_clear(Group *group) {
    series_clear(&group->series);
    instances_clear(&group->replaced);
}

static int add_group(Search *search, const Event *events, size_t count, Error *error) {
    const Event *parent = events->is_edit ? NULL : events;
    bool wanted = false;
    for (size_t i = 0; i < count; i++)
        wanted |= (i == 0 || events[i].is_edit) && is_wanted(search, &events[i]);
    if (!wanted || (parent && parent->cancelled) ||
        (count == 1 && event_is_outside(events, search->from, search->to)))
        return 0;
    CLEANUP(group_clear) Group group = {search};
    if (parent && series_read(&group.series, parent, error) < 0)
        return blame(parent, error);
    if (add_edits(&group, events, count, error) < 0)
        return -EINVAL;
    return parent && is_wanted(search, parent) && add_instances(&group, error) < 0 ? blame(parent, error) : 0;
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

/* Repeats do not count, so it sorts them out now and then. */
static bool has_too_many(Search *search) {
    if (search->found.count <= 2 * (size_t)CALENDAR_LISTED_MAX)
        return false;
    tidy(&search->found, search->first ?: CALENDAR_LISTED_MAX + 1);
    return search->found.count > CALENDAR_LISTED_MAX;
}

static int run_search(const Calendar *calendar, Search *search, Error *error) {
    const Event *events = calendar->events;
    for (size_t i = 0, end = 0; i < calendar->count && !has_too_many(search); i = end) {
        while (end < calendar->count && events[end].series == events[i].series)
            end++;
        if (add_group(search, events + i, end - i, error) < 0)
            return -EINVAL;
    }
    return 0;
}

static time_t read_seconds(const char *text) {
    time_t seconds = strtoll(text, NULL, 10);
    return CLAMP(seconds, -LAST_SEC, LAST_SEC);
}

/* "SERIES[/INSTANCE][ SUMMARY@START]", at any time. */
static int search_id(const Calendar *calendar, const char *id, Search *search, Error *error) {
    char *rest;
    *search = (Search){BY_ID, .hash = strtoull(id, &rest, 16), .from = -LAST_SEC, .to = LAST_SEC, .first = 1};
    search->instance = *rest == '/' ? read_seconds(rest + 1) : NO_INSTANCE;
    int r = run_search(calendar, search, error);
    const char *alias = strchr(id, ' '), *at = strchr(id, '@');
    if (r < 0 || search->found.count > 0 || !alias || !at)
        return r;
    time_t start = read_seconds(at + 1);
    *search =
        (Search){BY_SUMMARY, .hash = strtoull(alias, NULL, 16), .from = start, .to = start + 1, .first = 1};
    return run_search(calendar, search, error);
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
    Search search = {BY_TEXT, folded_text, .from = query->from, .to = query->to, .first = query->first};
    int r = query->id ? search_id(calendar, query->id, &search, error) : run_search(calendar, &search, error);
    known_zones_leave();
    CLEANUP(occurrences_clear) Occurrences found = search.found;
    if (r < 0 || (found.count == 0 && check_encoding(calendar, query, error) < 0))
        return -EINVAL;
    tidy(&found, query->first ?: CALENDAR_LISTED_MAX + 1);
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
