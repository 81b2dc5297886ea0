/* Taking over from an earlier agent, and following the keeper. */
#include <systemd/sd-daemon.h>

#include "agent/context/subject_facts.h"
#include "agent/exec/pools.h"
#include "agent/exec/resources.h"
#include "agent/exec/run.h"
#include "agent/exec/unknown_jobs.h"
#include "agent/helpers/helper.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/notifications.h"
#include "agent/keeper_upgrade.h"
#include "agent/rpc/methods.h"
#include "agent/triggers/trigger.h"
#include "agent/units/adopted.h"
#include "agent/workflows/workflow.h"
#include "base/log.h"
#include "format/kind.h"
#include "store/accounts.h"

static void restore_subject(const StoredSubject *subject, void *userdata) {
    Agent *agent = userdata;
    usec_t since = subject->since - wall_offset(), now = agent_now();
    core_restore_subject(agent->core, subject->uid, subject->name, subject->proximity, MIN(since, now));
}

static void restore_account(uid_t uid, const char *name, AccountTerms terms, void *agent) {
    core_set_account(((Agent *)agent)->core, uid, name, terms, agent_now());
}

/* One that is no longer in the core is done: any other end cancelled this job in the same commit. */
static void restore_dependencies(Agent *agent, Job *job, const JobIds *ids, bool any, usec_t now) {
    for (size_t i = 0; i < ids->count; i++) {
        Job *earlier = core_find_job(agent->core, ids->items[i]);
        if (earlier)
            core_depend(agent->core, job, earlier, any, now);
    }
}

static int restore_job(StoredJob *stored, void *userdata) {
    Agent *agent = userdata;
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    Error error;
    if (spec_parse(&spec, stored->spec, strlen(stored->spec), &error) < 0) {
        log_write(LOG_ERR, stored->id, 0, "left in the store, which has it in a form that cannot be read: %s",
                  error.message);
        return 0;
    }
    usec_t now = agent_now(), submitted_at = stored->submitted_at - wall_offset();
    CLEANUP(freep) char *kind = kind_of(&spec);
    JobRequest request =
        job_request(agent->core, stored->id, stored->uid, &spec, kind, MIN(submitted_at, now));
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
    restore_dependencies(agent, job, &spec.after, false, agent_now());
    restore_dependencies(agent, job, &spec.after_any, true, agent_now());
    if (stored->attached)
        run_await_client(run_obtain(agent, job), stored->client);
    return 0;
}

int agent_restore(Agent *agent, Error *error) {
    agent->committed_through = store_next_id(agent->store) - 1;
    core_set_draining(agent->core, store_get_number(agent->store, "draining"), agent_now());
    JobQuery unfinished = {EVERY_USER, 0, JOB_ID_MAX, STATES_UNFINISHED};
    int r = store_load_models(agent->store, agent->core->predictor);
    predictor_mark_saved(agent->core->predictor);
    if (r >= 0)
        r = store_visit_subjects(agent->store, restore_subject, agent);
    if (r >= 0)
        r = store_visit_accounts(agent->store, restore_account, agent);
    if (r >= 0)
        r = subjects_open(agent);
    if (r >= 0)
        r = store_visit_jobs(agent->store, &unfinished, restore_job, agent);
    if (r >= 0)
        r = adopted_restore(agent);
    if (r >= 0)
        r = triggers_open(agent);
    workflows_open(agent);
    agent->core->keeps_marks = true;
    if (r >= 0)
        notifications_restore(agent);
    return r < 0 ? store_read_error(agent->store, error) : 0;
}

/* NULL for an attempt whose end is stored already, or that this store has never heard of. */
static Run *run_of(Agent *agent, AttemptId id) {
    Job *job = core_find_job(agent->core, id.job);
    Run *run = job ? job->driver : NULL;
    return run && run->applied.phase != RUN_UNSPAWNED && job->progress.attempt == id.number ? run : NULL;
}

static void on_started(void *userdata, AttemptId id, pid_t pid) {
    Agent *agent = userdata;
    if (id.number & ATTEMPT_HELPER) {
        helper_started(agent, id);
        return;
    }
    Run *run = run_of(agent, id);
    if (run)
        run_started(run, pid);
    else
        unknown_job_started(agent, id, pid);
}

static void on_ended(void *userdata, const AttemptEnd *end) {
    Agent *agent = userdata;
    Run *run = run_of(agent, end->id);
    if (run)
        run_ended(run, end);
    else if (end->id.number & ATTEMPT_HELPER)
        helper_ended(agent, end);
    else
        unknown_job_ended(agent, end);
}

