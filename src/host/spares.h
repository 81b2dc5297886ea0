/* On a hybrid host, making and removing a job's v1 groups costs more than a short job does. So its cpu and
 * pids groups are renamed instead, and serve the next job; nigh reads no figure from them. A memory group is
 * never reused, since what one job leaves in it would count towards the next one's peak. A v2 cgroup cannot
 * be renamed. */
#pragma once

#include "host/cgroup.h"

#define SPARES_MAX 32

typedef enum SpareState {
    SPARE_ABSENT,
    SPARE_WAITING, /* the agent may have one of its files open, until it releases the attempt */
    SPARE_READY,
} SpareState;

/* Zeroed, it has none. */
typedef struct Spares {
    SpareState states[SPARES_MAX];
    AttemptId former[SPARES_MAX];
} Spares;

/* Takes those groups from an empty cgroup, if they are fit for it. */
bool spares_keep(Spares *spares, const Cgroup *cgroup, AttemptId id);
void spares_release(Spares *spares, AttemptId id);
/* Gives a new cgroup v1 groups, if some are ready. They have their former weight and task limit. */
bool spares_take(Spares *spares, const Cgroup *cgroup);
/* With those that an earlier keeper left. */
void spares_remove(Spares *spares, const Tree *tree);
