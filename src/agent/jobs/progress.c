#include "agent/jobs/progress.h"

#include <malloc.h>

#include "agent/arrays/dependencies.h"
#include "agent/context/watch.h"
#include "agent/exec/attach.h"
#include "agent/exec/job_row.h"
#include "agent/exec/logs.h"
#include "agent/exec/resources.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/spans.h"
#include "agent/jobs/submit.h"
#include "agent/jobs/wait.h"
#include "agent/rpc/events.h"
#include "agent/services/services.h"
#include "agent/state/backlog.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "format/kind.h"
#include "format/membership.h"
#include "store/counters.h"
#include "store/services.h"

/* A commit of so many jobs leaves megabytes free between those that stay. */
#define TRIM_JOBS 5000

typedef struct Ended {
    StoredJob job; /* without its description */
    bool is_service;
} Ended;

typedef struct Progress {
    Ended *ended; /* in the open transaction */
    size_t ended_count;
    size_t large_count; /* jobs written since the backlog was last empty */
} Progress;

static int restore_job(StoredJob *stored, void *userdata) {
    Agent *agent = userdata;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job_read_spec(agent, stored, &spec) < 0)
        return 0;
    usec_t now = agent_now(), submitted_at = stored->submitted_at - wall_offset();
    CLEANUP(freep) char *kind = kind_of(&spec);
    JobRequest request =
        job_request(agent->core, stored->id, stored->uid, &spec, kind, MIN(submitted_at, now));
    if (id_is_fleets(stored->id)) {
        request = job_request_hosted(request);
        /* Its proximity may be that of another job's subject, which it is given once the keeper is joined. */
        request.subject = request.subject ?: SPEC_OWN_SUBJECT;
    }
    backlog_restore_progress(agent, stored->id, &stored->progress);
    stored->progress.since = MIN(stored->progress.since, now); /* it may be from before a reboot */
    stored->progress.pool = core_find_pool(agent->core, stored->pool ?: spec.pool);
    if (!spec.pool && batch_keeps_pool(agent, stored, &request.terms))
        request.terms.pinned = true;
    else if (!spec.pool && stored->progress.state == JOB_QUEUED && agent->core->pool_count > 1)
        stored->progress.pool = 0;
    CLEANUP(freep) uint16_t *indices = resources_parse_indices(stored->indices, &request.resources);
    request.indices = indices;
    Job *job = core_restore_job(agent->core, &request, &stored->progress, now);
    watch_open(agent, job, &spec);
    service_follow(agent, job, &spec);
    array_follow(agent, job);
    /* One that is no longer in the core ended as it had to: any other end cancelled this job in that commit.
     */
    job_add_dependencies(agent->core, job, &spec, agent_now());
    if (stored->attached)
        run_await_client(run_obtain(agent, job), stored->client);
    return 0;
}

static int progress_restore(Agent *agent, Error *error) {
    core_set_draining(agent->core, store_get_number(agent->store, "draining"), agent_now());
    JobQuery unfinished = {EVERY_USER, 0, JOB_ID_MAX, STATES_UNFINISHED, .with_fleets = true};
    int r = store_visit_jobs(agent->store, &unfinished, restore_job, agent);
    backlog_resume(agent, agent_now());
    agent->core->keeps_marks = true;
    return r < 0 ? store_read_error(agent->store, error) : 0;
}

void progress_note(Agent *agent, Job *job) {
    backlog_note(agent, job);
}

bool progress_is_saved(const Agent *agent) {
    return backlog_due_jobs(agent)->count == 0;
}

static void write_job(Agent *agent, JobId id) {
    Progress *self = agent->progress;
    CLEANUP(stored_job_clear) StoredJob job = {};
    store_begin(agent->store); /* so that a failed read fails the commit */
    /* A job that was withdrawn has no row or, if it is a fleet's, perhaps that of an earlier attempt. */
    if (store_get_job(agent->store, id, &job) < 0 || state_is_ended(job.progress.state))
        return;
    events_note_progress(agent, &job);
    spans_note_progress(agent, &job);
    bool was_running = job.progress.state == JOB_RUNNING;
    job_refresh(agent, &job);
    if (was_running && job.progress.state != JOB_RUNNING && job.progress.why == WHY_DISPLACED &&
        !id_is_fleets(id))
        store_add_to_counter(agent->store, job.uid, COUNTER_PREEMPTIONS, 1);
    store_update_job(agent->store, &job);
    bills_note_progress(agent, &job);
    if (!state_is_ended(job.progress.state))
        return;
    MODULES_CALL(agent, job_ended, &job);
    bool is_service = stored_job_is_service(&job);
    free(TAKE(job.spec));
    GROW(self->ended, self->ended_count);
    self->ended[self->ended_count++] = (Ended){job, is_service};
    job = (StoredJob){};
}

static void progress_write(Agent *agent, usec_t now) {
    Progress *self = agent->progress;
    const JobIds *due = backlog_due_jobs(agent);
    self->large_count += due->count + store_next_id(agent->store) - transaction_stored_through(agent);
    for (size_t i = 0; i < due->count; i++)
        write_job(agent, due->items[i]);
    backlog_write_notes(agent);
    /* Only now, since a job's end is written with a look at the jobs that it came after. */
    for (size_t i = 0; i < self->ended_count; i++)
        history_prune(agent, self->ended[i].job.uid);
}

static void mark_saved(Agent *agent) {
    CLEANUP(job_ids_clear) JobIds saved = backlog_take_saved(agent);
    for (size_t i = 0; i < saved.count; i++) {
        Job *job = core_find_job(agent->core, saved.items[i]);
        if (!job)
            continue;
        job->unsaved = job->revised = false;
        run_saved(job->run);
        if (!job_is_ended(job))
            continue;
        service_free(service_of_job(agent, job));
        job_forget(agent, job);
    }
}

/* After a failure, exits stay with the keeper and changes stay in memory. */
static void progress_committed(Agent *agent, const Commit *commit, usec_t now) {
    Progress *self = agent->progress;
    if (commit->succeeded)
        mark_saved(agent);
    for (size_t i = 0; i < self->ended_count; i++) {
        if (commit->succeeded) {
            waits_note_end(agent, &self->ended[i].job, self->ended[i].is_service);
            logs_wake(agent, self->ended[i].job.id);
        }
        stored_job_clear(&self->ended[i].job);
    }
    free(TAKE(self->ended));
    self->ended_count = 0;
}

static usec_t progress_proceed(Agent *agent, usec_t now) {
    if (backlog_ticket(agent) > 0)
        return USEC_NEVER;
    if (agent->progress->large_count > TRIM_JOBS)
        malloc_trim(0);
    agent->progress->large_count = 0;
    return USEC_NEVER;
}

const Module progress_module = {
    .state = {offsetof(Agent, progress), sizeof(Progress)},
    .restore = progress_restore,
    .write = progress_write,
    .committed = progress_committed,
    .proceed = progress_proceed,
};
