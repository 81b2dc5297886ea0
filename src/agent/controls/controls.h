/* Keeps a job's I/O weight, I/O class and memory protection at what the policy gives its need. */
#pragma once

#include "agent/state/agent.h"
#include "host/controls.h"

/* What has been applied to an attempt. All zero, nothing is known of it. */
typedef struct Controls {
    bool is_known;
    int64_t io_weight; /* this and the rest are -1 where they are not known */
    int64_t protected_bytes;
    int io_idle;
} Controls;

/* As the keeper starts it. */
#define CONTROLS_NEW ((Controls){.is_known = true, .io_weight = IO_WEIGHT_USUAL})

/* Writes the difference. Call it in each flush, since a change of class may have to wait for another job's.
 * Returns when it is next due. */
usec_t controls_apply(Agent *agent, const Job *job, const Cgroup *cgroup, Controls *applied, usec_t now);
