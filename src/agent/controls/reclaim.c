#include "agent/controls/reclaim.h"

#include "agent/state/module.h"
#include "agent/state/offload.h"
#include "agent/state/shortage.h"
#include "base/memory.h"
#include "host/reclaimer.h"

/* A page that is on its way to swap or to its file can be freed only once it is written. So a reclaim that
 * finds nothing more pauses and looks again, until a pause has gained it nothing. */
#define PAUSE_USEC (250 * USEC_PER_MSEC)
#define GAIN_LEAST_BYTES (256 << 10)
/* On a busy host a step's time can run out before it has freed anything. */
#define BARREN_STEPS_MAX 20

typedef enum ReclaimState {
    RECLAIM_PENDING,
    RECLAIM_DONE,
    RECLAIM_FAILED,
} ReclaimState;

struct Reclaim {
    Agent *agent;
    ReclaimTerms terms;
    char *control_group;
    ReclaimState state;
    usec_t made_at, paused_until;
    int64_t gained_bytes; /* since the last pause */
    unsigned barren_steps;
    Link pending;
};

typedef struct Reclaims {
    List pending;
    bool hurry;
    bool stepping;
    Reclaim *current; /* whose step that is; NULL if it has been freed meanwhile */
} Reclaims;

typedef struct Task {
    Reclaims *all;
    Reclaimer reclaimer;
    ReclaimStep step;
    int result;
} Task;

Reclaim *reclaim_new(Agent *agent, const ReclaimTerms *terms, usec_t now) {
    Reclaim *reclaim = NEW(Reclaim);
    *reclaim = (Reclaim){.agent = agent, .terms = *terms, .made_at = now};
    reclaim->control_group = terms->control_group ? string_copy(terms->control_group) : NULL;
    reclaim->terms.control_group = reclaim->control_group;
    list_append(&agent->reclaims->pending, &reclaim->pending);
    return reclaim;
}

Reclaim *reclaim_free(Reclaim *reclaim) {
    if (!reclaim)
        return NULL;
    Reclaims *all = reclaim->agent->reclaims;
    list_remove(&all->pending, &reclaim->pending);
    if (all->current == reclaim)
        all->current = NULL;
    free(reclaim->control_group);
    free(reclaim);
    return NULL;
}

bool reclaim_is_over(const Reclaim *reclaim) {
    return reclaim->state != RECLAIM_PENDING;
}

bool reclaim_is_done(const Reclaim *reclaim) {
    return reclaim && reclaim->state == RECLAIM_DONE;
}

void reclaims_hurry(Agent *agent, bool hurry) {
    agent->reclaims->hurry = hurry;
}

bool reclaims_are_pending(const Agent *agent, usec_t made_by) {
    const Reclaim *oldest = list_first(&agent->reclaims->pending, Reclaim, pending);
    return oldest && oldest->made_at <= made_by;
}

static void conclude(Reclaim *reclaim, ReclaimState state) {
    reclaim->state = state;
    list_remove(&reclaim->agent->reclaims->pending, &reclaim->pending);
}

static void note_step(Reclaim *reclaim, ReclaimStep step, usec_t now) {
    reclaim->gained_bytes += step.freed_bytes;
    reclaim->barren_steps = step.freed_bytes > 0 ? 0 : reclaim->barren_steps + 1;
    if (step.more && reclaim->barren_steps < BARREN_STEPS_MAX)
        return;
    if (reclaim->terms.hasty || (reclaim->paused_until > 0 && reclaim->gained_bytes < GAIN_LEAST_BYTES))
        conclude(reclaim, RECLAIM_DONE);
    reclaim->paused_until = now + PAUSE_USEC;
    reclaim->gained_bytes = 0;
}

static void take_step(void *userdata) {
    Task *task = userdata;
    task->result = reclaimer_take(task->reclaimer, &task->step);
}

static void finish_step(void *userdata) {
    CLEANUP(freep) Task *task = userdata;
    Reclaim *reclaim = TAKE(task->all->current);
    task->all->stepping = false;
    close(task->reclaimer.fd);
    if (!reclaim)
        return;
    if (task->result < 0)
        conclude(reclaim, RECLAIM_FAILED);
    else
        note_step(reclaim, task->step, agent_now());
    if (reclaim->terms.stepped)
        reclaim->terms.stepped(reclaim->terms.userdata);
}

static int open_reclaimer(const Reclaim *reclaim, Reclaimer *ret) {
    Tree *tree = keeper_link_info(reclaim->agent->keeper)->tree;
    if (reclaim->control_group)
        return reclaimer_open_path(tree, reclaim->control_group, ret);
    Cgroup *cgroup = NULL;
    int r = cgroup_open(tree, reclaim->terms.attempt, &cgroup);
    if (r >= 0)
        r = reclaimer_open(cgroup, ret);
    cgroup_free(cgroup);
    return r;
}

static int begin_step(Reclaim *reclaim) {
    Reclaims *all = reclaim->agent->reclaims;
    Task *task = NEW(Task);
    *task = (Task){.all = all, .reclaimer.fd = -1};
    int r = open_reclaimer(reclaim, &task->reclaimer);
    if (r >= 0)
        r = offload(reclaim->agent->event, take_step, finish_step, task);
    if (r < 0) {
        closep(&task->reclaimer.fd);
        free(task);
        return r;
    }
    all->stepping = true;
    all->current = reclaim;
    return 0;
}

/* The end of a step brings the next flush. */
static usec_t reclaims_proceed(Agent *agent, usec_t now) {
    Reclaims *all = agent->reclaims;
    usec_t next = USEC_NEVER;
    list_foreach (Reclaim, reclaim, &all->pending, pending) {
        if (all->stepping)
            return USEC_NEVER;
        usec_t due_at = MAX(all->hurry ? now : reclaim->terms.due_at, reclaim->paused_until);
        int r = due_at <= now ? begin_step(reclaim) : 0;
        if (is_shortage(-r))
            due_at = reclaim->paused_until = now + SHORTAGE_RETRY_USEC;
        else if (r < 0)
            conclude(reclaim, RECLAIM_FAILED);
        next = MIN(next, MAX(due_at, now));
    }
    return all->stepping ? USEC_NEVER : next;
}

const Module reclaims_module = {
    .state = {offsetof(Agent, reclaims), sizeof(Reclaims)},
    .proceed = reclaims_proceed,
};
