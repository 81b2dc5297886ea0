/* Carries out the core's decisions, in the order that agent.h gives. */
#include <malloc.h>

#include "agent/context/erasure.h"
#include "agent/context/subject_facts.h"
#include "agent/exec/pressure.h"
#include "agent/exec/run.h"
#include "agent/jobs/cleanups.h"
#include "agent/jobs/notifications.h"
#include "agent/jobs/record.h"
#include "agent/keeper_upgrade.h"
#include "agent/results/results.h"
#include "agent/rpc/call.h"
#include "agent/rpc/events.h"
#include "agent/rpc/methods.h"
#include "agent/state/transaction.h"
#include "agent/triggers/trigger.h"
#include "agent/units/adopted.h"
#include "agent/views/placement.h"
#include "agent/views/spans.h"
#include "agent/workflows/workflow.h"
#include "base/log.h"
#include "host/joblog.h"
#include "store/counters.h"

#define STORE_RETRY_USEC USEC_PER_SEC
/* A stream of short jobs changes the same models with each one. */
#define MODELS_INTERVAL_USEC USEC_PER_SEC
/* A commit of so many jobs leaves megabytes free between those that stay. */
#define TRIM_JOBS 5000

/* Applying a decision can end a job and free its slot. The flush then comes round again. */
static usec_t take_decisions(Agent *agent) {
    usec_t next = core_advance(agent->core, agent_now());
    for (Decision decision; core_take_decision(agent->core, &decision);) {
        if (decision.progressed && !decision.job->driver_mark) {
            decision.job->driver_mark = true;
            job_ids_push(&agent->unsaved, decision.job->id);
        }
        if (run_decide(agent, &decision))
            next = 0;
    }
    return next;
}

/* What is to be done if the commit succeeds. */
typedef struct Commit {
    StoredJob *ended;
    size_t ended_count;
    bool has_models;
} Commit;

static void commit_clear(Commit *commit) {
    for (size_t i = 0; i < commit->ended_count; i++)
        stored_job_clear(&commit->ended[i]);
    free(commit->ended);
}

static void note_log(JobId id, void *dropped_logs) {
    job_ids_push(dropped_logs, id);
}

void agent_prune(Agent *agent, uid_t uid) {
    const UserLimits *limits = agent_limits(agent, uid);
    store_prune(agent->store, uid, limits->history, limits->history_logs_bytes, note_log,
                &agent->dropped_logs);
}

static void remove_files(Agent *agent, JobId id) {
    joblog_remove(agent->logs_fd, id);
}

static void write_drops(Agent *agent) {
    if (agent->dropped_logs.count == 0)
        return;
    json_auto_t *ids = job_ids_to_json(&agent->dropped_logs);
    CLEANUP(freep) char *text = json_print(ids);
    store_set_text(agent->store, "dropped", text);
}

void agent_redo_drops(Agent *agent) {
    CLEANUP(freep) char *text = store_get_text(agent->store, "dropped");
    json_auto_t *ids = json_loads(text ?: "[]", 0, NULL);
    for (size_t i = 0; i < json_array_size(ids); i++)
        remove_files(agent, (JobId)json_integer_value(json_array_get(ids, i)));
}

static void write_model(const SavedModel *model, void *userdata) {
    Agent *agent = userdata;
    store_put_model(agent->store, model);
    agent->models_due_at = agent_now() + MODELS_INTERVAL_USEC;
}

