/* nigh-calendar, the only program that parses calendars. It runs with the rights of the file's user. */
#pragma once

#include "calendar/event.h"

#define CALENDAR_BYTES_MAX ((size_t)32 << 20)
#define CALENDAR_LISTED_MAX 100000
#define CALENDAR_CPU_SEC 10

typedef struct Calendar {
    icalcomponent *root;
    Zones *zones;  /* for each VCALENDAR */
    Event *events; /* by series; within one, the latest version that is no edit comes first */
    size_t zones_count, count;
} Calendar;

/* file.c */

int calendar_read(const char *path, Calendar *ret, Error *error);
void calendar_clear(Calendar *calendar);
/* Valid UTF-8 of at most OCCURRENCE_TEXT_MAX bytes. Takes NULL. The caller frees it. */
char *text_kept(const char *text);

/* expand.c */

typedef struct Query {
    const char *text, *id; /* either may be NULL; with an id, neither the text nor the span counts */
    time_t from, to;
    size_t first; /* only so many; 0 for all, which fails past CALENDAR_LISTED_MAX */
} Query;

/* The occurrences that overlap the span, by start. */
int calendar_expand(const Calendar *calendar, const Query *query, Occurrences *ret, Error *error);
Query query_upcoming(const char *text, const char *id);

/* guard.c */

/* Runs the work in a child with limited CPU time, since a file can hold any number of costly rules, and
 * libical may crash. Returns the child's exit status. */
int guard_run(int (*work)(void *userdata), void *userdata, Error *error);

/* follow.c */

/* Serves the agent until stdout is closed. Stdin has {"file", "queries": [{"text", "id"}]}. Each line of
 * stdout is {"query": INDEX, "occurrences"} or {"query": INDEX, "problem"}; an index of -1 means all. */
int follow_run(Error *error);
