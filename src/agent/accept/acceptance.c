#include "agent/accept/acceptance.h"

#include <malloc.h>

#include "agent/context/watch.h"
#include "agent/exec/run.h"
#include "agent/rpc/events.h"
#include "agent/rpc/methods.h"
#include "agent/services/services.h"
#include "agent/state/budget.h"
#include "agent/state/module.h"
#include "store/staging.h"
#include "store/wipe.h"

/* More than any batch within the limits can use. */
#define RESERVED_IDS_MAX (2 * (size_t)BATCH_JOBS_MAX)

typedef enum Phase {
    PHASE_COUNTING,
    PHASE_STAGING,
    PHASE_STAGED,
    PHASE_ENTERED, /* until the commit */
    PHASE_ACCEPTED,
    PHASE_DROPPING,
    PHASE_DROPPED, /* until the commit */
    PHASE_OVER,    /* only its memory is left */
} Phase;

typedef struct Acceptance {
    Phase phase;
    const AcceptanceSteps *steps;
    List call;        /* empty once it is answered, or its client has gone */
    uid_t uid, owner; /* of the call, and of its jobs */
    Stage *stage;     /* NULL before its ids are reserved, and at the end */
    Arrivals *arrivals;
    bool has_written; /* in the open transaction */
    int refusal;      /* that the call gets once its rows have left the disk; 0 for none */
    Error cause;
    Link of_agent;
} Acceptance;

typedef struct Acceptances {
    List all; /* the next to have a slice is first */
    List postponed;
    bool may_resume;
    Arrivals *staging;
    Budget budget;
} Acceptances;

void jobs_withdraw(Agent *agent, JobId after, JobId end) {
    for (JobId id = end - 1; id > after; id--) {
        Job *job = core_find_job(agent->core, id);
        if (!job)
            continue;
        service_free(service_of_job(agent, job));
        run_free(job->run);
        job_forget(agent, job);
    }
}

int agent_check_staying(const Agent *agent, Error *error) {
    if (agent->leaving != LEAVING_NO)
        return error_set(error, ESHUTDOWN, "the agent is shutting down; submit the job when it is back");
    return 0;
}

static Acceptance *acceptance_new(Agent *agent, Acceptance value) {
    Acceptance *acceptance = NEW(Acceptance);
    *acceptance = value;
    acceptance->arrivals = arrivals_new(agent);
    list_append(&agent->acceptances->all, &acceptance->of_agent);
    return acceptance;
}

static void forget_work(Call *call) {
    call_set_userdata(call, NULL, NULL);
    job_ids_clear(&call->ids);
}

int acceptance_postpone(Call *call) {
    forget_work(call);
    return call_postpone(call, &call->agent->acceptances->postponed);
}

int acceptance_begin(Call *call, const AcceptanceSteps *steps) {
    uid_t uid = call->client->identity.uid;
    list_foreach (Acceptance, other, &call->agent->acceptances->all, of_agent) {
        if ((other->uid == uid || other->uid == EVERY_USER) && other->phase != PHASE_OVER)
            return acceptance_postpone(call);
    }
    Acceptance *acceptance = acceptance_new(call->agent, (Acceptance){.steps = steps, .uid = uid});
    return call_postpone(call, &acceptance->call);
}

Arrivals *acceptance_arrivals(const Agent *agent) {
    return agent->acceptances->staging;
}

JobId acceptance_first_reserved(const Agent *agent, uid_t uid) {
    JobId first = 0;
    list_foreach (Acceptance, acceptance, &agent->acceptances->all, of_agent) {
        if ((acceptance->phase == PHASE_STAGING || acceptance->phase == PHASE_STAGED) &&
            (uid == EVERY_USER || acceptance->owner == EVERY_USER || acceptance->owner == uid))
            first = MIN(first ?: acceptance->stage->first, acceptance->stage->first);
    }
    return first;
}

static Call *call_of(const Acceptance *acceptance) {
    return list_first(&acceptance->call, Call, of_queue);
}

static void give_up(Agent *agent, Acceptance *acceptance, int r, const Error *error) {
    Call *call = call_of(acceptance);
    if (call && r == -EAGAIN) {
        forget_work(call);
        call_defer(call, &agent->acceptances->postponed);
    } else if (call) {
        call_fail(call, r, error);
    }
    acceptance->phase = acceptance->stage ? PHASE_DROPPING : PHASE_OVER;
    agent->acceptances->may_resume = true;
}

