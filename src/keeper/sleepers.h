/* The servers that the keeper is examining, putting to sleep, or watching for the traffic that wakes them. It
 * keeps nothing of one that is awake. host/keeper_link.h says how each request is answered. */
#pragma once

#include "base/list.h"
#include "host/sleep.h"
#include "keeper/loop.h"

typedef struct Sleepers {
    Loop *loop;
    void (*report)(struct Sleepers *sleepers, AttemptId target, const SleepReport *report);

    List all, takers;
    void *index; /* for tsearch() */
    Timer check_timer;
} Sleepers;

/* What a keeper's successor needs of an attempt that sleeps. `epoll_fd` is 0 for one that does not. */
typedef struct SleepState {
    int epoll_fd;
    usec_t since;
    int64_t cpu_usec;
    SocketCensus census;
} SleepState;

/* These take over the descriptor of the target's cgroup, which may be a negative errno. -EINPROGRESS stands
 * for one that has no sockets yet. */
void sleepers_count(Sleepers *sleepers, AttemptId target, int folder_fd);
void sleepers_doze(Sleepers *sleepers, AttemptId target, int folder_fd, usec_t quiet_usec);
void sleepers_resume(Sleepers *sleepers, AttemptId target, int folder_fd, const SleepState *state);

void sleepers_rouse(Sleepers *sleepers, AttemptId target);
/* For a target that is signalled or is ending. Does nothing to one that is awake. */
void sleepers_disturb(Sleepers *sleepers, AttemptId target);

bool sleepers_is_asleep(const Sleepers *sleepers, AttemptId target);
/* Whether it sleeps, and nothing has come for it up to this moment. */
bool sleepers_is_undisturbed(const Sleepers *sleepers, AttemptId target);
SleepState sleepers_state(const Sleepers *sleepers, AttemptId target);

/* To a new agent. */
void sleepers_report_all(Sleepers *sleepers);
/* Once the agent has gone: drops its requests, and wakes all but attempts. */
void sleepers_drop_requests(Sleepers *sleepers);
/* Wakes all, and frees them. */
void sleepers_close(Sleepers *sleepers);
