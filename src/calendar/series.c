#include "calendar/series.h"

#define CLOCK_CHANGE_MAX_SEC (2 * SEC_PER_HOUR)
#define QUARTER_HOUR_SEC (SEC_PER_HOUR / 4)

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

void instances_add(Instances *instances, Stamp stamp) {
    Times *times = stamp.is_date ? &instances->days : &instances->starts;
    GROW(times->items, times->count);
    times->items[times->count++] = stamp.is_date ? day_of(stamp.local) : stamp_to_utc(stamp);
}

void instances_sort(Instances *instances) {
    times_sort(&instances->starts);
    times_sort(&instances->days);
}

bool instances_contain(const Instances *instances, Stamp stamp) {
    return times_contain(&instances->days, day_of(stamp.local)) ||
           (instances->starts.count > 0 && times_contain(&instances->starts, stamp_to_utc(stamp)));
}

void instances_clear(Instances *instances) {
    free(instances->starts.items);
    free(instances->days.items);
    *instances = (Instances){};
}

time_t series_local(const Series *series, Stamp stamp) {
    Zone *zone = series->first.start.zone;
    return stamp.is_date || stamp.zone == zone ? stamp.local : zone_local(zone, stamp_to_utc(stamp));
}

int series_read_instance(const Series *series, const Event *event, icalproperty *property, const char *text,
                         Stamp *ret, Error *error) {
    Stamp stamp;
    if (event_read_stamp(event, property, text, series->event ? &series->first.start : NULL, &stamp, error) <
        0)
        return -EINVAL;
    time_t day = day_of(stamp.local);
    /* It must mean some day. Where no zone is known for it, it is the midnight that is nearest. */
    if (series->first.start.is_date && stamp.zone == zone_utc() &&
        !event_find_day(series->event, stamp.local, &day) && stamp.local % QUARTER_HOUR_SEC == 0)
        day = day_of(stamp.local + SEC_PER_DAY / 2 - 1);
    *ret = series->first.start.is_date ? stamp_of_day(day) : stamp;
    return 0;
}

static time_t last_start(const Series *series, WrittenTime until) {
    const Stamp *start = &series->first.start;
    time_t day;
    if (until.is_date)
        return until.local + SEC_PER_DAY - 1;
    if (!until.is_utc)
        return until.local;
    if (start->is_date)
        return event_find_day(series->event, until.local, &day) ? day * SEC_PER_DAY : until.local;
    /* Just after the clocks go back, the times that they have shown once already are earlier too. */
    time_t local = zone_local(start->zone, until.local);
    while (zone_to_utc(start->zone, local + 60) <= until.local)
        local += 60;
    return local;
}

static int read_rule(Series *series, icalproperty *property, const char *text, Error *error) {
    const Stamp *start = &series->first.start;
    GROW(series->rules, series->rule_count);
    Rule *rule = &series->rules[series->rule_count];
    if (rule_parse(text, start->local, start->is_date, rule, error) < 0)
        return -EINVAL;
    series->rule_count++;
    return 0;
}

static int read_date(Series *series, icalproperty *property, const char *text, Error *error) {
    GROW(series->dates, series->date_count);
    return event_read_date(series->event, property, text, &series->first,
                           &series->dates[series->date_count++], error);
}

static int read_exclusion(Series *series, icalproperty *property, const char *text, Error *error) {
    Stamp stamp;
    if (series_read_instance(series, series->event, property, text, &stamp, error) < 0)
        return -EINVAL;
    instances_add(&series->excluded, stamp);
    return 0;
}

/* Each value of the properties with that name. */
static int read_each(Series *series, const char *name, const char *separators,
                     int (*read)(Series *, icalproperty *, const char *, Error *), Error *error) {
    /* Reading one looks up others, which would move libical's cursor. */
    CLEANUP(freep) icalproperty **properties = NULL;
    size_t count = 0;
    content_foreach(property, series->event->component, name) {
        GROW(properties, count);
        properties[count++] = property;
    }
    for (size_t i = 0; i < count; i++) {
        CLEANUP(freep) char *values = string_copy(content_value(properties[i]));
        for (char *rest = values, *text; (text = strtok_r(rest, separators, &rest));)
            if (read(series, properties[i], text, error) < 0)
                return -EINVAL;
    }
    return 0;
}

int series_read(Series *series, const Event *event, Error *error) {
    series->event = event;
    if (event_read_span(event, &series->first, error) < 0 ||
        read_each(series, "RRULE", "", read_rule, error) < 0 ||
        read_each(series, "RDATE", ",", read_date, error) < 0 ||
        read_each(series, "EXDATE", ",", read_exclusion, error) < 0)
        return -EINVAL;
    instances_sort(&series->excluded);
    series->recurs = series->rule_count + series->date_count > 0;
    series->once_a_day = series->rule_count == 1 && series->date_count == 0 &&
                         series->rules->frequency >= FREQUENCY_DAILY && !series->rules->names_times;
    return 0;
}

void series_clear(Series *series) {
    instances_clear(&series->excluded);
    free(series->rules);
    free(series->dates);
    *series = (Series){};
}

typedef struct Visit {
    const Series *series;
    SeriesVisitor *visit;
    void *userdata;
} Visit;

static bool visit_span(const Visit *visit, const Span *span) {
    return instances_contain(&visit->series->excluded, span->start) || visit->visit(span, visit->userdata);
}

static bool visit_local(time_t local, void *userdata) {
    const Visit *visit = userdata;
    Span span = visit->series->first;
    span.start.local = local;
    return local == visit->series->first.start.local || visit_span(visit, &span);
}

int series_visit(const Series *series, time_t first, time_t last, SeriesVisitor *visitor, void *userdata,
                 Error *error) {
    Visit visit = {series, visitor, userdata};
    first -= CLOCK_CHANGE_MAX_SEC;
    last += CLOCK_CHANGE_MAX_SEC;
    visit_span(&visit, &series->first);
    for (size_t i = 0; i < series->rule_count; i++) {
        const Rule *rule = &series->rules[i];
        /* For a far-off year, a zone's changes would have to be worked out up to it. */
        bool ends = rule->has_until && rule->until.local < last + 2 * SEC_PER_DAY;
        if (rule_expand(rule, first, ends ? MIN(last, last_start(series, rule->until)) : last, visit_local,
                        &visit, error) < 0)
            return -EINVAL;
    }
    for (size_t i = 0; i < series->date_count; i++) {
        const Span *date = &series->dates[i];
        if (date->start.local <= last + 2 * SEC_PER_DAY &&
            date->start.local + (date->length.days + 2) * SEC_PER_DAY + date->length.seconds >= first)
            visit_span(&visit, date);
    }
    return 0;
}

typedef struct Search {
    Instances wanted;
    bool found;
} Search;

static bool look_at(const Span *span, void *userdata) {
    Search *search = userdata;
    search->found |= instances_contain(&search->wanted, span->start);
    return !search->found;
}

int series_contains(const Series *series, Stamp stamp, Error *error) {
    Search search = {};
    time_t local = series_local(series, stamp);
    instances_add(&search.wanted, stamp);
    int r = series_visit(series, local, local + (stamp.is_date ? SEC_PER_DAY : 0), look_at, &search, error);
    instances_clear(&search.wanted);
    return r < 0 ? r : search.found;
}
