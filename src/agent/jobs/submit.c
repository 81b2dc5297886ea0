#include "agent/jobs/submit.h"

#include <inttypes.h>

#include "agent/arrays/dependencies.h"
#include "agent/commands/cleanups.h"
#include "agent/context/watch.h"
#include "agent/exec/attach.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/job_row.h"
#include "agent/exec/run.h"
#include "agent/helpers/launch.h"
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
#include "format/kind.h"
#include "format/origin.h"
#include "format/resource.h"
#include "store/wipe.h"

#define ORIGIN_BYTES_MAX ((size_t)16 << 20)
#define ENCODED_SIZE(bytes) (((bytes) + 2) / 3 * 4)

typedef struct Submission {
    Agent *agent;
    uid_t uid;
    Call *call;     /* NULL when the agent submits */
    int64_t origin; /* of a call, 0 until a job needs it */
    const char *directory;
    bool attached;
    usec_t now, wall_now;
    bool has_input, needed; /* as the call's origin says */
    bool is_service;
    json_t *files; /* that a call's jobs write to; see output_files_claim() */
    Submitter submitter;
    size_t jobs, bytes, last_bytes; /* that have been accepted */
} Submission;

JobRequest job_request(const Core *core, JobId id, uid_t uid, const Spec *spec, const char *kind,
                       usec_t submitted_at) {
    JobRequest request = {
        .id = id,
        .uid = uid,
        .kind = kind,
        .pool = core_find_pool(core, spec->pool),
        .terms.pinned = spec->pool,
        .subject = spec->subject,
        .account = spec->account,
        .array = (JobId)spec->array_id,
        .resources = resource_wants_read(&spec->resources),
        .own_window = spec->when.count > 0,
        .terms.estimate_usec = spec->estimate_usec,
        .terms.expect_usec = spec->expect_usec,
        .terms.class = spec->class,
        .terms.memory_bytes = spec->memory_bytes,
        .terms.bandwidth = spec->bandwidth,
        .terms.sla = (uint8_t)spec->sla,
        .terms.submitted_at = submitted_at,
        .terms.timeout_usec = spec->timeout_usec,
        .terms.priority = (int16_t)spec->priority,
        .terms.cpus = (uint16_t)spec->cpus,
        .terms.retries = (uint16_t)spec->retries,
        .terms.preempt = spec->preempt,
        .terms.must_finish = spec->must_finish,
        .terms.cleans_up = spec->cleanup,
        .terms.service = spec->service,
    };
    timing_put_terms(spec, &request.terms);
    return request;
}

void jobs_withdraw(Agent *agent, JobId after) {
    for (JobId id = store_next_id(agent->store) - 1; id > after; id--) {
        Job *job = core_find_job(agent->core, id);
        if (!job)
            continue;
        service_free(service_of_job(agent, job));
        run_free(job->run);
        job_forget(agent, job);
    }
}

static int check_job(const Submission *submission, Spec *spec, Error *error) {
    const Agent *agent = submission->agent;
    uid_t uid = submission->uid;
    const User *user = core_find_user(agent->core, uid);
    int64_t jobs_max = agent_limits(agent, uid)->jobs_max;
    if ((int64_t)(user ? user_unfinished(user) : 0) >= jobs_max)
        return error_set(error, EDQUOT,
                         "you may have %" PRId64 " unfinished jobs; wait for some, or cancel them", jobs_max);
    if (submission->attached && (spec->retries > 0 || spec->key || spec->preempt == PREEMPT_REQUEUE))
        return error_set(error, EINVAL, "a job of `nigh run` runs once: it takes no retries, key or requeue");
    if (submission->call && spec->input && streq(spec->input, SPEC_OWN_INPUT) && !submission->has_input)
        return error_set(error, EINVAL,
                         "stdin: no input came with the job; name a file, or give submit --stdin -");
    int r = cleanups_check_room(submission->agent, uid, spec, error);
    return r < 0 ? r : (submission->is_service ? admit_service : admit_spec)(agent, uid, spec, error);
}

/* Takes the line. */
static void store_job(Submission *submission, const Job *job, char *line, const char *key) {
    const Client *client = submission->call ? submission->call->client : NULL;
    Store *store = submission->agent->store;
    if (client && submission->origin == 0)
        submission->origin = store_add_origin(store, &client->identity, submission->directory,
                                              submission->call->arguments->origin);
    CLEANUP(stored_job_clear)
    StoredJob stored = {
        .id = job->id,
        .uid = job->user->uid,
        .origin = submission->origin,
        .spec = line,
        .attached = submission->attached,
        .client = client && submission->attached ? process_identify(client->pid) : (ProcessId){},
        .submitted_at = submission->wall_now,
        .progress = job->progress,
        .pool = job_pool_name(submission->agent, job),
    };
    store_add_job(store, &stored, key);
}

