#include "agent/jobs/wait.h"

#include "agent/accept/acceptance.h"
#include "agent/exec/caller.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/run.h"
#include "agent/exec/wait_ties.h"
#include "agent/jobs/record.h"
#include "agent/reports/reports.h"
#include "agent/rpc/methods.h"
#include "agent/services/services.h"
#include "agent/state/module.h"
#include "core/start_time.h"
#include "format/spec.h"
#include "store/arrays.h"
#include "store/job_states.h"
#include "store/services.h"

/* The time left is predicted job by job for a wait of at most this many. */
#define PREDICTED_MAX 1000
/* With so many in one run of ids, reading the run is quicker than a query for each. */
#define DENSE_IDS 32

typedef struct Waits {
    List calls;
} Waits;

/* The userdata of each of those. */
typedef struct Waiting {
    bool all, skip_missing; /* with either, the client has named no job itself */
    JobQuery span;          /* if all */
    JobIds left_out;        /* because they cannot end before the job that waits */
    WaitTies *ties;
    int64_t count, unsuccessful;
    json_t *failures;
    size_t remaining;
    bool any;      /* one end is enough */
    json_t *first; /* the outcome of that one */
    const WaitShare *share;
} Waiting;

static const WaitShare no_share = {.is_over = true};

static Waiting *waiting_of(const Call *call) {
    return call->userdata;
}

static void waiting_free(void *userdata) {
    Waiting *waiting = userdata;
    json_decref(waiting->failures);
    json_decref(waiting->first);
    job_ids_clear(&waiting->left_out);
    wait_ties_free(waiting->ties);
    free(waiting);
}

static void count_end(Call *call, const StoredJob *job) {
    Waiting *waiting = waiting_of(call);
    if (waiting->any && !waiting->first)
        waiting->first = job_outcome(call->agent, job);
    if (job->progress.state == JOB_DONE)
        return;
    waiting->unsuccessful++;
    if (json_array_size(waiting->failures) < WAIT_FAILURES_SHOWN)
        json_array_append_new(waiting->failures, job_outcome(call->agent, job));
}

/* Only the first failures are named, so most of a long list's ended jobs need not be loaded. */
static int count_ended(Call *call, size_t place, StateRun *run, Error *error) {
    Waiting *waiting = waiting_of(call);
    JobId id = call->ids.items[place];
    bool is_dense =
        place + DENSE_IDS < call->ids.count && call->ids.items[place + DENSE_IDS] < id + STATE_RUN_IDS;
    if (is_dense && (run->first == 0 || id >= run->first + STATE_RUN_IDS))
        store_read_states(call->agent->store, id, run);
    const struct RunJob *known = state_run_find(run, id);
    uid_t uid = known ? known->uid : 0;
    JobState state = known ? known->state : JOB_QUEUED;
    if ((!waiting->any || waiting->first) &&
        (known || store_get_job_state(call->agent->store, id, &uid, &state) >= 0) &&
        client_may_see_subject(call->client, uid, NULL) &&
        (state == JOB_DONE || json_array_size(waiting->failures) == WAIT_FAILURES_SHOWN)) {
        waiting->unsuccessful += state != JOB_DONE;
        return 0;
    }
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = call_find_job(call, id, &job, error);
    if (r >= 0)
        count_end(call, &job);
    return r;
}

static int count_forgotten_tasks(Call *call, Error *error) {
    for (size_t i = 0; i < call->arrays.count; i++) {
        StoredArray array = {};
        if (store_get_array(call->agent->store, call->arrays.items[i], &array) < 0)
            return store_read_error(call->agent->store, error);
        waiting_of(call)->count += array.dropped;
        waiting_of(call)->unsuccessful += array.dropped_failures;
    }
    return 0;
}

