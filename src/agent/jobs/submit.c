#include "agent/jobs/submit.h"

#include <inttypes.h>

#include "agent/accept/acceptance.h"
#include "agent/accept/submitted_text.h"
#include "agent/arrays/tasks.h"
#include "agent/commands/cleanups.h"
#include "agent/context/watch.h"
#include "agent/exec/attach.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/job_row.h"
#include "agent/exec/run.h"
#include "agent/helpers/output_files.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/keys.h"
#include "agent/jobs/timing.h"
#include "agent/rpc/events.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/peer.h"
#include "agent/services/services.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "base/paths.h"
#include "format/batch_order.h"
#include "format/job_request.h"
#include "format/kind.h"
#include "format/origin.h"
#include "store/staging.h"
#include "store/wipe.h"

typedef struct Submission {
    Agent *agent;
    uid_t uid;
    Call *call;     /* NULL when the agent submits */
    int64_t origin; /* of a call, 0 until a job needs it */
    char *directory;
    const char *origin_text;
    bool attached;
    usec_t now, wall_now;
    bool has_input, needed; /* as the call's origin says */
    bool is_service;
    json_t *files; /* that a call's jobs write to; see output_files_claim() */
    Submitter submitter;
    Accepted accepted;
    BatchSteps *batch;
    BatchSize size;
    Tasks *tasks; /* NULL between arrays */
} Submission;

JobRequest job_request(const Core *core, JobId id, uid_t uid, const Spec *spec, const char *kind,
                       usec_t submitted_at) {
    JobRequest request = request_of_spec(id, uid, spec, kind, submitted_at);
    request.pool = core_find_pool(core, spec->pool);
    return request;
}

static int check_job(const Submission *submission, Spec *spec, Error *error) {
    const Agent *agent = submission->agent;
    uid_t uid = submission->uid;
    if (jobs_check_room(agent, uid, 1, error) < 0)
        return -EDQUOT;
    if (submission->attached && (spec->retries > 0 || spec->key || spec->preempt == PREEMPT_REQUEUE))
        return error_set(error, EINVAL, "a job of `nigh run` runs once: it takes no retries, key or requeue");
    if (submission->call && submitted_check_input(spec, submission->has_input, error) < 0)
        return -EINVAL;
    int r = cleanups_check_room(submission->agent, uid, spec, error);
    return r < 0 ? r : (submission->is_service ? admit_service : admit_spec)(agent, uid, spec, error);
}

/* Takes the line. */
static void store_job(Submission *submission, JobId id, JobProgress progress, char *line, const Spec *spec) {
    const Client *client = submission->call ? submission->call->client : NULL;
    Store *store = submission->agent->store;
    if (client && submission->origin == 0)
        submission->origin =
            store_add_origin(store, &client->identity, submission->directory, submission->origin_text);
    CLEANUP(stored_job_clear)
    StoredJob stored = {
        .id = id,
        .uid = submission->uid,
        .origin = submission->origin,
        .spec = line,
        .attached = submission->attached,
        .client = client && submission->attached ? process_identify(client->pid) : (ProcessId){},
        .submitted_at = submission->wall_now,
        .progress = progress,
        .pool = progress.pool > 0 ? string_copy(submission->agent->core->pools[progress.pool - 1].terms.name)
                                  : NULL,
    };
    submission->accepted.jobs++;
    submission->accepted.bytes += submission->accepted.last_bytes = strlen(line);
    store_add_job(store, &stored, spec->array_id > 0 ? NULL : spec->key);
}

static int claim_files(const Submission *submission, const Spec *spec, Error *error) {
    if (!submission->files || (!spec->output && !spec->error))
        return 0;
    CLEANUP(freep) char *directory = path_resolve(submission->directory, spec->chdir);
    return output_files_claim(submission->files, store_next_id(submission->agent->store), spec, directory,
                              error);
}

/* Of an acceptance's reserved ids. */
static int check_ids_left(const Agent *agent, size_t count, Error *error) {
    const Stage *stage = store_entered_stage(agent->store);
    if (stage && stage->next + count > stage->last + 1)
        return error_set(error, E2BIG, "one call takes at most %d jobs", BATCH_JOBS_MAX);
    return 0;
}

static int stage_job(Submission *submission, const JobRequest *request, const Spec *spec, Verdict verdict,
                     JobProgress *ret, Error *error) {
    Agent *agent = submission->agent;
    /* A job that was submitted meanwhile, as a key may find one, needs a lower id than those that follow it.
     */
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        for (size_t i = 0; i < spec->after[kind].ids.count; i++)
            if (spec->after[kind].ids.items[i] > request->id)
                return error_set(error, EAGAIN, "it comes after a later job");
    return arrivals_add(acceptance_arrivals(agent), request, spec, verdict, ret, error);
}