static int claim_files(const Submission *submission, const Spec *spec, Error *error) {
    if (!submission->files || (!spec->output && !spec->error))
        return 0;
    CLEANUP(freep) char *directory = path_resolve(submission->directory, spec->chdir);
    return output_files_claim(submission->files, store_next_id(submission->agent->store), spec, directory,
                              error);
}

static int accept_spec(Submission *submission, Spec *spec, Job **ret, Error *error) {
    Agent *agent = submission->agent;
    Verdict verdict = {};
    CLEANUP(freep) char *line = NULL;
    int r;
    if ((r = check_job(submission, spec, error)) < 0 || (r = timing_admit(spec, true, error)) < 0 ||
        (r = dependencies_check(&submission->submitter, spec, &verdict, error)) < 0 ||
        (r = admitted_line(spec, &line, error)) < 0 || (r = claim_files(submission, spec, error)) < 0)
        return r;

    CLEANUP(freep) char *kind = kind_of(spec);
    JobRequest request =
        job_request(agent->core, store_take_id(agent->store), submission->uid, spec, kind, submission->now);
    request.is_awaited = submission->attached;
    Job *job = core_submit(agent->core, &request, submission->now);
    spec_cache_add(agent, job->id, line, spec);
    submission->jobs++;
    submission->bytes += submission->last_bytes = strlen(line);
    store_job(submission, job, TAKE(line), job->array ? NULL : spec->key);
    array_follow(agent, job);
    core_set_paused(agent->core, job, spec->hold, submission->now);
    watch_open(agent, job, spec);
    service_follow(agent, job, spec);
    if (verdict.other > 0)
        core_cancel(agent->core, job, verdict.why, verdict.other, submission->now);
    job_add_dependencies(agent->core, job, spec, submission->now);
    *ret = job;
    return 0;
}

static int check_staying(const Agent *agent, Error *error) {
    if (agent->leaving != LEAVING_NO)
        return error_set(error, ESHUTDOWN, "the agent is shutting down; submit the job when it is back");
    return 0;
}

static int submit_with_origin(Submission *submission, Spec *spec, JobId *ret, Error *error) {
    submission->submitter = (Submitter){submission->agent, submission->uid};
    submission->now = agent_now();
    submission->wall_now = clock_usec(CLOCK_REALTIME);
    Job *job = NULL;
    int r;
    if ((r = check_staying(submission->agent, error)) < 0 ||
        (r = accept_spec(submission, spec, &job, error)) < 0)
        return r;
    *ret = job->id;
    return 0;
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
    if (indices->count == 0)
        return error_set(error, EINVAL, "array: give indices before the cap, such as 1-100%%4");
    if (submission->attached)
        return error_set(error, EINVAL, "`nigh run` runs one job; give an array to `nigh submit`");
    if ((int64_t)((user ? user_unfinished(user) : 0) + indices->count) > jobs_max)
        return error_set(error, EDQUOT,
                         "array: it has %zu tasks, and you may have %" PRId64 " unfinished jobs",
                         indices->count, jobs_max);
    return 0;
}

static int accept_array(Submission *submission, Spec *spec, JobId *ret, Error *error) {
    Agent *agent = submission->agent;
    CLEANUP(freep) char *text = TAKE(spec->array);
    CLEANUP(index_set_clear) IndexSet indices = {};
    CLEANUP(counterparts_clear) Counterparts counterparts = {};
    int64_t cap = 0;
    int r;
    if ((r = array_parse(text, &indices, &cap, error)) < 0 ||
        (r = check_array_room(submission, &indices, error)) < 0 ||
        (r = dependencies_resolve(&submission->submitter, spec, error)) < 0 ||
        (r = counterparts_load(&submission->submitter, &spec->after_each, &counterparts, error)) < 0)
        return r;
    *ret = array_begin(agent, submission->uid, &indices, cap, spec->key);
    spec->array_id = (int64_t)*ret;
    for (size_t i = 0; r >= 0 && i < indices.count; i++) {
        CLEANUP(spec_clear) Spec task = spec_copy(spec);
        task.array_index = index_set_at(&indices, i);
        JobIds *after = &task.after[DEPENDENCY_SUCCESS].ids;
        if ((r = counterparts_find(agent, &counterparts, task.array_index, after, error)) < 0 ||
            (r = accept_spec(submission, &task, &(Job *){0}, error)) < 0)
            return r;
        size_t left = indices.count - 1 - i;
        if (submission->jobs + left > BATCH_JOBS_MAX ||
            submission->bytes + left * submission->last_bytes > BATCH_BYTES_MAX)
            r = error_set(error, E2BIG,
                          "array: one call takes %d jobs and %zu MiB, and each task has the command and its "
                          "options; split the array, or put the command in a script",
                          BATCH_JOBS_MAX, BATCH_BYTES_MAX >> 20);
    }
    return r;
}

