#include "agent/results/results.h"

#include "agent/results/result_claim.h"
#include "agent/rpc/methods.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "agent/state/outbox.h"
#include "agent/state/shortage.h"
#include "base/log.h"
#include "host/joblog.h"
#include "host/result_file.h"
#include "store/results.h"

#define AT_ONCE_PER_USER 8
/* A copy that takes longer may be on a file system that hangs, so it gives its place to the next. */
#define PLACE_USEC USEC_PER_SEC
#define WITH_SLOW_PER_USER 64

typedef struct Results {
    List items;
    bool warned; /* that there is no outbox */
} Results;

typedef enum Phase {
    PHASE_WAITING,
    PHASE_COPYING,
    PHASE_COPIED,
    PHASE_WRITTEN, /* in the open transaction */
} Phase;

typedef struct Result {
    Agent *agent;
    uid_t uid;
    Phase phase;
    AttemptEnd end;
    EndHandler *on_end; /* gets the end back */
    bool is_late;       /* its job had ended before */
    List calls;         /* that wait for a late one */
    bool has_own_file, is_slow;
    ResultClaim claim;
    ResultCopy *copy;
    CopyOutcome outcome;
    Error refusal;
    unsigned shortages;
    sd_event_source *timer;
    Link link;
} Result;

static void result_free(Result *result) {
    list_remove(&result->agent->results->items, &result->link);
    result_copy_abandon(result->copy);
    result_claim_clear(&result->claim);
    free(result->outcome.same);
    sd_event_source_disable_unref(result->timer);
    free(result);
}

static void results_free(Agent *agent) {
    list_foreach (Result, result, &agent->results->items, link) {
        result_free(result);
    }
}

static Result *result_find(const Agent *agent, AttemptId id) {
    list_foreach (Result, result, &agent->results->items, link) {
        if (attempt_id_compare(&result->end.id, &id) == 0)
            return result;
    }
    return NULL;
}

static bool has_succeeded(const Result *result) {
    return attempt_succeeded(&result->end);
}

/* Files get the time of the last tick. Once that has reached the noted start, whatever the job writes has a
 * later ctime than whatever was written before. */
static bool await_tick(Store *store, AttemptId id) {
    CLEANUP(stored_result_clear) StoredResult noted = {};
    if (store_get_result(store, id.job, &noted) >= 0 && noted.attempt == id.number && noted.began_at > 0 &&
        noted.began_at <= clock_usec(CLOCK_REALTIME))
        return clock_usec(CLOCK_REALTIME_COARSE) < noted.began_at;
    store_begin_result(store, id.job, id.number, clock_usec(CLOCK_REALTIME));
    return true;
}

usec_t results_begin_attempt(Agent *agent, AttemptId id, Launch *launch, usec_t now) {
    if (launch->spec.result && await_tick(agent->store, id))
        return transaction_retry_at(agent) ?: now + USEC_PER_MSEC;
    CLEANUP(freep) char *path = outbox_path(agent, launch->identity.uid, id.job);
    strv_push_owned(&launch->spec.env, string_format(OUTBOX_VARIABLE "=%s", path));
    int r = outbox_prepare(agent, launch->identity.uid, id.job);
    if (r < 0 && !agent->results->warned)
        log_write(LOG_WARNING, id.job, r, "cannot make the folder of " OUTBOX_VARIABLE ", %s", path);
    agent->results->warned |= r < 0;
    return 0;
}

static void set_copied(Result *result, const CopyOutcome *outcome) {
    result->phase = PHASE_COPIED;
    result->outcome = *outcome;
    result->timer = sd_event_source_disable_unref(result->timer);
    if (result->on_end)
        result->on_end(result->agent, &result->end);
}

static void start_copy(Result *result);

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Result *result = userdata;
    result->timer = sd_event_source_disable_unref(result->timer);
    start_copy(result);
    return 0;
}

static bool start_after(Result *result, usec_t delay_usec) {
    result->phase = PHASE_COPYING;
    return sd_event_add_time_relative(result->agent->event, &result->timer, CLOCK_MONOTONIC,
                                      (uint64_t)delay_usec, 1, on_timer, result) >= 0;
}

