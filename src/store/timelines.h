/* What happened to a job between its first start and its end. One that ran straight through has no timeline:
 * its row says it all. */
#pragma once

#include "store/store.h"

#define TIMELINE_MARKS_MAX 64
#define TIMELINES_MAX 20000

/* It holds until the next one. */
typedef struct TimelineMark {
    usec_t at; /* on the wall clock */
    JobState state;
} TimelineMark;

typedef struct Timeline {
    TimelineMark marks[TIMELINE_MARKS_MAX];
    size_t count;
} Timeline;

/* Drops the oldest mark of a full one. */
void timeline_push(Timeline *timeline, TimelineMark mark);

/* Empty if there is none. */
Timeline store_get_timeline(Store *store, JobId id);
/* Those that have gone unchanged for longest make room. */
void store_put_timeline(Store *store, JobId id, const Timeline *timeline);
