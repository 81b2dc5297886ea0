#include "agent/commands/cleanups.h"

#include "agent/commands/cleanup_reports.h"
#include "agent/commands/notify_commands.h"
#include "agent/exec/keeper.h"
#include "agent/exec/reason.h"
#include "agent/exec/resources.h"
#include "agent/helpers/helper.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "agent/state/shortage.h"
#include "agent/state/spec_cache.h"
#include "base/log.h"
#include "format/membership.h"
#include "format/units.h"
#include "host/joblog.h"
#include "store/cleanups.h"
#include "store/notifications.h"

#define AT_ONCE_PER_USER 4
#define BACKLOG_MAX 250000
#define CLOSING_USEC USEC_PER_MINUTE

typedef struct Cleanups {
    List taken;          /* those that have had their turn, until their end is stored */
    bool dirty;          /* a waiting one may be able to go */
    usec_t closing_at;   /* in a shutdown, when the last may start */
    uint64_t counted_in; /* the flush before which this user was last found to have room */
    uid_t counted_uid;
} Cleanups;

typedef enum Phase {
    PHASE_TAKEN, /* in the open transaction */
    PHASE_STARTED,
    PHASE_ENDED,
} Phase;

typedef struct Cleanup {
    Agent *agent;
    StoredCleanup stored;
    Phase phase;
    AttemptEnd end;
    unsigned shortages;
    sd_event_source *retry;
    Link link;
} Cleanup;

static Cleanup *cleanup_new(Agent *agent, const StoredCleanup *stored) {
    Cleanup *cleanup = NEW(Cleanup);
    *cleanup = (Cleanup){agent, *stored};
    list_append(&agent->cleanups->taken, &cleanup->link);
    return cleanup;
}

static void cleanup_free(Cleanups *cleanups, Cleanup *cleanup) {
    list_remove(&cleanups->taken, &cleanup->link);
    sd_event_source_disable_unref(cleanup->retry);
    free(cleanup);
}

static void cleanups_free(Agent *agent) {
    Cleanups *cleanups = agent->cleanups;
    list_foreach (Cleanup, cleanup, &cleanups->taken, link) {
        cleanup_free(cleanups, cleanup);
    }
}

static bool is_closed(Agent *agent, usec_t now) {
    Cleanups *cleanups = agent->cleanups;
    if (agent->leaving == LEAVING_NO)
        return false;
    cleanups->closing_at = cleanups->closing_at ?: now + CLOSING_USEC;
    return agent->leaving == LEAVING_KEEPER || now > cleanups->closing_at;
}

static void resume(Cleanup *cleanup);

static int on_retry(sd_event_source *source, uint64_t now, void *userdata) {
    Cleanup *cleanup = userdata;
    cleanup->retry = sd_event_source_disable_unref(cleanup->retry);
    cleanup->stored.started_at = clock_usec(CLOCK_REALTIME);
    resume(cleanup);
    return 0;
}

/* Nothing ran, so it can be tried again when the host has recovered. */
static bool retry_later(Cleanup *cleanup, int cause) {
    Agent *agent = cleanup->agent;
    if (!is_shortage(cause) || cleanup->shortages == SHORTAGES_MAX || is_closed(agent, agent_now()) ||
        sd_event_add_time_relative(agent->event, &cleanup->retry, CLOCK_MONOTONIC, SHORTAGE_RETRY_USEC, 1,
                                   on_retry, cleanup) < 0)
        return false;
    if (cleanup->shortages++ == 0)
        log_write(LOG_WARNING, cleanup->stored.job, 0, "cannot start its --cleanup command yet: %s",
                  start_failure_text(cause));
    keeper_link_release(agent->keeper, helper_once_id(cleanup->stored.job, ONCE_CLEANUP));
    return true;
}

static void on_done(void *userdata, const AttemptEnd *end) {
    Cleanup *cleanup = userdata;
    if (end->ending == ENDING_NO_RESOURCES && retry_later(cleanup, end->code))
        return;
    cleanup->phase = PHASE_ENDED;
    cleanup->end = *end;
    core_end_lease(cleanup->agent->core, cleanup->stored.job);
    cleanup->agent->cleanups->dirty = true;
}

static usec_t time_left(const Cleanup *cleanup) {
    usec_t used_usec = clock_usec(CLOCK_REALTIME) - cleanup->stored.started_at;
    return cleanup->agent->config.cleanup_timeout_usec - MAX(used_usec, 0);
}