static int accept_line(Spec *spec, void *userdata, JobId *ret, Error *error) {
    Submission *submission = userdata;
    Agent *agent = submission->agent;
    if (spec->array_id > 0 || spec->array_index > 0)
        return error_set(error, EINVAL, "array-id and array-index are set by nigh itself; give \"array\"");
    *ret = spec->key && !submission->attached
               ? key_holder(agent, store_find_key(agent->store, submission->uid, spec->key))
               : 0;
    if (*ret > 0)
        return 0;
    if (spec->array)
        return accept_array(submission, spec, ret, error);
    Job *job = NULL;
    int r = accept_spec(submission, spec, &job, error);
    if (r < 0)
        return r;
    *ret = job->id;
    return submission->attached
               ? run_attach(run_obtain(agent, job), submission->call, submission->needed, error)
               : 0;
}

static int check_line(const char *text, size_t size, Error *error) {
    return request_check_values(text, size, REQUEST_VALUES_MAX, error);
}

static int accept_lines(Submission *submission, Error *error) {
    Call *call = submission->call;
    BatchReader reader = {submission->attached ? 1 : BATCH_JOBS_MAX, DEPENDENCIES_MAX, check_line,
                          accept_line, submission};
    int r = batch_read(&reader, call->arguments->lines, &call->ids, error);
    return r >= 0 && submission->attached && call->ids.count == 0
               ? error_set(error, EINVAL, "no job was given")
               : r;
}

static int refuse_size(Error *error) {
    return error_set(error, E2BIG, "one call takes %zu MiB of jobs and %zu MiB of environment",
                     BATCH_BYTES_MAX >> 20, ORIGIN_BYTES_MAX >> 20);
}

static int submit(Call *call, bool attached, Error *error) {
    Agent *agent = call->agent;
    if (check_staying(agent, error) < 0)
        return -ESHUTDOWN;
    if (strlen(call->arguments->lines) > BATCH_BYTES_MAX ||
        strlen(call->arguments->origin) > ORIGIN_BYTES_MAX + ENCODED_SIZE(INPUT_BYTES_MAX))
        return refuse_size(error);
    CLEANUP(origin_clear) Origin origin = {};
    int r = request_check_values(call->arguments->origin, strlen(call->arguments->origin), REQUEST_VALUES_MAX,
                                 error);
    if (r < 0 || (r = launch_parse_origin(agent, call->arguments->origin, &origin, error)) < 0)
        return error_prefix(error, r, "origin");
    if (strlen(call->arguments->origin) > ORIGIN_BYTES_MAX + ENCODED_SIZE(origin.input.size))
        return refuse_size(error);

    Submission submission = {agent,
                             call->client->identity.uid,
                             call,
                             0,
                             origin.directory,
                             attached,
                             agent_now(),
                             clock_usec(CLOCK_REALTIME),
                             origin.input.bytes || origin.input.path,
                             origin.needed};
    json_auto_t *files = submission.files = must(json_object());
    submission.submitter = (Submitter){agent, submission.uid, call};
    JobId before = store_next_id(agent->store) - 1;
    store_mark(agent->store);
    r = accept_lines(&submission, error);
    store_unmark(agent->store, r >= 0);
    if (r < 0) {
        /* A large batch has spilled into the store's log. */
        store_need_wipe(agent->store, store_next_id(agent->store) - 1 > before ? WIPE_NOW : WIPE_NONE);
        jobs_withdraw(agent, before);
        return r;
    }
    batch_place(agent, before, submission.now);
    return call_reply_when_stored(call, call_answer_ids);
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
        jobs_withdraw(agent, transaction_stored_through(agent));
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
