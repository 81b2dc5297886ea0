/* The dispatcher's copy of the fleet's context, and the windows that follow conditions in it. Times of facts
 * and of what is due are on the wall clock. */
#pragma once

#include "core/condition.h"
#include "fleet/leader/leader.h"

/* It exists while the subject has facts or is watched, and for a while after its last change. */
typedef struct Known {
    uint32_t uid;
    char *name;
    Facts facts;
    json_t *stamps; /* by key: [stamp, author] */
    List watchers;
    usec_t expires_at, review_at;
    HeapPlace place;
} Known;

Known *known_obtain(Leader *leader, uint32_t uid, const char *name, usec_t now);

/* Which of a subject's windows a closing reaches. */
typedef struct Closing {
    JobId through;
    usec_t before; /* when their jobs were submitted, on the wall clock */
} Closing;

static inline bool closing_reaches(Closing closing, JobId job, usec_t submitted_at) {
    return job <= closing.through && submitted_at <= closing.before;
}

/* watches.c */

/* The subject's facts have changed. */
void watches_judge(Leader *leader, const Known *known, usec_t now);
void watches_close(Leader *leader, const Known *known, Closing closing, usec_t now);