static void refuse(Agent *agent, Acceptance *acceptance, int r, const Error *error) {
    if (r == -EAGAIN || !acceptance->stage) {
        give_up(agent, acceptance, r, error);
        return;
    }
    acceptance->refusal = r;
    acceptance->cause = *error;
    acceptance->phase = PHASE_DROPPING;
    agent->acceptances->may_resume = true;
}

static int count(Agent *agent, Acceptance *acceptance, Error *error) {
    size_t ids = 0;
    int r;
    do
        r = acceptance->steps->count(call_of(acceptance), &ids, &acceptance->owner, error);
    while (r > 0 && !budget_is_spent(&agent->acceptances->budget));
    if (r == 0) {
        acceptance->stage = store_add_stage(agent->store, CLAMP(ids, 1, RESERVED_IDS_MAX));
        acceptance->phase = PHASE_STAGING;
    }
    return r;
}

static int stage(Agent *agent, Acceptance *acceptance, Error *error) {
    Acceptances *self = agent->acceptances;
    store_enter_stage(agent->store, acceptance->stage);
    self->staging = acceptance->arrivals;
    int r;
    do
        r = acceptance->steps->stage(call_of(acceptance), error);
    while (r > 0 && !budget_is_spent(&self->budget));
    self->staging = NULL;
    store_enter_stage(agent->store, NULL);
    if (r == 0)
        acceptance->phase = PHASE_STAGED;
    return r;
}

static int enter(Agent *agent, Acceptance *acceptance, usec_t now, Error *error) {
    store_enter_stage(agent->store, acceptance->stage);
    int r = arrivals_enter(acceptance->arrivals, now, error);
    store_enter_stage(agent->store, NULL);
    if (r < 0)
        return r;
    store_show_stage(agent->store, acceptance->stage);
    acceptance->steps->entered(agent, acceptance->stage->first - 1, acceptance->stage->next, now);
    acceptance->phase = PHASE_ENTERED;
    return 0;
}

static void drop(Agent *agent, Acceptance *acceptance) {
    bool has_more;
    do
        has_more = store_drop_staged(agent->store, acceptance->stage);
    while (has_more && !budget_is_spent(&agent->acceptances->budget));
    if (has_more)
        return;
    acceptance->phase = PHASE_DROPPED;
    store_need_wipe(agent->store, WIPE_NOW);
}

static void write_slice(Agent *agent, Acceptance *acceptance, usec_t now) {
    if (acceptance->phase == PHASE_DROPPING && now < transaction_retry_at(agent))
        return;
    if (!transaction_lock(agent, now))
        return;
    store_begin(agent->store);
    acceptance->has_written = true;
    Error error;
    int r = 0;
    if (acceptance->phase == PHASE_DROPPING)
        drop(agent, acceptance);
    else if ((r = agent_check_staying(agent, &error)) >= 0)
        r = acceptance->phase == PHASE_COUNTING  ? count(agent, acceptance, &error)
            : acceptance->phase == PHASE_STAGING ? stage(agent, acceptance, &error)
                                                 : enter(agent, acceptance, agent_now(), &error);
    if (r < 0)
        refuse(agent, acceptance, r, &error);
}

static void finish(Agent *agent, Acceptance *acceptance) {
    store_free_stage(agent->store, TAKE(acceptance->stage));
    acceptance->phase = PHASE_OVER;
    agent->acceptances->may_resume = true;
}

static void free_slice(Acceptances *self, Acceptance *acceptance) {
    do
        acceptance->arrivals = arrivals_free_some(acceptance->arrivals);
    while (acceptance->arrivals && !budget_is_spent(&self->budget));
    if (acceptance->arrivals)
        return;
    list_remove(&self->all, &acceptance->of_agent);
    free(acceptance);
    malloc_trim(0);
}

