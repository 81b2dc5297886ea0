/* The instances of an event that may recur. Rules run on the clock of the event's zone, so that a meeting
 * keeps its hour across a change to daylight saving. */
#pragma once

#include "calendar/event.h"
#include "calendar/rule.h"

typedef struct Times {
    time_t *items;
    size_t count;
} Times;

/* Instances, by their starts in UTC or by their days. */
typedef struct Instances {
    Times starts, days;
} Instances;

typedef struct Series {
    const Event *event;
    Span first;
    Rule *rules;
    Span *dates;
    size_t rule_count, date_count;
    Instances excluded;
    bool recurs, once_a_day;
} Series;

void instances_add(Instances *instances, Stamp stamp);
/* Between adding and asking. */
void instances_sort(Instances *instances);
bool instances_contain(const Instances *instances, Stamp stamp);
void instances_clear(Instances *instances);

/* Clear the series even if this fails. */
int series_read(Series *series, const Event *event, Error *error);
void series_clear(Series *series);

/* One value of an EXDATE or RECURRENCE-ID. For an all-day series it is always a date. */
int series_read_instance(const Series *series, const Event *event, icalproperty *property, const char *text,
                         Stamp *ret, Error *error);
/* On the series' clock. */
time_t series_local(const Series *series, Stamp stamp);

/* Returns false once it has had enough of one rule, whose instances come in order. */
typedef bool SeriesVisitor(const Span *span, void *userdata);

/* Visits every instance that is not excluded and starts between the two local times, and perhaps others. */
int series_visit(const Series *series, time_t first, time_t last, SeriesVisitor *visit, void *userdata,
                 Error *error);
/* 1 if it has an instance at that time, or on that date. */
int series_contains(const Series *series, Stamp stamp, Error *error);