static void write_changes(Agent *agent, Commit *commit) {
    /* Open the transaction first, so that a failed read fails it too. */
    if (agent->unsaved.count > 0)
        store_begin(agent->store);
    if (agent->store_retry_at > 0)
        revisions_rewrite(agent);
    if (agent->keeper_unsaved)
        store_set_number(agent->store, "keeper", (int64_t)keeper_link_info(agent->keeper)->instance);
    usec_t offset = wall_offset();
    events_note_submissions(agent);
    list_foreach (Subject, subject, &agent->core->changed_subjects, changed) {
        events_note_context(agent, subject);
        store_put_subject(agent->store, &(StoredSubject){subject->user->uid, subject->name,
                                                         subject->proximity, subject->since + offset});
    }
    adopted_write(agent);
    for (size_t i = 0; i < agent->core->mark_count; i++) {
        const WindowMark *mark = &agent->core->marks[i];
        store_mark_window(agent->store, mark->job, mark->proximity, mark->at + offset);
    }
    commit->has_models = agent->models_due_at <= agent_now() || agent->leaving != LEAVING_NO;
    if (commit->has_models) {
        agent->models_due_at = 0;
        predictor_visit_changes(agent->core->predictor, write_model, agent);
    }
    for (size_t i = 0; i < agent->unsaved.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (store_get_job(agent->store, agent->unsaved.items[i], &job) < 0)
            continue;
        events_note_progress(agent, &job);
        spans_note_progress(agent, &job);
        bool was_running = job.progress.state == JOB_RUNNING;
        job_refresh(agent, &job);
        if (was_running && job.progress.state != JOB_RUNNING && job.progress.why == WHY_DISPLACED)
            store_add_to_counter(agent->store, job.uid, COUNTER_PREEMPTIONS, 1);
        store_update_job(agent->store, &job);
        bills_note_progress(agent, &job);
        if (!state_is_ended(job.progress.state))
            continue;
        cleanups_note_end(agent, job.id);
        notifications_note_end(agent, &job);
        workflows_note_end(agent, &job);
        justice_note_end(agent, &job);
        free(TAKE(job.spec));
        GROW(commit->ended, commit->ended_count);
        commit->ended[commit->ended_count++] = job;
        job.reason = job.pool = job.indices = NULL;
    }
    /* Only now, since a job's end is written with a look at the jobs that it came after. */
    for (size_t i = 0; i < commit->ended_count; i++)
        agent_prune(agent, commit->ended[i].uid);
}

static void after_commit(Agent *agent, const Commit *commit) {
    if (agent->store_error.message[0])
        log_info("the store can be written again");
    agent->store_error = (Error){};
    agent->store_retry_at = 0;
    agent->committed_through = store_next_id(agent->store) - 1;
    agent->keeper_unsaved = false;
    free(TAKE(agent->core->marks));
    agent->core->mark_count = 0;
    if (commit->has_models)
        predictor_mark_saved(agent->core->predictor);
    core_release_subjects(agent->core);
    adopted_saved(agent);
    revisions_clear(&agent->revisions);

    CLEANUP(job_ids_clear) JobIds saved = agent->unsaved;
    agent->unsaved = (JobIds){};
    for (size_t i = 0; i < saved.count; i++) {
        Job *job = core_find_job(agent->core, saved.items[i]);
        if (!job)
            continue;
        job->driver_mark = false;
        run_saved(job->driver);
        if (job_is_ended(job))
            agent_forget_job(agent, job);
    }
    for (size_t i = 0; i < commit->ended_count; i++) {
        waits_note_end(agent, &commit->ended[i]);
        logs_wake(agent, commit->ended[i].id);
    }
    for (size_t i = 0; i < agent->dropped_logs.count; i++)
        remove_files(agent, agent->dropped_logs.items[i]);
}

/* Exits stay with the keeper and changes stay in memory, until a later commit succeeds. */
static void after_failure(Agent *agent, const Error *error) {
    if (!agent->store_error.message[0])
        log_error("%s; no job is accepted or started until it can be written", error->message);
    agent->store_error = *error;
    agent->store_retry_at = agent_now() + STORE_RETRY_USEC;
    agent_withdraw(agent, agent->committed_through);
}

/* A call that writes waits for the lock before it runs, so these should be only steering the core. */
static bool calls_can_wait(const Agent *agent) {
    list_foreach (Call, call, &agent->calls[QUEUE_COMMIT], of_queue) {
        if (!call->takes_effect)
            return false;
    }
    return true;
}

