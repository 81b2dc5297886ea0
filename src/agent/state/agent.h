/* The agent's state.
 *
 * Handlers tell the core what happened and return. After each pass of the event loop, agent_flush() takes
 * the core's decisions and carries them out in one order: weights and freezes at once; then one commit;
 * then what must not outrun the store, which is spawns, kills and replies. During the commit the keeper
 * makes the spawns ready. */
#pragma once

#include <sys/resource.h>
#include <systemd/sd-event.h>

#include "agent/state/settings.h"
#include "base/memory.h"
#include "core/core.h"
#include "format/origin.h"
#include "format/spec.h"
#include "host/keeper_link.h"
#include "store/store.h"

typedef struct Cleanups Cleanups;
typedef struct Erasure Erasure;
typedef struct Events Events;
typedef struct Notifications Notifications;
typedef struct Owners Owners;
typedef struct Results Results;
typedef struct Server Server;
typedef struct Presence Presence;
typedef struct Pressure Pressure;
typedef struct Subjects Subjects;
typedef struct Triggers Triggers;

/* Calls that have yet to be answered, by what they wait for. */
typedef enum CallQueue {
    QUEUE_STORE_LOCK, /* these have yet to run */
    QUEUE_COMMIT,
    QUEUE_ERASURE,
    QUEUE_KERNEL,
    QUEUE_JOB_ENDS,
    QUEUE_WORKFLOW_ENDS,
    QUEUE_OUTPUT,
    QUEUE_EVENTS,
    QUEUE_DRAINED,
    QUEUE_RELOAD,
    QUEUE_EXIT,
} CallQueue;
#define CALL_QUEUE_COUNT (QUEUE_EXIT + 1)

typedef enum Leaving {
    LEAVING_NO,
    LEAVING_JOBS,   /* waiting for the jobs to end */
    LEAVING_KEEPER, /* waiting for the keeper to clean up */
} Leaving;

typedef struct Agent {
    Config config;
    ConfigSource source;
    bool reloading, reload_again;
    sd_event *event;
    sd_event_source *timer;
    int state_fd, lock_fd, logs_fd;
    struct rlimit inherited_files;
    Core *core;
    char *policy_text;
    Store *store;
    Subjects *subjects;
    Triggers *triggers;
    Presence *presence;
    KeeperLink *keeper;
    Server *server;
    Events *events;
    Notifications *notifications;
    Cleanups *cleanups;
    Results *results;
    Owners *owners;
    Erasure *erasure;
    List subscriptions;
    List token_calls;
    Pressure *pressure;
    OriginMemo origin_memo;
    List runs, helpers;
    JobIds unknown_jobs;   /* see unknown_jobs.h */
    size_t tentative_runs; /* not yet told to proceed, even if they have been freed */
    List workflows;
    List adopted, calendars;
    struct sd_bus *manager; /* systemd, once a unit needs it */
    List calls[CALL_QUEUE_COUNT];
    Leaving leaving;

    uint64_t flush_count;
    JobIds unsaved;
    List revisions;          /* that are in force, and not on disk yet */
    JobIds dropped_logs;     /* which go if the next commit succeeds */
    JobId committed_through; /* later ids are not on disk yet */
    bool keeper_unsaved;
    bool keeper_cannot_restart; /* though it is outdated */
    Error store_error;          /* of the last commit; empty if it succeeded */
    usec_t store_retry_at;
    usec_t locked_out_at; /* since when another process has had the store's lock, or 0 */
    usec_t models_due_at; /* what has been learned waits until then to be saved */
    usec_t measured_at;
} Agent;

/* The core's clock. */
static inline usec_t agent_now(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

/* Add it to the core's time to get the wall clock's. */
static inline usec_t wall_offset(void) {
    return clock_usec(CLOCK_REALTIME) - agent_now();
}

static inline const UserLimits *agent_limits(const Agent *agent, uid_t uid) {
    return config_limits(&agent->config, uid);
}

/* agent.c */

/* Takes over the settings, recovers the state directory's jobs, and listens. */
int agent_open(Settings *settings, const ConfigSource *source, Agent **ret, Error *error);
void agent_free(Agent *agent);
/* Tells the core the configuration's limits. */
void agent_bound_core(Agent *agent);

/* reload.c */

/* Only begins it. */
int agent_reload(Agent *agent);

/* flush.c */

void agent_flush(Agent *agent);
/* Removes the files of the jobs that the last agent dropped last, in case it died first. */
void agent_redo_drops(Agent *agent);
/* Holds a user to their history limits, as part of the next commit. */
void agent_prune(Agent *agent, uid_t uid);

/* recover.c */

int agent_restore(Agent *agent, Error *error);
/* Joins or starts the keeper, and squares the started jobs with what it holds. */
int agent_join_keeper(Agent *agent, Error *error);
/* Once the keeper has gone. If there is no other, agent->keeper is NULL and the agent exits. */
void agent_rejoin_keeper(Agent *agent);
/* As of its greeting. */
bool keeper_holds(const KeeperInfo *keeper, AttemptId id);

/* submit.c */

/* The core's view of a job. The spec and the kind must outlive it. */
JobRequest job_request(const Core *core, JobId id, uid_t uid, const Spec *spec, const char *kind,
                       usec_t submitted_at);
/* Accepts a job with one of that user's stored origins, or changes nothing. The next commit stores it. */
int agent_submit(Agent *agent, uid_t uid, int64_t origin, Spec *spec, JobId *ret, Error *error);
/* Takes back the jobs after this id, none of which has been acknowledged or spawned. */
void agent_withdraw(Agent *agent, JobId after);

/* revise.c */

/* After a commit that failed. */
void revisions_rewrite(Agent *agent);
void revisions_clear(List *revisions);

/* policy.c */

/* Returns to the one that was chosen with `nigh policy use`, unless the configuration has named another
 * since. */
void agent_restore_policy(Agent *agent, bool overridden);
/* Takes the settings' policy, unless that choice stands. */
void agent_reload_policy(Agent *agent, Settings *settings);

/* watch.c */

/* As core_forget(), for a job that may have conditions. */
void agent_forget_job(Agent *agent, Job *job);

/* measure.c */

/* Measures the running jobs if that is due, and sets how many may backfill. */
void agent_measure(Agent *agent);
/* Returns when that next is: never, unless the policy has a use for it. */
usec_t agent_next_measure(const Agent *agent);
