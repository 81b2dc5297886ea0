#include "agent/context/abandoned.h"

#include "agent/state/module.h"
#include "base/memory.h"
#include "store/abandoned.h"

/* So that a grace of 0 is not renewed without pause. */
#define RENEWED_LEAST_USEC USEC_PER_SEC

typedef struct Abandoned {
    List graces;        /* the longest out first */
    uint64_t overruled; /* the core's count, when the list last agreed with the jobs */
} Abandoned;

typedef struct Grace {
    JobId id;
    usec_t since;
    Link link;
} Grace;

static Grace *grace_find(const Agent *agent, JobId id) {
    list_foreach (Grace, grace, &agent->abandoned->graces, link) {
        if (grace->id == id)
            return grace;
    }
    return NULL;
}

static Grace *grace_new(Agent *agent, JobId id, usec_t since) {
    Grace *grace = NEW(Grace);
    *grace = (Grace){id, since};
    list_append(&agent->abandoned->graces, &grace->link);
    return grace;
}

static void grace_free(Agent *agent, Grace *grace) {
    list_remove(&agent->abandoned->graces, &grace->link);
    free(grace);
}

static void grace_begin(Agent *agent, JobId id, usec_t since) {
    Grace *earlier = grace_find(agent, id);
    if (earlier)
        grace_free(agent, earlier);
    grace_new(agent, id, since);
    store_redo_begin(agent->store);
    store_put_abandoned(agent->store, id, since + wall_offset());
    store_redo_end(agent->store);
}

static void grace_end(Agent *agent, Grace *grace) {
    if (!grace)
        return;
    store_redo_begin(agent->store);
    store_drop_abandoned(agent->store, grace->id);
    store_redo_end(agent->store);
    grace_free(agent, grace);
}

void job_abandon(Agent *agent, Job *job, usec_t now) {
    if (!job_can_be_abandoned(job) || job->abandoned || job->progress.stop == STOP_CANCEL)
        return;
    grace_begin(agent, job->id, now);
    core_set_abandoned(agent->core, job, true, now);
}

void job_reclaim(Agent *agent, Job *job, usec_t now) {
    if (!job->abandoned || job->progress.stop == STOP_CANCEL)
        return;
    grace_end(agent, grace_find(agent, job->id));
    core_set_abandoned(agent->core, job, false, now);
}

usec_t abandoned_grace_end(const Agent *agent, const Job *job) {
    const Grace *grace = grace_find(agent, job->id);
    return (grace ? grace->since : 0) + agent->core->policy.grace_usec;
}

static void drop_overruled(Agent *agent) {
    agent->abandoned->overruled = agent->core->abandoned_overruled;
    list_foreach (Grace, grace, &agent->abandoned->graces, link) {
        const Job *job = core_find_job(agent->core, grace->id);
        if (!job || !job->abandoned)
            grace_end(agent, grace);
    }
}

/* A job that is being cancelled keeps its row, from which a later agent would give the reason. */
static void expire(Agent *agent, Grace *grace, usec_t now) {
    Core *core = agent->core;
    Job *job = core_find_job(core, grace->id);
    if (core_expire_abandoned(core, job, now))
        grace_begin(agent, job->id, MAX(now, now + RENEWED_LEAST_USEC - core->policy.grace_usec));
    else
        grace_end(agent, grace);
}

static usec_t next_end(const Agent *agent) {
    const Grace *first = list_first(&agent->abandoned->graces, Grace, link);
    return first ? first->since + agent->core->policy.grace_usec : USEC_NEVER;
}

static void abandoned_advance(Agent *agent, usec_t now) {
    while (next_end(agent) <= now) {
        Grace *first = list_first(&agent->abandoned->graces, Grace, link);
        const Job *job = core_find_job(agent->core, first->id);
        if (job && job->abandoned)
            expire(agent, first, now);
        else
            grace_end(agent, first);
    }
}

static void abandoned_write(Agent *agent, usec_t now) {
    if (agent->abandoned->overruled != agent->core->abandoned_overruled)
        drop_overruled(agent);
}

static void abandoned_job_ended(Agent *agent, const StoredJob *stored) {
    const Job *job = agent->abandoned->graces.count > 0 ? core_find_job(agent->core, stored->id) : NULL;
    if (job && job->abandoned)
        grace_end(agent, grace_find(agent, job->id));
}

static usec_t abandoned_settle(Agent *agent, usec_t now) {
    return next_end(agent);
}

static void restore_grace(JobId id, usec_t since, void *userdata) {
    Agent *agent = userdata;
    Job *job = core_find_job(agent->core, id);
    grace_new(agent, id, MIN(since - wall_offset(), agent_now()));
    if (job_can_be_abandoned(job))
        core_set_abandoned(agent->core, job, true, agent_now());
}

static int abandoned_restore(Agent *agent, Error *error) {
    return store_visit_abandoned(agent->store, restore_grace, agent) < 0
               ? store_read_error(agent->store, error)
               : 0;
}

static void abandoned_free(Agent *agent) {
    list_foreach (Grace, grace, &agent->abandoned->graces, link) {
        grace_free(agent, grace);
    }
}

const Module abandoned_module = {
    .state = {offsetof(Agent, abandoned), sizeof(Abandoned)},
    .restore = abandoned_restore,
    .free = abandoned_free,
    .advance = abandoned_advance,
    .write = abandoned_write,
    .job_ended = abandoned_job_ended,
    .settle = abandoned_settle,
};