static void save(Agent *agent) {
    bool asked = store_is_writing(agent->store) || agent->calls[QUEUE_COMMIT].count > 0;
    if (!asked && agent_now() < agent->store_retry_at) {
        store_commit(agent->store, &(Error){}); /* lets go of the lock */
        return;
    }
    CLEANUP(commit_clear) Commit commit = {};
    bool is_large = agent->unsaved.count + store_next_id(agent->store) - agent->committed_through > TRIM_JOBS;
    uint64_t committed_events = events_end(agent->events);
    results_write(agent);
    write_changes(agent, &commit);
    cleanups_write(agent);
    notifications_write(agent);
    results_forget(agent);
    erasure_write(agent);
    write_drops(agent);
    if (agent->store_retry_at > 0)
        store_set_number(agent->store, "retried_at", agent->store_retry_at); /* so that success proves it */
    Error error;
    bool wrote = store_is_writing(agent->store);
    int r = store_commit(agent->store, &error);
    /* Something other than a call has written meanwhile. The calls go on waiting, for the next commit. */
    bool locked_out = r == -EBUSY && agent_awaits_store(agent) && calls_can_wait(agent);
    if (r < 0)
        events_rewind(agent->events, committed_events);
    if (locked_out)
        agent_withdraw(agent, agent->committed_through);
    else if (r < 0)
        after_failure(agent, &error);
    else
        after_commit(agent, &commit);
    job_ids_clear(&agent->dropped_logs);
    results_committed(agent, r >= 0);
    cleanups_committed(agent, r >= 0);
    notifications_committed(agent, r >= 0);
    triggers_committed(agent, r >= 0);
    workflows_committed(agent, r >= 0);
    if (!locked_out) {
        erasure_committed(agent, wrote, r < 0 ? &error : NULL);
        calls_committed(agent, r < 0 ? &error : NULL);
    }
    if (is_large)
        malloc_trim(0);
}

void agent_flush(Agent *agent) {
    if (!agent->keeper)
        return;
    agent->flush_count++;
    usec_t next;
    bool may_write;
    do {
        may_write = agent_lock_store(agent);
        agent_measure(agent);
        pressure_proceed(agent);
        if (may_write) {
            methods_resume(agent);
            subjects_advance(agent);
            workflows_advance(agent);
        }
        next = take_decisions(agent);
        if (may_write)
            runs_prepare(agent);
        if (may_write || store_is_writing(agent->store))
            save(agent);
        if (keeper_upgrade_proceed(agent))
            next = 0;
        if (!agent->keeper)
            return;
        usec_t runs_next = runs_proceed(agent);
        usec_t units_next = adopted_proceed(agent);
        next = MIN(MIN(next, runs_next), units_next);
        next = MIN(next, may_write ? workflows_next(agent) : USEC_NEVER);
    } while (next == 0 || agent->core->changed_jobs.count > 0);

    usec_t calls_next = calls_confirm(agent);
    waits_answer(agent);
    events_answer(agent);
    subscriptions_send(agent);
    if (may_write)
        service_proceed(agent);

    usec_t measure_next = agent_next_measure(agent);
    next = MIN(MIN(next, calls_next), measure_next);
    next = MIN(next, pressure_next(agent));
    usec_t cleanups_at = cleanups_next(agent);
    next = MIN(next, cleanups_at);
    next = MIN(next, agent->store_retry_at ?: agent->models_due_at ?: USEC_NEVER);
    next = MIN(next, erasure_next(agent));
    usec_t lock_at = store_lock_next(agent);
    /* What is overdue for want of the lock would make the loop spin. */
    next = may_write ? MIN(next, lock_at) : lock_at;
    sd_event_source_set_time(agent->timer, (uint64_t)next);
    sd_event_source_set_enabled(agent->timer, next == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}