static void on_timed_out(void *userdata, AttemptId id) {
    Agent *agent = userdata;
    const Run *run = run_of(agent, id);
    if (run)
        core_time_out(agent->core, run->job, agent_now());
}

static void on_output(void *agent, JobId job) {
    logs_wake(agent, job);
}

void agent_rejoin_keeper(Agent *agent) {
    list_foreach (Run, run, &agent->runs, of_agent) {
        RunPhase phase = run->applied.phase;
        run_reset(run);
        run->applied.phase = MIN(phase, RUN_SPAWNING);
    }
    keeper_link_free(TAKE(agent->keeper));
    helpers_lose(agent);
    job_ids_clear(&agent->unknown_jobs);
    if (agent->leaving == LEAVING_KEEPER) {
        sd_event_exit(agent->event, 0);
        return;
    }
    /* The wait blocks the loop, so it needs the watchdog's whole period. */
    sd_notify(false, "WATCHDOG=1");
    Error error;
    int r = agent_join_keeper(agent, &error);
    if (r < 0) {
        log_error("%s", error.message);
        keeper_link_free(TAKE(agent->keeper));
        sd_event_exit(agent->event, r != -ECANCELED);
    }
}

static void on_keeper_gone(void *userdata) {
    Agent *agent = userdata;
    if (agent->leaving != LEAVING_KEEPER)
        log_warning("the keeper has gone, and the running jobs with it; %s another",
                    agent->source.join_keeper ? "waiting for" : "starting");
    agent_rejoin_keeper(agent);
}

bool keeper_holds(const KeeperInfo *keeper, AttemptId id) {
    return keeper->held_count > 0 &&
           bsearch(&id, keeper->held, keeper->held_count, sizeof(id), attempt_id_compare);
}

/* A keeper forgets an attempt only once its end is stored. So one that the same keeper does not hold was
 * never spawned, and can be now; under another keeper, nobody knows what became of it. */
static void square_jobs(Agent *agent, const KeeperInfo *keeper, bool same_keeper) {
    size_t count = 0;
    CLEANUP(freep) Job **jobs = NEW_ARRAY(Job *, agent->core->started.count);
    list_foreach (Job, job, &agent->core->started, started) {
        jobs[count++] = job;
    }
    for (size_t i = 0; i < count; i++) {
        bool known_unspawned = jobs[i]->driver && agent->flush_count > 0 &&
                               ((Run *)jobs[i]->driver)->applied.phase == RUN_UNSPAWNED;
        Run *run = run_obtain(agent, jobs[i]);
        if (keeper_holds(keeper, run_attempt(run)))
            run->applied.phase = RUN_SPAWNING;
        else if (same_keeper || known_unspawned)
            run->applied.phase = RUN_UNSPAWNED;
        else
            run_ended(run, &(AttemptEnd){run_attempt(run), ENDING_LOST, .ended_at = jobs[i]->progress.since,
                                         .usage = USAGE_EMPTY});
    }
}

int agent_join_keeper(Agent *agent, Error *error) {
    static const KeeperHandlers handlers = {on_started, on_ended, on_timed_out, on_output, on_keeper_gone};
    KeeperOptions options = {.state_dir = agent->config.state_dir,
                             .probes = agent->config.probes,
                             .join_only = agent->source.join_keeper};

    /* Jobs inherit the keeper's limits, so it must not get the agent's raised one. */
    setrlimit(RLIMIT_NOFILE, &agent->inherited_files);
    int r = keeper_link_open(agent->event, &options, &handlers, agent, &agent->keeper, error);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){agent->inherited_files.rlim_max, agent->inherited_files.rlim_max});
    if (r < 0)
        return r;

    const KeeperInfo *keeper = keeper_link_info(agent->keeper);
    agent->core->driver_times_out = !keeper_is_first_release(agent);
    if (!keeper->probes_error && !agent->config.probes)
        log_warning("probes = no takes effect when the keeper next starts");
    if (keeper->probes_error && agent->config.probes)
        log_warning("usage comes from cgroup counters, because eBPF cannot be used: %s",
                    keeper->probes_error);
    if (!tree_info(keeper->tree)->weights)
        log_warning("there is no CPU controller here, so weights have no effect; see `nigh doctor`");
    r = pools_enforce(agent, &agent->config, error);
    if (r < 0) {
        /* A keeper with nothing to keep would outlive the refusal, and with it its cgroups. */
        if (keeper->held_count == 0 && !agent->source.join_keeper)
            keeper_link_quit(agent->keeper);
        return r;
    }
    agent->keeper_unsaved = (uint64_t)store_get_number(agent->store, "keeper") != keeper->instance;
    square_jobs(agent, keeper, !agent->keeper_unsaved);
    return 0;
}