static int spawn(Agent *agent, Cleanup *cleanup) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(launch_clear) Launch launch = {.spec = SPEC_INIT};
    int r = store_get_job(agent->store, cleanup->stored.job, &job);
    if (r < 0 || (r = launch_load(agent, job.id, &launch)) < 0)
        return r;
    helper_add_outcome(&launch, &job);
    command_add_host(agent, job.id, &launch.spec);
    const Holdings *holdings = resources_of_lease(agent, job.id);
    CLEANUP(freep) char *units = resources_print_units(holdings);
    resources_add_variables(agent, holdings, &launch.spec.env);
    return helper_start_script(agent, &launch, launch.spec.cleanup, job.attached,
                               (HelperRequest){.job = job.id,
                                               .units = units,
                                               .timeout_usec = MAX(time_left(cleanup), 1),
                                               .done = on_done,
                                               .userdata = cleanup,
                                               .once = ONCE_CLEANUP});
}

/* For an end that the keeper will not report. */
static void give_up(Cleanup *cleanup, AttemptEnding ending, int code) {
    on_done(cleanup, &(AttemptEnd){helper_once_id(cleanup->stored.job, ONCE_CLEANUP), ending, code});
}

static void start(Cleanup *cleanup) {
    cleanup->phase = PHASE_STARTED;
    int r = spawn(cleanup->agent, cleanup);
    if (r < 0)
        give_up(cleanup, ENDING_NO_RESOURCES, -r);
}

/* The same keeper either holds it or never got it. Under another, nobody knows what became of it. */
static void resume(Cleanup *cleanup) {
    if (cleanup->stored.keeper == keeper_link_info(cleanup->agent->keeper)->instance)
        start(cleanup);
    else
        give_up(cleanup, ENDING_LOST, 0);
}

static void restore(const StoredCleanup *stored, void *userdata) {
    Agent *agent = userdata;
    Cleanup *cleanup = cleanup_new(agent, stored);
    /* One that has yet to run gets its whole time. */
    if (!keeper_holds(keeper_link_info(agent->keeper), helper_once_id(stored->job, ONCE_CLEANUP)))
        cleanup->stored.started_at = clock_usec(CLOCK_REALTIME);
    resume(cleanup);
}

static int cleanups_restore(Agent *agent, Error *error) {
    agent->cleanups->dirty = true;
    for (JobId id = 0; (id = store_next_pending_cleanup(agent->store, id)) != 0;)
        resources_restore_lease(agent, id);
    int r = store_visit_running_cleanups(agent->store, restore, agent);
    return r < 0 ? store_read_error(agent->store, error) : 0;
}

void cleanups_add(Agent *agent, JobId id) {
    agent->cleanups->dirty |= store_add_cleanup(agent->store, id);
}

static void cleanups_job_ended(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!id_is_fleets(stored->id) && (!job || job->terms.cleans_up))
        cleanups_add(agent, stored->id);
}

static char *describe_end(const Cleanup *cleanup, const StoredJob *job) {
    const AttemptEnd *end = &cleanup->end;
    if (end->stopped && time_left(cleanup) <= 0)
        return string_format("timed out after %s",
                             format_duration(cleanup->agent->config.cleanup_timeout_usec).text);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    job_read_spec(cleanup->agent, job, &spec);
    strv_clear(&spec.argv); /* the job's program is not the one that ran */
    return reason_ending(cleanup->agent, job, &spec, end);
}

static CleanupState state_after(const AttemptEnd *end) {
    if (end->ending == ENDING_LOST)
        return CLEANUP_LOST;
    return attempt_succeeded(end) ? CLEANUP_DONE : CLEANUP_FAILED;
}

static void write_end(Agent *agent, const Cleanup *cleanup) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    store_begin(agent->store); /* so that a failed read fails the commit */
    if (store_get_job(agent->store, cleanup->stored.job, &job) < 0)
        return;
    CLEANUP(freep) char *reason = describe_end(cleanup, &job);
    store_end_cleanup(agent->store, job.id, state_after(&cleanup->end), reason);
    if (id_is_fleets(job.id))
        cleanups_report(agent, job.id, state_after(&cleanup->end), reason);
    store_resize_log(agent->store, &job, joblog_size(agent->logs_fd, job.id));
    notify_commands_wake(agent);
}