static int await_ids(Call *call, const json_t *request, Error *error) {
    Waiting *waiting = waiting_of(call);
    if (waiting->share != &no_share && json_array_size(json_object_get(request, "ids")) == 0)
        return 0;
    int r;
    if ((r = json_get_boolean(request, "skip_missing", &waiting->skip_missing, error)) < 0 ||
        (r = call_read_named_ids(call, request, BATCH_JOBS_MAX, error)) < 0 ||
        (r = call_expand_arrays(call, STATES_ALL, error)) < 0)
        return r;
    /* A missing job up to this one may have failed, which must not pass for success. */
    JobId doubtful = store_wait_mark(call->agent->store, client_scope(call->client)).pruned_failure;
    size_t kept = 0;
    StateRun run = {};
    for (size_t i = 0; i < call->ids.count; i++) {
        JobId id = call->ids.items[i];
        const Job *live = core_find_job(call->agent->core, id);
        bool unfinished = live && client_may_see_live_job(call->client, live);
        r = unfinished ? 0 : count_ended(call, i, &run, error);
        if (r == -ENOENT && waiting->skip_missing && id > doubtful)
            continue;
        if (r < 0)
            return r;
        waiting->remaining += unfinished;
        call->ids.items[kept++] = id;
    }
    call->ids.count = kept;
    waiting->count = (int64_t)kept;
    return count_forgotten_tasks(call, error);
}

static int name_failure(StoredJob *job, void *call) {
    if (!stored_job_is_service(job))
        count_end(call, job);
    return json_array_size(waiting_of(call)->failures) == WAIT_FAILURES_SHOWN;
}

/* Not those that have been removed. */
static int64_t count_services(const Agent *agent, const JobQuery *span) {
    int64_t count = 0;
    list_foreach (Service, service, services_all(agent), link) {
        count +=
            service->job->user->uid == span->uid && service->id > span->after && service->id <= span->through;
    }
    return count;
}

static int await_all(Call *call, Error *error) {
    Agent *agent = call->agent;
    Waiting *waiting = waiting_of(call);
    uid_t uid = call->client->identity.uid;
    WaitMark mark = store_wait_mark(agent->store, uid);
    waiting->span = (JobQuery){uid, mark.through, transaction_stored_through(agent)};
    JobQuery failures = waiting->span;
    failures.states = STATES_UNSUCCESSFUL;

    StateCounts counts = {};
    waiting->count = store_count_jobs(agent->store, &waiting->span);
    if (waiting->count < 0 || store_count_states(agent->store, &waiting->span, &counts) < 0 ||
        (counts.unsuccessful > 0 && store_visit_jobs(agent->store, &failures, name_failure, call) < 0))
        return store_read_error(agent->store, error);
    int64_t services = count_services(agent, &waiting->span);
    waiting->remaining = (size_t)(counts.unfinished - services);
    waiting->unsuccessful = counts.unsuccessful;
    waiting->count -= services + counts.removed_services;
    if (mark.pruned_failure > mark.through) {
        waiting->unsuccessful++;
        waiting->count++;
    }
    return 0;
}

static bool covers(const Call *call, uid_t uid, JobId id, bool is_service) {
    const Waiting *waiting = waiting_of(call);
    const JobQuery *span = &waiting->span;
    bool is_asked = waiting->all ? !is_service && uid == span->uid && id > span->after && id <= span->through
                                 : call_find_id(call, id) != NULL;
    return is_asked && !job_ids_find(&waiting->left_out, id);
}

static bool covers_job(const Call *call, const Job *job) {
    return covers(call, job->user->uid, job->id, job->terms.service);
}

static void leave_out_held_up(Call *call, Job *caller) {
    Waiting *waiting = waiting_of(call);
    CLEANUP(job_ids_clear) JobIds held_up = caller_held_up(call->agent->core, caller);
    for (size_t i = 0; i < held_up.count; i++)
        if (covers_job(call, core_find_job(call->agent->core, held_up.items[i])))
            job_ids_push(&waiting->left_out, held_up.items[i]);
    waiting->remaining -= waiting->left_out.count;
    waiting->count -= (int64_t)waiting->left_out.count;
}

typedef struct Unfinished {
    const Call *call;
    JobIds ids;
} Unfinished;

static void add_if_unfinished(void *item, void *userdata) {
    const Job *job = item;
    Unfinished *unfinished = userdata;
    if (job && !job_is_ended(job) && covers_job(unfinished->call, job))
        job_ids_push(&unfinished->ids, job->id);
}

static JobIds list_unfinished(const Call *call) {
    const Core *core = call->agent->core;
    Unfinished unfinished = {call};
    if (waiting_of(call)->all)
        index_visit(&core->jobs, add_if_unfinished, &unfinished);
    for (size_t i = 0; i < call->ids.count; i++)
        add_if_unfinished(core_find_job(core, call->ids.items[i]), &unfinished);
    return unfinished.ids;
}

