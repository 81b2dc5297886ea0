/* nigh-calendar, the only program that parses calendars. It runs with the rights of the file's user. */
#pragma once

#include <libical/ical.h>

#include "format/occurrence.h"

#define CALENDAR_BYTES_MAX ((size_t)32 << 20)
#define CALENDAR_LISTED_MAX 100000
#define CALENDAR_CPU_SEC 10
#define SEC_PER_DAY ((time_t)86400)

typedef struct Event {
    icalcomponent *component;
    uint64_t series; /* a hash of its UID */
    char *summary, *folded_summary;
    const char *location; /* the component's, or NULL */
} Event;

typedef struct Calendar {
    icalcomponent *root;
    Event *events; /* by series */
    size_t count;
} Calendar;

/* file.c */

int calendar_read(const char *path, Calendar *ret, Error *error);
void calendar_clear(Calendar *calendar);
/* In lower case. The caller frees it. */
char *text_folded(const char *text);
/* Valid UTF-8 of at most OCCURRENCE_TEXT_MAX bytes. Takes NULL. The caller frees it. */
char *text_kept(const char *text);

/* stamp.c */

/* What the clocks of a zone show, counted in seconds as if that were UTC. */
typedef struct Stamp {
    time_t local;
    icaltimezone *zone; /* NULL for this process's */
    bool is_date;
} Stamp;

/* A time of one of an event's properties. One that names no zone is in `zone`. */
int stamp_read(icalproperty *property, struct icaltimetype time, icaltimezone *zone, Stamp *ret,
               Error *error);
time_t stamp_to_utc(Stamp stamp);
time_t zone_local(icaltimezone *zone, time_t utc);
time_t fields_to_seconds(struct icaltimetype time);
struct icaltimetype seconds_to_fields(time_t seconds, bool is_date);

/* expand.c */

typedef struct Query {
    const char *text, *id; /* either may be NULL; with an id the text does not count */
    time_t from, to;
    size_t first; /* only so many; 0 for all, which fails past CALENDAR_LISTED_MAX */
} Query;

/* The occurrences that overlap the span, by start. */
int calendar_expand(const Calendar *calendar, const Query *query, Occurrences *ret, Error *error);
Query query_upcoming(const char *text, const char *id);

/* guard.c */

/* Runs the work in a child with limited CPU time, since one call of libical can take any time, or crash.
 * Returns the child's exit status. */
int guard_run(int (*work)(void *userdata), void *userdata, Error *error);

/* follow.c */

/* Serves the agent until stdout is closed. Stdin has {"file", "queries": [{"text", "id"}]}. Each line of
 * stdout is {"query": INDEX, "occurrences"} or {"query": INDEX, "problem"}; an index of -1 means all. */
int follow_run(Error *error);
