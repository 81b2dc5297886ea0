/* On a hybrid host, making and removing a job's v1 groups costs more than a short job does. Those of a job
 * that has left little in them are renamed instead, and serve the next. A v2 cgroup cannot be renamed. */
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

/* Takes the v1 groups from an empty cgroup, if they are fit for it. */
bool spares_keep(Spares *spares, const Cgroup *cgroup, const AttemptEnd *end);
void spares_release(Spares *spares, AttemptId id);
/* Gives a new cgroup v1 groups, if some are ready. They have their former weight and task limit. */
bool spares_take(Spares *spares, const Cgroup *cgroup);
/* With those that an earlier keeper left. */
void spares_remove(Spares *spares, const Tree *tree);