/* Then it has had its ties since the job was submitted. */
static bool is_from_own_run(const Call *call) {
    const Job *job = call->ids.count == 1 ? core_find_job(call->agent->core, call->ids.items[0]) : NULL;
    return job && job->run && job->run->client == call->client;
}

static int tie(Call *call, bool needed, Error *error) {
    Waiting *waiting = waiting_of(call);
    Waiter waiter = {call->client->pid, is_from_own_run(call) ? NULL : call_find_caller(call), needed};
    if (!waiter.job && !waiter.is_person)
        return 0;
    if (waiter.job && (waiting->all || waiting->skip_missing))
        leave_out_held_up(call, waiter.job);
    CLEANUP(job_ids_clear) JobIds ids = list_unfinished(call);
    int r = waiter.job ? caller_check_wait(call->agent->core, waiter.job, &ids, error) : 0;
    if (r < 0 ||
        (r = call_charge(call, call->request.bytes + ids.count * waiter_tie_bytes(waiter), error)) < 0)
        return r;
    waiting->ties = wait_ties_new(call->agent, waiter, &ids);
    return 0;
}

int wait_with_share(Call *call, const json_t *request, const WaitShare *share, Error *error) {
    Waiting *waiting = call_set_userdata(call, NEW(Waiting), waiting_free);
    waiting->failures = json_array();
    waiting->share = share;
    bool needed = false;
    int r;
    if ((r = json_get_boolean(request, "all", &waiting->all, error)) < 0 ||
        (r = json_get_boolean(request, "needed", &needed, error)) < 0 ||
        (r = json_get_boolean(request, "any", &waiting->any, error)) < 0)
        return r;
    if (waiting->any && waiting->all)
        return error_set(error, EINVAL, "\"any\" takes \"ids\", and not \"all\"");
    /* Or its mark would pass over the jobs that are being accepted. */
    if (waiting->all && acceptance_first_reserved(call->agent, call->client->identity.uid) > 0)
        return acceptance_postpone(call);
    if ((r = waiting->all ? await_all(call, error) : await_ids(call, request, error)) < 0 ||
        (waiting->remaining > 0 && !waiting->first && (r = tie(call, needed, error)) < 0))
        return r;
    return call_poll(call, &call->agent->waits->calls);
}

static int method_wait(Call *call, const json_t *request, Error *error) {
    return wait_with_share(call, request, &no_share, error);
}

/* As if they had the slots to themselves. Null if one is paused, or is of an unknown kind. `ret_early_usec`
 * says how long the last of them has to wait for its start time. */
static json_t *predict_left(const Call *call, usec_t *ret_early_usec) {
    const Core *core = call->agent->core;
    const Waiting *waiting = waiting_of(call);
    size_t count = waiting->all ? waiting->span.through - waiting->span.after : call->ids.count, seen = 0;
    double longest = 0, work = 0;
    *ret_early_usec = 0;
    for (size_t i = 0; i < MIN(count, PREDICTED_MAX); i++) {
        JobId id = waiting->all ? waiting->span.through - i : call->ids.items[count - 1 - i];
        const Job *job = core_find_job(core, id);
        if (!job || !covers_job(call, job))
            continue;
        usec_t run_usec = job_is_started(job) ? job_attempt_usec(job, agent_now()) : 0;
        usec_t left_usec = predict_known_left_usec(job, run_usec);
        usec_t early_usec = job_early_usec(core, job, agent_now());
        *ret_early_usec = MAX(*ret_early_usec, early_usec);
        if (job->progress.paused || left_usec < 0)
            continue;
        double seconds = usec_to_seconds(left_usec);
        longest = MAX(longest, usec_to_seconds(early_usec) + seconds);
        work += seconds * job->terms.cpus;
        seen++;
    }
    return seen < waiting->remaining ? json_null() : json_real(MAX(longest, work / core->slots));
}

