#include "agent/rpc/sliced_call.h"

#include "agent/rpc/methods.h"
#include "agent/state/backlog.h"
#include "agent/state/budget.h"
#include "agent/state/module.h"

typedef struct SlicedCalls {
    List works, calls;
    List awaiting_rows;
    int64_t ticket; /* of the first of those */
    Budget budget;
} SlicedCalls;

static void work_free(SlicedCall *work) {
    list_remove(&work->agent->sliced_calls->works, &work->link);
    work->free(work);
}

static void lose_call(void *userdata) {
    SlicedCall *work = userdata;
    work->call = NULL;
    if (!work->must_finish)
        work_free(work);
}

/* Frees the work. A failure is the caller's to report. */
static int conclude(SlicedCall *work, int r, Error *error) {
    Call *call = work->call;
    if (call)
        call->userdata = NULL;
    if (call && r >= 0)
        r = work->finish(work, call, error);
    work_free(work);
    return r;
}

static bool overlaps_earlier(const SlicedCall *work) {
    list_foreach (SlicedCall, earlier, &work->agent->sliced_calls->works, link) {
        if (earlier->first <= work->last && work->first <= earlier->last)
            return true;
    }
    return false;
}

int call_in_slices(Call *call, SlicedCall *work, Error *error) {
    const JobIds *ids = &call->ids;
    work->agent = call->agent;
    work->call = call;
    work->first = ids->count > 0 ? ids->items[0] : 0;
    work->last = ids->count > 0 ? ids->items[ids->count - 1] : 0;
    int r = ids->count > BACKLOG_SPARED_JOBS || overlaps_earlier(work) ? STEP_LATER : STEP_MORE;
    while (r == STEP_MORE)
        r = work->step(work, error);
    if (r != STEP_LATER)
        return conclude(work, r, error);
    work->is_resumed = true;
    list_append(&call->agent->sliced_calls->works, &work->link);
    call_set_userdata(call, work, lose_call);
    return call_defer(call, &call->agent->sliced_calls->calls);
}

int call_await_backlog(Call *call) {
    SlicedCalls *self = call->agent->sliced_calls;
    if (self->awaiting_rows.count == 0)
        self->ticket = backlog_ticket(call->agent);
    job_ids_clear(&call->ids);
    return call_postpone(call, &self->awaiting_rows);
}

static bool may_resume(const Agent *agent) {
    const SlicedCalls *self = agent->sliced_calls;
    return self->awaiting_rows.count > 0 && !backlog_holds(agent, self->ticket);
}

static void sliced_calls_advance(Agent *agent, usec_t now) {
    SlicedCalls *self = agent->sliced_calls;
    if (may_resume(agent)) {
        self->ticket = backlog_ticket(agent); /* for those that are put off again */
        calls_resume(&self->awaiting_rows);
    }
    SlicedCall *work = list_first(&self->works, SlicedCall, link);
    if (!work || !budget_begin(&self->budget, agent, now) || !transaction_lock(agent, now))
        return;
    Error error;
    int r;
    do
        r = work->step(work, &error);
    while (r == STEP_MORE && !budget_is_spent(&self->budget));
    Call *call = work->call;
    if (r <= STEP_DONE && (r = conclude(work, r, &error)) < 0 && call)
        call_fail(call, r, &error);
}

static void sliced_calls_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (!commit->failure)
        return;
    calls_fail(&agent->sliced_calls->awaiting_rows, -EIO, commit->failure);
    list_foreach (SlicedCall, work, &agent->sliced_calls->works, link) {
        if (work->must_finish)
            continue;
        Error error;
        error_format(&error, "%s; %s", commit->failure->message, work->if_cut_short);
        call_fail(work->call, -EIO, &error);
    }
}

static usec_t sliced_calls_settle(Agent *agent, usec_t now) {
    return agent->sliced_calls->works.count > 0 || may_resume(agent) ? now : USEC_NEVER;
}

static void sliced_calls_free(Agent *agent) {
    list_foreach (SlicedCall, work, &agent->sliced_calls->works, link) {
        work_free(work);
    }
}

const Module sliced_calls_module = {
    .state = {offsetof(Agent, sliced_calls), sizeof(SlicedCalls)},
    .free = sliced_calls_free,
    .advance = sliced_calls_advance,
    .committed = sliced_calls_committed,
    .settle = sliced_calls_settle,
};
