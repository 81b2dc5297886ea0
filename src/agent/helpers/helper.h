/* A helper is a process that the keeper runs with a user's rights, but which is no job: it takes no slot and
 * is not stored. It is how the agent gets at a user's files and commands without touching them as root. */
#pragma once

#include "agent/helpers/launch.h"

#define HELPERS_PER_USER_MAX 256

typedef struct Helper Helper;

/* The helpers that a job has just one of. The keeper holds these numbers, and random ones are odd. */
typedef enum HelperOnce {
    ONCE_NOT,
    ONCE_CLEANUP,
    ONCE_LATE,
    ONCE_READY,
    ONCE_END,
} HelperOnce;

typedef struct HelperRequest {
    const Identity *identity;
    const Origin *origin;
    Strv argv;
    ProcessLimits limits;
    const char *units;   /* see SpawnRequest */
    JobId job;           /* that it is about, or 0; it becomes NIGH_JOB_ID */
    const int *stdio;    /* three descriptors, which stay the caller's; NULL appends to the ended job's log */
    usec_t timeout_usec; /* 0 for none */
    /* Called once, unless it is abandoned. The helper is freed afterwards. May be NULL. */
    void (*done)(void *userdata, const AttemptEnd *end);
    void *userdata;
    /* It gets helper_once_id(), so the keeper ignores a repeat, and holds the end until the caller releases
     * it. The caller also bounds how many there are. */
    HelperOnce once;
    bool is_bounded; /* by the caller, so that it is not refused for their number */
} HelperRequest;

static inline AttemptId helper_once_id(JobId job, HelperOnce once) {
    return (AttemptId){job, ATTEMPT_HELPER | 2 * (once - ONCE_CLEANUP)};
}

/* -EDQUOT if the user has too many. `ret` may be NULL. */
int helper_start(Agent *agent, const HelperRequest *request, Helper **ret);
/* Runs shell text as a job's user, in its surroundings and with NIGH_JOB_NAME. That fills in the request's
 * identity, origin, argv and stdio. */
int helper_start_script(Agent *agent, Launch *launch, char *script, bool silent, HelperRequest request);
/* Adds NIGH_JOB_STATE and the other variables that say how an ended job went. */
void helper_add_outcome(Launch *launch, const StoredJob *job);
/* Stops it, and calls nobody. Takes NULL. */
void helper_abandon(Helper *helper);

/* The keeper's reports. An earlier agent's helper gets a minute to finish. */
void helper_started(Agent *agent, AttemptId id);
void helper_ended(Agent *agent, const AttemptEnd *end);
/* After the keeper has gone: reports each as lost. */
void helpers_lose(Agent *agent);
/* Whether one has an end to wait for. Those without a time limit only watch, and can be started again. */
bool helpers_have_work(const Agent *agent);