/* From the loop, so that an end is never reported from within the call that held it back. */
static void start_waiting(Agent *agent, uid_t uid) {
    size_t count = 0, with_slow = 0;
    list_foreach (Result, result, &agent->results->items, link) {
        if (result->uid != uid || result->phase > PHASE_COPYING)
            continue;
        count += !result->is_slow;
        if (count > AT_ONCE_PER_USER || ++with_slow > WITH_SLOW_PER_USER)
            return;
        if (result->phase == PHASE_WAITING && !start_after(result, 0))
            result->phase = PHASE_WAITING;
    }
}

static void on_copied(void *userdata, const CopyOutcome *outcome) {
    Result *result = userdata;
    result->copy = NULL;
    result->timer = sd_event_source_disable_unref(result->timer);
    if (!outcome->has_report && is_shortage(-outcome->r) && !result->is_late &&
        result->agent->leaving == LEAVING_NO && result->shortages++ < SHORTAGES_MAX &&
        start_after(result, SHORTAGE_RETRY_USEC)) {
        free(outcome->same);
        return;
    }
    set_copied(result, outcome);
    start_waiting(result->agent, result->uid);
}

static int on_slow(sd_event_source *source, uint64_t now, void *userdata) {
    Result *result = userdata;
    result->is_slow = true;
    start_waiting(result->agent, result->uid);
    return 0;
}

static void start_copy(Result *result) {
    Agent *agent = result->agent;
    JobId id = result->end.id.job;
    CLEANUP(freep) char *own_path = result->has_own_file ? outbox_path(agent, result->uid, id) : NULL;
    result_file_remove(agent->logs_fd, id);
    int64_t room = agent_limits(agent, result->uid)->history_logs_bytes - joblog_size(agent->logs_fd, id);
    ResultClaim *claim = &result->claim;
    int r = result_copy_start(agent,
                              &(CopyRequest){id, &claim->identity, own_path, claim->path, &claim->rival_paths,
                                             has_succeeded(result) ? MAX(room, 0) : 0, on_copied, result},
                              &result->copy);
    if (r >= 0) {
        sd_event_add_time_relative(agent->event, &result->timer, CLOCK_MONOTONIC, PLACE_USEC, 0, on_slow,
                                   result);
        return;
    }
    CopyOutcome failure = {r};
    error_format(&failure.error, "cannot copy it: %s", start_failure_text(-r));
    on_copied(result, &failure);
}

static Result *result_new(Agent *agent, uid_t uid, const AttemptEnd *end) {
    Result *result = NEW(Result);
    *result = (Result){agent, uid, .end = *end};
    list_append(&agent->results->items, &result->link);
    return result;
}

/* The clocks are read in this order so that a delay between them errs on the late side. */
static usec_t wall_time_of(usec_t monotonic) {
    usec_t now = agent_now();
    return monotonic - now + clock_usec(CLOCK_REALTIME) + 1;
}

/* The keeper has gone with the helper, but the job's true end is known. */
static void give_up(Result *result) {
    result_copy_abandon(TAKE(result->copy));
    set_copied(result, &(CopyOutcome){-EIO, {"the keeper went down while it was being copied"}});
}

bool results_hold_end(Agent *agent, uid_t uid, const AttemptEnd *end, EndHandler *on_end) {
    Result *result = result_find(agent, end->id);
    if (result && end == &result->end)
        return false;
    if (result && result->phase < PHASE_COPIED && end->ending == ENDING_LOST)
        give_up(result);
    if (result)
        return true;
    if (end->ending != ENDING_EXITED && end->ending != ENDING_SIGNALED && end->ending != ENDING_LOST)
        return false;

    bool has_own_file = outbox_is_used(agent, uid, end->id.job);
    if (!has_own_file && !store_job_names_result(agent->store, end->id.job))
        return false;

    result = result_new(agent, uid, end);
    result->has_own_file = has_own_file;
    result->on_end = on_end;
    bool is_loaded = end->ending != ENDING_LOST &&
                     result_claim_load(agent, end->id, wall_time_of(end->ended_at), &result->claim) >= 0;
    /* One that failed has no result, but may have written over another's. */
    if (!is_loaded || (!has_succeeded(result) && result->claim.rival_paths.count == 0)) {
        result->phase = PHASE_COPIED;
        result->outcome = (CopyOutcome){-EIO, {"cannot read the job from the store"}};
        return false;
    }
    start_waiting(agent, uid);
    return true;
}

