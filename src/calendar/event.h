/* One VEVENT, and the times in it. */
#pragma once

#include "calendar/zone.h"

typedef struct Event {
    icalcomponent *component;
    Zones *zones;    /* of its VCALENDAR */
    uint64_t series; /* a hash of its UID */
    size_t position; /* in the file */
    long sequence;
    time_t modified_at, stamped_at;
    char *summary, *folded_summary;
    const char *location; /* the component's, or NULL */
    bool cancelled;
    bool is_edit; /* of one instance: it has a RECURRENCE-ID */
} Event;

/* What the clocks of a zone show. A date is a midnight in the zone of this process. */
typedef struct Stamp {
    time_t local;
    Zone *zone;
    bool is_date;
} Stamp;

/* Whole days follow the zone's clock, and seconds do not. */
typedef struct Length {
    time_t days, seconds;
} Length;

typedef struct Span {
    Stamp start;
    Length length;
} Span;

static inline time_t stamp_to_utc(Stamp stamp) {
    return zone_to_utc(stamp.zone, stamp.local);
}

static inline Stamp stamp_of_day(time_t day) {
    return (Stamp){day * SEC_PER_DAY, .is_date = true};
}

/* Positive if `a` is the later version. */
int event_compare_versions(const Event *a, const Event *b);

/* One value of a property. With no zone, it is in that of `like` if this is a time, or else the calendar's.
 */
int event_read_stamp(const Event *event, icalproperty *property, const char *text, const Stamp *like,
                     Stamp *ret, Error *error);
int event_read_span(const Event *event, Span *ret, Error *error);
/* One value of an RDATE. What it leaves open is as in `first`. */
int event_read_date(const Event *event, icalproperty *property, const char *text, const Span *first,
                    Span *ret, Error *error);

/* Whether it takes place once, and outside the span in any zone. Its faults then do not matter. */
bool event_is_outside(const Event *event, time_t from, time_t to);

/* Programs name a day of an all-day series by its first or last second where its author lives, in UTC. This
 * finds a zone in which the time is one of those, and gives the day there. */
bool event_find_day(const Event *event, time_t utc, time_t *ret_day);
