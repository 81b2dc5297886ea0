/* What the agent has done about a job in the kernel, beside what the core wants of it. A job has a Run
 * while it is started, has a `nigh run` client, or has an exit that is not stored yet. */
#pragma once

#include "agent/controls/controls.h"
#include "agent/exec/bills.h"
#include "agent/rpc/client.h"
#include "host/cgroup.h"

typedef enum RunPhase {
    RUN_UNSPAWNED,
    RUN_SPAWNING, /* the keeper has been asked */
    RUN_DORMANT,  /* it starts it when something comes to the service's ports; see keeper/dormant.h */
    RUN_ALIVE,
} RunPhase;

typedef enum Freezer {
    FREEZER_UNKNOWN,
    FREEZER_THAWED,
    FREEZER_ASKED,
    FREEZER_FROZEN, /* the kernel has said so */
} Freezer;

/* Of the attempt that the job is on. */
typedef struct Applied {
    RunPhase phase;
    bool tentative; /* unspawned, but made ready by the keeper; only during a commit */
    pid_t pid;
    Cgroup *cgroup;   /* see run_cgroup() */
    bool is_unopened; /* that has not been tried yet */
    int weight;       /* -1 until it is known */
    Controls controls;
    Freezer freezer;
    usec_t freeze_asked_at;
    usec_t reclaimed_freeze; /* the freeze_asked_at of the freeze in which all was reclaimed */
    sd_event_source *freeze_watch;
    bool is_asleep;    /* the keeper has frozen it */
    bool awaits_rouse; /* a service is to be frozen, once the keeper has let go of its freezer */
    bool stop_sent;
    usec_t timeout_usec;        /* that the keeper has; -1 until it is known */
    Usage measured;             /* at the last measurement */
    usec_t measured_after_usec; /* of running */
    usec_t calm_after_usec;     /* of running too; since then it has used next to no CPU time */
    int64_t calm_cpu_usec;      /* what it had used by then */
} Applied;

typedef struct Run {
    Agent *agent;
    Job *job;
    Link of_agent;
    Applied applied;
    uint64_t decided_in; /* the flush that last had a decision for it */

    /* When the host has no process or descriptor to spare. */
    unsigned shortages;
    int shortage; /* an errno */
    usec_t retry_at;

    bool has_end;
    AttemptEnd end; /* the keeper holds it too, until it is stored */
    Charge charge;  /* for that end */

    /* For `nigh run`. */
    bool attached;
    bool has_joined_pipes;
    Client *client;
    struct WaitTies *wait_ties;    /* of that client */
    sd_event_source *client_watch; /* from a restart until the client is back */
    int stdio[3];
} Run;

static inline AttemptId run_attempt(const Run *run) {
    return (AttemptId){run->job->id, run->job->progress.attempt};
}

/* A stop goes ahead of a store that fails, so the keeper has its cause for the next agent. There is
 * room for 64 values of Why. */
static inline uint8_t run_stop_note(Stop stop, Why why) {
    return (uint8_t)(why * STOP_COUNT + stop);
}

/* The keeper holds it frozen, or is about to. */
static inline bool job_is_fenced(const Agent *agent, const Job *job) {
    return job->leased && agent->keeper &&
           clock_usec(CLOCK_BOOTTIME) >= keeper_link_info(agent->keeper)->fence_at;
}

/* Linked by `of_agent`. */
const List *runs_all(const Agent *agent);
Run *run_obtain(Agent *agent, Job *job);
void run_free(Run *run);
/* NULL unless it has processes. */
Cgroup *run_cgroup(Run *run);
void run_close_stdio(Run *run);
/* Forgets what was applied, for a new attempt or a new keeper. */
void run_reset(Run *run);

/* Applies what may go ahead of the store: weights, freezes and thaws. True if that ended the attempt. */
bool run_decide(Agent *agent, const Decision *decision);
/* Has the keeper make ready, while the disk is busy, the jobs that the coming commit lets start. */
void runs_prepare(Agent *agent);
/* The job's progress is on disk. May free the run; takes NULL. */
void run_saved(Run *run);

/* The keeper may have frozen leased jobs unseen, and no longer holds them so. */
void runs_unfence(Agent *agent);

void run_started(Run *run, pid_t pid);
void run_ended(Run *run, const AttemptEnd *end);

/* The state that the kernel has confirmed, which may lag behind the core's. */
static inline JobState job_true_state(const Job *job) {
    const Run *run = job->run;
    if (!job_is_started(job))
        return job->progress.state;
    if (!run || run->applied.phase != RUN_ALIVE)
        return JOB_QUEUED;
    return run->applied.freezer == FREEZER_FROZEN && !run->applied.stop_sent ? JOB_FROZEN : JOB_RUNNING;
}

bool runs_await_keeper(const Agent *agent);