static void acceptances_advance(Agent *agent, usec_t now) {
    Acceptances *self = agent->acceptances;
    if (self->may_resume) {
        self->may_resume = false;
        calls_resume(&self->postponed);
    }
    Acceptance *acceptance = list_first(&self->all, Acceptance, of_agent);
    if (!acceptance || !budget_begin(&self->budget, agent, now))
        return;
    list_remove(&self->all, &acceptance->of_agent);
    list_append(&self->all, &acceptance->of_agent);
    Call *call = call_of(acceptance);
    if (acceptance->phase == PHASE_OVER) {
        if (call)
            call_fail(call, acceptance->refusal, &acceptance->cause);
        free_slice(self, acceptance);
    } else if (acceptance->phase == PHASE_ACCEPTED) {
        /* In a pass of its own, since a long reply takes a while too. */
        if (call)
            call_reply(call, call_answer_ids(call));
        finish(agent, acceptance);
    } else if (!call && acceptance->phase <= PHASE_STAGED) {
        give_up(agent, acceptance, -ECONNRESET, NULL);
    } else {
        write_slice(agent, acceptance, now);
    }
}

static void acceptances_write(Agent *agent, usec_t now) {
    list_foreach (Acceptance, acceptance, &agent->acceptances->all, of_agent) {
        if (acceptance->phase != PHASE_ENTERED)
            continue;
        /* At least every second id is a job's, so these overflow the ring just as all of them would. */
        JobId end = acceptance->stage->next, noted = 2 * (JobId)(EVENTS_KEPT + 1);
        events_note_new_jobs(agent, end - MIN(end - acceptance->stage->first, noted), end);
    }
}

static void acceptances_job_ended(Agent *agent, const StoredJob *job) {
    list_foreach (Acceptance, acceptance, &agent->acceptances->all, of_agent) {
        if (acceptance->phase == PHASE_STAGING || acceptance->phase == PHASE_STAGED)
            arrivals_note_end(acceptance->arrivals, job);
    }
}

static void take_back(Agent *agent, Acceptance *acceptance, const Error *error) {
    if (acceptance->phase == PHASE_ENTERED) {
        jobs_withdraw(agent, acceptance->stage->first - 1, acceptance->stage->next);
        acceptance->stage->is_shown = false;
    }
    give_up(agent, acceptance, -EIO, error);
    /* Or they would wait for as long as its rows cannot be dropped. */
    list_foreach (Call, call, &agent->acceptances->postponed, of_queue) {
        if (call->method->writes)
            call_fail(call, -EIO, error);
    }
}

static void acceptances_committed(Agent *agent, const Commit *commit, usec_t now) {
    list_foreach (Acceptance, acceptance, &agent->acceptances->all, of_agent) {
        if (!acceptance->has_written)
            continue;
        acceptance->has_written = false;
        if (!commit->succeeded) {
            Error error;
            error_format(&error, "%s; nothing was accepted; try again when that is mended",
                         commit->failure ? commit->failure->message : "the store is locked");
            take_back(agent, acceptance, &error);
        } else if (acceptance->phase == PHASE_ENTERED) {
            acceptance->phase = PHASE_ACCEPTED;
        } else if (acceptance->phase == PHASE_DROPPED) {
            finish(agent, acceptance);
        }
    }
}

static usec_t acceptances_settle(Agent *agent, usec_t now) {
    const Acceptances *self = agent->acceptances;
    usec_t next = self->may_resume ? now : USEC_NEVER;
    list_foreach (Acceptance, acceptance, &self->all, of_agent) {
        next = MIN(next, acceptance->phase == PHASE_DROPPING ? MAX(now, transaction_retry_at(agent)) : now);
    }
    return next;
}

static int acceptances_restore(Agent *agent, Error *error) {
    list_foreach (Stage, left, store_stages(agent->store), of_store) {
        acceptance_new(agent, (Acceptance){PHASE_DROPPING, .uid = EVERY_USER, .stage = left});
    }
    return 0;
}

static void acceptances_free(Agent *agent) {
    list_foreach (Acceptance, acceptance, &agent->acceptances->all, of_agent) {
        while (acceptance->arrivals)
            acceptance->arrivals = arrivals_free_some(acceptance->arrivals);
        free(acceptance);
    }
}

const Module acceptances_module = {
    .state = {offsetof(Agent, acceptances), sizeof(Acceptances)},
    .restore = acceptances_restore,
    .free = acceptances_free,
    .advance = acceptances_advance,
    .write = acceptances_write,
    .job_ended = acceptances_job_ended,
    .committed = acceptances_committed,
    .settle = acceptances_settle,
};
