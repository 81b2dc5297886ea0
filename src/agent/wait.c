/* Wait and MarkWaited. A waiting call tallies each job as it ends, because history may drop the job before
 * the last of them has ended. */
#include "agent/methods.h"
#include "agent/record.h"

#define FAILURES_SHOWN 20

#define ENDED_BADLY (1 << JOB_FAILED | 1 << JOB_CANCELLED | 1 << JOB_LOST)

struct Waiting {
    bool all;
    JobQuery span; /* if all */
    int64_t count, unsuccessful;
    json_t *failures;
    size_t remaining;
};

void waiting_free(Waiting *waiting) {
    if (!waiting)
        return;
    json_decref(waiting->failures);
    free(waiting);
}

static void tally(Call *call, const StoredJob *job) {
    Waiting *waiting = call->waiting;
    if (job->progress.state == JOB_DONE)
        return;
    waiting->unsuccessful++;
    if (json_array_size(waiting->failures) < FAILURES_SHOWN)
        json_array_append_new(waiting->failures, job_outcome(call->agent, job));
}

static int await_ids(Call *call, const json_t *request, Error *error) {
    int r = call_read_ids(call, request, BATCH_JOBS_MAX, error);
    for (size_t i = 0; r >= 0 && i < call->ids.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        r = call_find_job(call, call->ids.items[i], &job, error);
        if (r >= 0 && core_find_job(call->agent->core, job.id))
            call->waiting->remaining++;
        else if (r >= 0)
            tally(call, &job);
    }
    call->waiting->count = (int64_t)call->ids.count;
    return r;
}

static int tally_stored(StoredJob *job, void *call) {
    tally(call, job);
    return 0;
}

static int await_all(Call *call, Error *error) {
    Agent *agent = call->agent;
    Waiting *waiting = call->waiting;
    uid_t uid = call->client->identity.uid;
    WaitMark mark = store_wait_mark(agent->store, uid);
    waiting->span = (JobQuery){uid, mark.through, agent->committed_through};
    JobQuery failures = waiting->span, unfinished = waiting->span;
    failures.states = ENDED_BADLY;
    unfinished.states = STATES_UNFINISHED;

    int64_t remaining = store_count_jobs(agent->store, &unfinished);
    waiting->count = store_count_jobs(agent->store, &waiting->span);
    if (remaining < 0 || store_visit_jobs(agent->store, &failures, tally_stored, call) < 0)
        return error_set(error, EIO, "cannot read the store: %s", store_last_error(agent->store));
    waiting->remaining = (size_t)remaining;
    if (mark.pruned_failure > mark.through) {
        waiting->unsuccessful++;
        waiting->count++;
    }
    return 0;
}

int method_wait(Call *call, const json_t *request, Error *error) {
    Waiting *waiting = call->waiting = NEW(Waiting);
    waiting->failures = json_array();
    int r = json_get_boolean(request, "all", &waiting->all, error);
    if (r >= 0)
        r = waiting->all ? await_all(call, error) : await_ids(call, request, error);
    return r < 0 ? r : call_defer(call, QUEUE_JOB_ENDS);
}

static bool covers(const Call *call, const StoredJob *job) {
    const JobQuery *span = &call->waiting->span;
    return call->waiting->all ? job->uid == span->uid && job->id > span->after && job->id <= span->through
                              : call_has_id(call, job->id);
}

void waits_note_end(Agent *agent, const StoredJob *job) {
    list_foreach (Call, call, &agent->calls[QUEUE_JOB_ENDS], of_queue) {
        if (!covers(call, job))
            continue;
        call->waiting->remaining--;
        tally(call, job);
    }
}

void waits_answer(Agent *agent) {
    list_foreach (Call, call, &agent->calls[QUEUE_JOB_ENDS], of_queue) {
        const Waiting *waiting = call->waiting;
        if (waiting->remaining > 0)
            continue;
        json_t *reply = json_pack("{s:I, s:I, s:O}", "count", (json_int_t)waiting->count, "unsuccessful",
                                  (json_int_t)waiting->unsuccessful, "failures", waiting->failures);
        if (waiting->all)
            json_object_update_new(reply, json_pack("{s:I, s:I}", "after", (json_int_t)waiting->span.after,
                                                    "through", (json_int_t)waiting->span.through));
        call_reply(call, reply);
    }
}

static json_t *answer_nothing(Call *call) {
    return json_object();
}

int method_mark_waited(Call *call, const json_t *request, Error *error) {
    int64_t through = 0;
    int r = json_get_integer(request, "through", 0, (int64_t)call->agent->committed_through, &through, error);
    if (r < 0)
        return r;
    store_set_waited(call->agent->store, call->client->identity.uid, (JobId)through);
    return call_reply_when_stored(call, answer_nothing);
}