static void take_for_user(Agent *agent, uid_t uid) {
    size_t count = 0;
    list_foreach (Cleanup, cleanup, &agent->cleanups->taken, link) {
        count += cleanup->stored.uid == uid && cleanup->phase != PHASE_ENDED;
    }
    StoredCleanup next = {0, uid, keeper_link_info(agent->keeper)->instance, clock_usec(CLOCK_REALTIME)};
    for (; count < AT_ONCE_PER_USER && store_take_cleanup(agent->store, &next); count++) {
        cleanup_new(agent, &next);
        /* As before a first attempt: a store from a backup can give out an id whose log is still there. */
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (store_get_job(agent->store, next.job, &job) >= 0 && job.progress.attempt == 0)
            joblog_remove(agent->logs_fd, job.id);
    }
}

static void cleanups_write(Agent *agent, usec_t now) {
    if (!agent->cleanups->dirty)
        return;
    list_foreach (Cleanup, cleanup, &agent->cleanups->taken, link) {
        if (cleanup->phase != PHASE_ENDED)
            continue;
        write_end(agent, cleanup);
        history_prune(agent, cleanup->stored.uid);
    }
    if (is_closed(agent, now))
        return;
    for (uid_t uid = 0; (uid = store_next_cleanup_user(agent->store, uid)) != EVERY_USER; uid++)
        take_for_user(agent, uid);
}

static void finish(Agent *agent, Cleanup *cleanup) {
    if (state_after(&cleanup->end) != CLEANUP_DONE)
        log_write(LOG_WARNING, cleanup->stored.job, 0, "its --cleanup command did not succeed");
    keeper_link_release(agent->keeper, cleanup->end.id);
    cleanup_free(agent->cleanups, cleanup);
}

static void cleanups_committed(Agent *agent, const Commit *commit, usec_t now) {
    bool success = commit->succeeded;
    agent->cleanups->dirty &= !success;
    list_foreach (Cleanup, cleanup, &agent->cleanups->taken, link) {
        if (cleanup->phase == PHASE_TAKEN && success)
            start(cleanup);
        else if (cleanup->phase == PHASE_TAKEN)
            cleanup_free(agent->cleanups, cleanup);
        else if (cleanup->phase == PHASE_ENDED && success)
            finish(agent, cleanup);
    }
}

static usec_t cleanups_next(Agent *agent, usec_t now) {
    return agent->cleanups->dirty && transaction_retry_at(agent) == 0 ? now : USEC_NEVER;
}

bool cleanups_busy(const Agent *agent) {
    list_foreach (Cleanup, cleanup, &agent->cleanups->taken, link) {
        /* An end that cannot be stored must not hold up a shutdown. */
        if (cleanup->phase != PHASE_ENDED || !transaction_failure(agent))
            return true;
    }
    return false;
}

int cleanups_check_room(Agent *agent, uid_t uid, const Spec *spec, Error *error) {
    Cleanups *cleanups = agent->cleanups;
    if (!spec->cleanup && !spec->notify)
        return 0;
    /* Once for a whole batch. */
    if (cleanups->counted_in != agent->flush_count + 1 || cleanups->counted_uid != uid) {
        if (store_count_waiting_cleanups(agent->store, uid) +
                store_count_orphan_notifications(agent->store, uid) >=
            BACKLOG_MAX)
            return error_set(error, EDQUOT,
                             "you have %d --cleanup and --notify commands waiting; let some run, or set "
                             "subjects that are over to `closed`",
                             BACKLOG_MAX);
        cleanups->counted_in = agent->flush_count + 1;
        cleanups->counted_uid = uid;
    }
    return 0;
}

json_t *cleanup_outcome(Agent *agent, JobId id) {
    CleanupState state;
    CLEANUP(freep) char *reason = NULL;
    if (store_get_cleanup(agent->store, id, &state, &reason) < 0)
        return json_null();
    json_t *outcome = must(json_pack("{s:s}", "state", cleanup_state_names[state]));
    json_put_bytes(outcome, "reason", reason);
    return outcome;
}

const Module cleanups_module = {
    .state = {offsetof(Agent, cleanups), sizeof(Cleanups)},
    .restore = cleanups_restore,
    .free = cleanups_free,
    .write = cleanups_write,
    .job_ended = cleanups_job_ended,
    .committed = cleanups_committed,
    .settle = cleanups_next,
};