static int accept_spec(Submission *submission, Spec *spec, JobId *ret, Error *error) {
    Agent *agent = submission->agent;
    Verdict verdict = {};
    CLEANUP(freep) char *line = NULL;
    int r;
    if ((r = check_job(submission, spec, error)) < 0 || (r = timing_admit(spec, true, error)) < 0 ||
        (r = dependencies_check(&submission->submitter, spec, &verdict, error)) < 0 ||
        (r = admitted_line(spec, &line, error)) < 0 || (r = claim_files(submission, spec, error)) < 0 ||
        (r = check_ids_left(agent, 1, error)) < 0)
        return r;

    CLEANUP(freep) char *kind = kind_of(spec);
    JobRequest request =
        job_request(agent->core, store_take_id(agent->store), submission->uid, spec, kind, submission->now);
    request.is_awaited = submission->attached;
    if (acceptance_arrivals(agent)) {
        JobProgress progress = {};
        if ((r = stage_job(submission, &request, spec, verdict, &progress, error)) < 0)
            return r;
        store_job(submission, request.id, progress, TAKE(line), spec);
        *ret = request.id;
        return 0;
    }
    Job *job = core_submit(agent->core, &request, submission->now);
    spec_cache_add(agent, job->id, line, spec);
    store_job(submission, job->id, job->progress, TAKE(line), spec);
    array_follow(agent, job);
    core_set_paused(agent->core, job, spec->hold, submission->now);
    watch_open(agent, job, spec);
    service_follow(agent, job, spec);
    if (verdict.other > 0)
        core_cancel(agent->core, job, verdict.why, verdict.other, submission->now);
    job_add_dependencies(agent->core, job, spec, submission->now);
    *ret = job->id;
    return 0;
}

static int submit_with_origin(Submission *submission, Spec *spec, JobId *ret, Error *error) {
    submission->submitter = (Submitter){submission->agent, submission->uid};
    submission->now = agent_now();
    submission->wall_now = clock_usec(CLOCK_REALTIME);
    int r = agent_check_staying(submission->agent, error);
    return r < 0 ? r : accept_spec(submission, spec, ret, error);
}

int job_submit(Agent *agent, uid_t uid, int64_t origin, Spec *spec, JobId *ret, Error *error) {
    return submit_with_origin(&(Submission){agent, uid, .origin = origin}, spec, ret, error);
}

int service_submit(Agent *agent, uid_t uid, int64_t origin, Spec *spec, JobId *ret, Error *error) {
    return submit_with_origin(&(Submission){agent, uid, .origin = origin, .is_service = true}, spec, ret,
                              error);
}

static int check_array_room(const Submission *submission, const IndexSet *indices, Error *error) {
    const User *user = core_find_user(submission->agent->core, submission->uid);
    int64_t jobs_max = agent_limits(submission->agent, submission->uid)->jobs_max;
    if (submission->attached)
        return error_set(error, EINVAL, "`nigh run` runs one job; give an array to `nigh submit`");
    if ((int64_t)((user ? user_unfinished(user) : 0) + indices->count) > jobs_max)
        return error_set(error, EDQUOT,
                         "array: it has %zu tasks, and you may have %" PRId64 " unfinished jobs",
                         indices->count, jobs_max);
    return 0;
}

/* Its tasks are the next steps. */
static int begin_array(Submission *submission, const Spec *spec, JobId *ret, Error *error) {
    Agent *agent = submission->agent;
    int r = tasks_new(&submission->submitter, spec, &submission->tasks, error);
    Tasks *tasks = submission->tasks;
    if (r < 0 || (r = check_array_room(submission, &tasks->indices, error)) < 0 ||
        (r = check_ids_left(agent, 1 + tasks->indices.count, error)) < 0)
        return r;
    *ret = array_begin(agent, submission->uid, &tasks->indices, tasks->cap, spec->key);
    tasks->spec.array_id = (int64_t)*ret;
    return 0;
}

static int accept_task(Submission *submission, Error *error) {
    Tasks *tasks = submission->tasks;
    CLEANUP(spec_clear) Spec task = SPEC_INIT;
    int r;
    if ((r = tasks_take(tasks, submission->agent, &task, error)) < 0 ||
        (r = accept_spec(submission, &task, &(JobId){0}, error)) < 0 ||
        (r = tasks_check_size(tasks, &submission->accepted, error)) < 0)
        return r;
    if (tasks_left(tasks) == 0)
        submission->tasks = tasks_free(tasks);
    return 1;
}

static int accept_line(Spec *spec, void *userdata, JobId *ret, Error *error) {
    Submission *submission = userdata;
    Agent *agent = submission->agent;
    if (submitted_check_keys(spec, error) < 0)
        return -EINVAL;
    JobId holder =
        spec->key && !submission->attached ? store_find_key(agent->store, submission->uid, spec->key) : 0;
    if (store_is_staged(agent->store, holder))
        return error_set(error, EAGAIN, "key: a batch that is being accepted has it");
    *ret = key_holder(agent, holder);
    if (*ret > 0)
        return 0;
    if (spec->array)
        return begin_array(submission, spec, ret, error);
    int r = accept_spec(submission, spec, ret, error);
    if (r < 0 || !submission->attached)
        return r;
    return run_attach(run_obtain(agent, core_find_job(agent->core, *ret)), submission->call,
                      submission->needed, error);
}