int results_keep_late(Call *call, const StoredJob *job, Error *error) {
    Agent *agent = call->agent;
    AttemptId id = {job->id, job->progress.attempt};
    Result *result = result_find(agent, id);
    if (!result) {
        result = result_new(agent, job->uid, &(AttemptEnd){id, ENDING_EXITED});
        result->is_late = true;
        if (result_claim_load(agent, id, job->ended_at, &result->claim) < 0) {
            result_free(result);
            return store_read_error(agent->store, error);
        }
        /* Now rather than afterwards, when this old job's copy could be the first to go. */
        history_prune(agent, job->uid);
        start_waiting(agent, job->uid);
    }
    return call_postpone(call, &result->calls);
}

static bool is_stranded(const Result *result) {
    return result->has_own_file && has_succeeded(result) && result->refusal.message[0];
}

static void write_late(Agent *agent, const Result *result) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (store_get_job(agent->store, result->end.id.job, &job) < 0) {
        result_file_remove(agent->logs_fd, result->end.id.job);
        return;
    }
    store_end_result(agent->store, job.id, result->outcome.report.size, NULL, false);
    store_resize_log(agent->store, &job, joblog_size(agent->logs_fd, job.id));
}

static void write_result(Agent *agent, Result *result) {
    JobId id = result->end.id.job;
    Error *refusal = &result->refusal;
    store_begin(agent->store); /* so that a failed read fails the commit */
    if (!result->is_late)
        result_claim_share(agent, &result->claim, &result->outcome);
    if (!refusal->message[0] && result_claim_judge(agent, &result->claim, &result->outcome, refusal) < 0 &&
        result->has_own_file) {
        CLEANUP(freep) char *own_path = outbox_path(agent, result->uid, id);
        error_prefix(refusal, 0, "left at %.256s", own_path);
    }
    bool is_kept = has_succeeded(result) && !refusal->message[0];
    if (!is_kept)
        result_file_remove(agent->logs_fd, id);
    /* A refusal that may pass is not stored, and the first request for the result tries again. */
    int r = result->outcome.r;
    bool may_pass = !result->has_own_file && r < 0 && r != -ENOENT && r != -ESTALE;
    if (result->is_late && is_kept)
        write_late(agent, result);
    else if (!result->is_late && !may_pass && has_succeeded(result))
        store_end_result(agent->store, id, is_kept ? result->outcome.report.size : RESULT_NOT_KEPT,
                         is_kept ? NULL : refusal->message, is_stranded(result));
    result->phase = PHASE_WRITTEN;
}

static void results_write(Agent *agent, usec_t now) {
    list_foreach (Result, result, &agent->results->items, link) {
        if (result->phase == PHASE_COPIED)
            write_result(agent, result);
    }
}

static void finish(Agent *agent, Result *result) {
    if (result->has_own_file && !is_stranded(result))
        outbox_remove(agent, result->uid, result->end.id.job);
    Error *error = &result->refusal;
    if (error->message[0])
        calls_fail(&result->calls,
                   error_prefix(error, -ENOENT, "job %" PRIu64 " has no result", result->end.id.job), error);
    else
        calls_resume(&result->calls);
    result_free(result);
}

static void results_committed(Agent *agent, const Commit *commit, usec_t now) {
    list_foreach (Result, result, &agent->results->items, link) {
        if (result->phase != PHASE_WRITTEN)
            continue;
        if (commit->succeeded) {
            finish(agent, result);
            continue;
        }
        result->phase = PHASE_COPIED;
        if (commit->failure)
            calls_fail(&result->calls, -EIO, commit->failure);
    }
}

void results_put_outcome(Agent *agent, const StoredJob *job, json_t *record) {
    CLEANUP(stored_result_clear) StoredResult result = {.bytes = RESULT_NOT_KEPT};
    if (job->progress.state == JOB_DONE)
        store_get_result(agent->store, job->id, &result);
    bool is_kept = result.bytes != RESULT_NOT_KEPT && job->log_bytes != LOG_REMOVED;
    json_object_set_new(record, "result_bytes", is_kept ? json_integer(result.bytes) : json_null());
    json_put_bytes(record, "result_error",
                   is_kept || result.bytes == RESULT_NOT_KEPT ? result.refusal : RESULT_EVICTED);
}

const Module results_module = {
    .state = {offsetof(Agent, results), sizeof(Results)},
    .free = results_free,
    .write = results_write,
    .committed = results_committed,
};