/* The sum of the started jobs' fractions, and the report of the only job that is left. */
static json_t *with_reports(const Call *wait, json_t *reply) {
    const JobReport *only = NULL;
    double begun = 0;
    list_foreach (Job, job, &wait->agent->core->started, started) {
        const JobReport *report = covers_job(wait, job) ? report_find(wait->agent, job) : NULL;
        if (!report)
            continue;
        begun += MAX(report->fraction, 0);
        only = waiting_of(wait)->remaining == 1 ? report : NULL;
    }
    json_object_set_new(reply, "partly_done", json_real(begun));
    json_object_set_new(reply, "progress", report_to_json(only));
    return reply;
}

static int method_wait_progress(Call *call, const json_t *request, Error *error) {
    list_foreach (Call, wait, &call->connection->calls, of_client) {
        if (wait->queue != &call->agent->waits->calls || waiting_of(wait)->first ||
            waiting_of(wait)->share->is_changing)
            continue;
        json_int_t running = 0;
        list_foreach (Job, job, &call->agent->core->started, started) {
            running += job->progress.state == JOB_RUNNING && covers_job(wait, job);
        }
        const Waiting *waiting = waiting_of(wait);
        const WaitShare *share = waiting->share;
        usec_t early_usec;
        json_auto_t *left = predict_left(wait, &early_usec);
        json_t *reply = json_pack(
            "{s:I, s:I, s:I, s:I, s:O, s:f}", "count", (json_int_t)waiting->count + share->count, "remaining",
            (json_int_t)waiting->remaining + share->remaining, "unsuccessful",
            (json_int_t)waiting->unsuccessful + share->unsuccessful, "running", running + share->running,
            "left_s", share->is_over && (running > 0 || early_usec > 0) ? left : json_null(), "last_start_s",
            usec_to_seconds(early_usec));
        json_put_bytes(reply, "problem", share->problem);
        return call_reply(call, with_reports(wait, reply));
    }
    return call_reply(call, json_object());
}

void waits_note_end(Agent *agent, const StoredJob *job, bool is_service) {
    list_foreach (Call, call, &agent->waits->calls, of_queue) {
        if (!covers(call, job->uid, job->id, is_service))
            continue;
        waiting_of(call)->remaining--;
        count_end(call, job);
    }
}

static usec_t waits_settle(Agent *agent, usec_t now) {
    list_foreach (Call, call, &agent->waits->calls, of_queue) {
        const Waiting *waiting = waiting_of(call);
        const WaitShare *share = waiting->share;
        json_t *first = waiting->first ?: share->first;
        if ((waiting->remaining > 0 || !share->is_over) && !first)
            continue;
        for (size_t i = 0;
             i < json_array_size(share->failures) && json_array_size(waiting->failures) < WAIT_FAILURES_SHOWN;
             i++)
            json_array_append(waiting->failures, json_array_get(share->failures, i));
        json_t *reply =
            json_pack("{s:I, s:I, s:O}", "count", (json_int_t)waiting->count + share->count, "unsuccessful",
                      (json_int_t)waiting->unsuccessful + share->unsuccessful, "failures", waiting->failures);
        if (waiting->all)
            json_object_update_new(reply, json_pack("{s:I, s:I}", "after", (json_int_t)waiting->span.after,
                                                    "through", (json_int_t)waiting->span.through));
        if (waiting->all && waiting->left_out.count > 0)
            json_object_set_new(reply, "first_left_out",
                                json_integer((json_int_t)waiting->left_out.items[0]));
        if (first)
            json_object_set(reply, "first", first);
        call_reply(call, reply);
    }
    return USEC_NEVER;
}

static int method_mark_waited(Call *call, const json_t *request, Error *error) {
    int64_t through = 0;
    int r = json_get_integer(request, "through", 0, (int64_t)transaction_stored_through(call->agent),
                             &through, error);
    if (r < 0)
        return r;
    store_set_waited(call->agent->store, call->client->identity.uid, (JobId)through);
    return call_reply_when_stored(call, call_answer_nothing);
}

static const Method methods[] = {
    {"Wait", method_wait, STRINGS("ids", "all", "any", "skip_missing", "needed"), .scope = SCOPE_READ},
    {"WaitProgress", method_wait_progress, STRINGS(NULL)},
    {"MarkWaited", method_mark_waited, STRINGS("through", "fleet_through"), .writes = true},
    {},
};

const Module waits_module = {
    .state = {offsetof(Agent, waits), sizeof(Waits)},
    .methods = methods,
    .settle = waits_settle,
};