static int count_line(Call *call, size_t *ret_ids, uid_t *ret_owner, Error *error) {
    Submission *submission = call->userdata;
    bool has_more = batch_measure(submission->batch, &submission->size);
    *ret_ids = submission->size.ids;
    *ret_owner = submission->uid;
    return has_more;
}

static int accept_next(Call *call, Error *error) {
    Submission *submission = call->userdata;
    if (submission->tasks)
        return batch_blame(submission->batch, accept_task(submission, error), error);
    int r = batch_step(submission->batch, &call->ids, error);
    return r == 0 && submission->attached && call->ids.count == 0
               ? error_set(error, EINVAL, "no job was given")
               : r;
}

static bool is_small(Submission *submission) {
    const BatchSize *size = &submission->size;
    while (size->ids <= SMALL_CALL_IDS && size->bytes <= SMALL_CALL_BYTES)
        if (!batch_measure(submission->batch, &submission->size))
            return true;
    /* One job cannot be sliced. */
    return submission->attached;
}

int jobs_accept_at_once(Call *call, int (*step)(Call *call, Error *error), Error *error) {
    Agent *agent = call->agent;
    JobId before = store_next_id(agent->store) - 1;
    store_mark(agent->store);
    int r;
    while ((r = step(call, error)) > 0)
        continue;
    store_unmark(agent->store, r >= 0);
    JobId end = store_next_id(agent->store);
    if (r < 0) {
        /* Its rows may have spilled into the store's log. */
        store_need_wipe(agent->store, end - 1 > before ? WIPE_NOW : WIPE_NONE);
        jobs_withdraw(agent, before, end);
        return r == -EAGAIN ? acceptance_postpone(call) : r;
    }
    batch_place(agent, before, end, agent_now());
    return call_reply_when_stored(call, call_answer_ids);
}

static void submission_free(void *userdata) {
    Submission *submission = userdata;
    batch_steps_free(submission->batch);
    tasks_free(submission->tasks);
    json_decref(submission->files);
    free(submission->directory);
    free(submission);
}

static int submit(Call *call, bool attached, Error *error) {
    Agent *agent = call->agent;
    if (agent_check_staying(agent, error) < 0)
        return -ESHUTDOWN;
    CLEANUP(origin_clear) Origin origin = {};
    int r = submitted_read_origin(call, &origin, error);
    if (r < 0)
        return r;

    uid_t uid = call->client->identity.uid;
    Submission *submission = call_set_userdata(call, NEW(Submission), submission_free);
    *submission = (Submission){
        .agent = agent,
        .uid = uid,
        .call = call,
        .directory = TAKE(origin.directory),
        .origin_text = call->arguments->origin,
        .attached = attached,
        .now = agent_now(),
        .wall_now = clock_usec(CLOCK_REALTIME),
        .has_input = origin.input.bytes || origin.input.path,
        .needed = origin.needed,
        .files = must(json_object()),
        .submitter = {agent, uid, call},
    };
    BatchReader reader = {attached ? 1 : BATCH_JOBS_MAX, DEPENDENCIES_MAX, submitted_check_text, accept_line,
                          submission};
    if ((r = batch_steps_new(&reader, call->arguments->lines, &submission->batch, error)) < 0)
        return r;
    static const AcceptanceSteps steps = {count_line, accept_next, batch_place};
    return is_small(submission) ? jobs_accept_at_once(call, accept_next, error)
                                : acceptance_begin(call, &steps);
}

static int method_submit(Call *call, const json_t *request, Error *error) {
    return submit(call, false, error);
}

static int method_run(Call *call, const json_t *request, Error *error) {
    /* Each keeps three descriptors in the agent until it starts. */
    uid_t uid = call->client->identity.uid;
    int64_t count = 0, count_max = agent_limits(call->agent, uid)->connections_max;
    list_foreach (Run, run, runs_all(call->agent), of_agent) {
        count += run->attached && run->job->user->uid == uid && !job_is_ended(run->job);
    }
    if (count >= count_max)
        return error_set(error, EDQUOT,
                         "you may have %" PRId64 " unfinished jobs of `nigh run` (connections-max)",
                         count_max);
    return submit(call, true, error);
}

static void submit_write(Agent *agent, usec_t now) {
    events_note_submissions(agent);
}

static void submit_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (!commit->succeeded)
        jobs_withdraw(agent, transaction_stored_through(agent), store_next_id(agent->store));
}

static const Method methods[] = {
    {"Submit", method_submit, NULL, .writes = true},
    {"Run", method_run, NULL, .takes_stdio = true, .writes = true},
    {},
};

const Module submit_module = {
    .methods = methods,
    .write = submit_write,
    .committed = submit_committed,
};
