/* An attempt that the keeper holds, from the request to the agent's release. */
#pragma once

#include "keeper/child.h"
#include "keeper/keeper.h"
#include "keeper/output.h"
#include "keeper/report_pipe.h"
#include "keeper/stopwatch.h"
#include "keeper/strays.h"

/* A keeper's successor is given these numbers, and those of Consent. */
typedef enum RunPhase {
    RUN_ALIVE,     /* its main process has not exited */
    RUN_LINGERING, /* others have outlived that one, and may have work to finish */
    RUN_EMPTYING,  /* whatever is left is being ended */
    RUN_REMOVING,  /* its usage has been read, and its cgroups remain */
    RUN_ENDED,
} RunPhase;

typedef enum Consent {
    CONSENT_GIVEN,
    CONSENT_AWAITED, /* it is tentative */
    CONSENT_REFUSED,
} Consent;

typedef struct Run {
    AttemptId id; /* first, as the key of the keeper's index */

    /* keeper/handover.c passes each of these on to the keeper's successor. */
    RunPhase phase;
    Consent consent;
    uid_t uid;
    bool has_terminal;
    bool is_leased;     /* see keeper/fence.h */
    Tripwire tripwire;  /* if it is leased */
    char *units;        /* see SpawnRequest */
    bool keeps_filters; /* of devices: it may get more, but loses none */
    Child child;
    usec_t timeout_usec, stop_grace_usec;
    TimeoutSignal warning; /* until it has been sent */
    bool is_timed;         /* the stopwatch follows the freezer */
    bool has_executed;
    Stopwatch stopwatch;
    usec_t lingering_since; /* by the stopwatch */
    bool interrupted;       /* it was sent a signal that asks it to end */
    bool stop_is_pending;   /* until its strays prove busy */
    usec_t kill_at;         /* when a stop's grace ends */
    AttemptEnd end;
    bool end_is_known;
    bool released; /* by the agent, before its cgroups had gone */
    ReportPipe reports;

    Keeper *keeper;
    Link link;
    Cgroup *cgroup;
    Output *output;
    Strays *strays;
    Watch exit_watch, exec_watch, freezer_watch;
    Timer timer;
    usec_t poll_usec; /* the wait before the next look at an ending cgroup */
    uint64_t watched; /* the agent waits for the log to pass this offset */
} Run;

/* NULL if it is not held. */
Run *run_find(Keeper *keeper, AttemptId id);
/* A new descriptor of its v2 cgroup, for a census. -ENOENT unless its main process is there and has not been
 * told to stop. -EINPROGRESS before its exec, while it may still have the keeper's sockets. */
int run_open_folder(Keeper *keeper, AttemptId id);
/* Holds the attempt that a spawn message asks for, as an ended one if it cannot start. */
void run_spawn(Keeper *keeper, const Packet *packet);
/* Holds and kills what an earlier keeper left in this tree. */
void run_adopt_all(Keeper *keeper, Tree *tree);
/* Holds what this process held before it replaced its program. The output's pipe is 0 if there was none. */
void run_resume(Keeper *keeper, const Run *saved, const OutputState *output);
/* Frees it once it has ended, and does nothing before its end has been reported. */
void run_release(Run *run);
void run_free(Run *run);

void run_proceed(Run *run);
void run_discard_tentative(Keeper *keeper);
void run_stop(Run *run, usec_t grace_usec);
void run_set_timeout(Run *run, usec_t timeout_usec, usec_t run_usec);
void run_signal(Run *run, JobSignal signal);
void run_watch_output(Run *run, uint64_t offset);
/* Tells the agent that it has started, or how it ended. */
void run_report(const Run *run);
