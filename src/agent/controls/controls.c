#include "agent/controls/controls.h"

#include <math.h>

#include "agent/state/module.h"
#include "agent/state/offload.h"
#include "agent/state/shortage.h"
#include "base/log.h"
#include "base/memory.h"

typedef struct AllControls {
    int64_t host_bytes;
    bool is_changing_class;
} AllControls;

typedef struct ClassChange {
    AllControls *all;
    int folder_fd;
    char *path_end;
    bool idle;
} ClassChange;

/* A job that has only a part of its CPU weight, as a guest or a backfilled job does, has that part of this.
 */
static int64_t wanted_io_weight(const PolicyRow *row, const Job *job) {
    if (row->io_weight == 0)
        return IO_WEIGHT_USUAL;
    return CLAMP(row->io_weight * job->weight / row->weight, WEIGHT_MIN, WEIGHT_MAX);
}

static int64_t protected_bytes(const Agent *agent, const PolicyRow *row) {
    return llround(row->memory_protection * (double)agent->controls->host_bytes);
}

static int64_t most_protected_bytes(const Agent *agent) {
    int64_t most = 0;
    for (size_t i = 0; i < PROXIMITY_COUNT; i++)
        most = MAX(most, protected_bytes(agent, &agent->core->policy.rows[i]));
    return most;
}

static void change_class(void *task) {
    const ClassChange *change = task;
    controls_set_io_idle(change->folder_fd, change->path_end, change->idle);
}

static void finish_change(void *task) {
    CLEANUP(freep) ClassChange *change = task;
    change->all->is_changing_class = false;
    closep(&change->folder_fd);
    free(change->path_end);
}

/* A job may have thousands of threads. */
static int begin_change(Agent *agent, const Cgroup *cgroup, bool idle) {
    int fd = controls_open_threads(cgroup);
    if (fd < 0)
        return fd;
    ClassChange *change = NEW(ClassChange);
    *change = (ClassChange){agent->controls, fd, string_copy(cgroup_path_end(cgroup)), idle};
    agent->controls->is_changing_class = true;
    int r = offload(agent->event, change_class, finish_change, change);
    if (r < 0)
        finish_change(change);
    return r;
}

/* False if it is to be tried again. */
static bool report(const Job *job, int r, const char *what) {
    if (r < 0 && r != -ENOENT && !is_shortage(-r))
        log_job_errno(job->id, r, "cannot set its %s", what);
    return !is_shortage(-r);
}

static bool apply_io(Agent *agent, const Job *job, const Cgroup *cgroup, Controls *applied) {
    const PolicyRow *row = &agent->core->policy.rows[job->need];
    int64_t weight = wanted_io_weight(row, job);
    if (applied->io_weight != weight && !report(job, controls_set_io_weight(cgroup, weight), "I/O weight"))
        return false;
    applied->io_weight = weight;
    if (applied->io_idle == row->io_idle || agent->controls->is_changing_class)
        return true;
    if (!report(job, begin_change(agent, cgroup, row->io_idle), "I/O class"))
        return false;
    applied->io_idle = row->io_idle;
    return true;
}

static bool apply_memory(const Agent *agent, const Job *job, const Cgroup *cgroup, Controls *applied) {
    bool is_protected = job_action(job) != ACTION_FREEZE && job->weight != WEIGHT_IDLE;
    int64_t bytes = is_protected ? protected_bytes(agent, &agent->core->policy.rows[job->need]) : 0;
    if (applied->protected_bytes != bytes &&
        !report(job, controls_protect_memory(cgroup, bytes, most_protected_bytes(agent)),
                "memory protection"))
        return false;
    applied->protected_bytes = bytes;
    return true;
}

usec_t controls_apply(Agent *agent, const Job *job, const Cgroup *cgroup, Controls *applied, usec_t now) {
    if (!applied->is_known)
        *applied = (Controls){true, -1, -1, -1};
    /* A frozen job does no I/O, and a sleeper must be fit to answer before the agent hears that it woke. */
    bool is_applied = apply_memory(agent, job, cgroup, applied) &&
                      (job_action(job) == ACTION_FREEZE || apply_io(agent, job, cgroup, applied));
    return is_applied ? USEC_NEVER : now + SHORTAGE_RETRY_USEC;
}

static int controls_restore(Agent *agent, Error *error) {
    agent->controls->host_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return 0;
}

const Module controls_module = {
    .state = {offsetof(Agent, controls), sizeof(AllControls)},
    .restore = controls_restore,
};
