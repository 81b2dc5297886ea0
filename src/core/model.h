/* The words of nigh's model, and their names in commands, JSON and the store. */
#pragma once

#include <stdint.h>

typedef uint64_t JobId; /* from 1; never reused */

/* Ids are JSON numbers, so they stay exact in every reader. */
#define JOB_ID_MAX (UINT64_C(1) << 53)

/* CPU weights are cgroup v2's. An idle job runs only on a CPU that nothing else wants. */
#define WEIGHT_IDLE 0
#define WEIGHT_MIN 1
#define WEIGHT_MAX 10000

typedef enum __attribute__((packed)) JobState {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_FROZEN,
    JOB_DONE,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_LOST,
} JobState;
#define JOB_STATE_COUNT (JOB_LOST + 1)

/* Nearest first. */
typedef enum __attribute__((packed)) Proximity {
    PROXIMITY_IN,
    PROXIMITY_NEAR,
    PROXIMITY_DISTANT,
    PROXIMITY_OUT,
    PROXIMITY_CLOSED,
} Proximity;
#define PROXIMITY_COUNT (PROXIMITY_CLOSED + 1)

/* How a job gives way to a better one. */
typedef enum __attribute__((packed)) Preempt {
    PREEMPT_FREEZE,
    PREEMPT_WEIGHT,
    PREEMPT_REQUEUE,
    PREEMPT_NEVER, /* to its user's other jobs; otherwise as PREEMPT_WEIGHT */
} Preempt;

/* What a job wants most of its pool. */
typedef enum __attribute__((packed)) JobClass {
    CLASS_AUTO,
    CLASS_TIME,
    CLASS_BANDWIDTH,
} JobClass;

/* What an earlier job must do before a later one may start. */
typedef enum Dependency {
    DEPENDENCY_SUCCESS,
    DEPENDENCY_END,
    DEPENDENCY_FAILURE, /* end in any state but done */
    DEPENDENCY_START,   /* or end without one */
} Dependency;
#define DEPENDENCY_COUNT (DEPENDENCY_START + 1)

/* Each ends in NULL. */
extern const char *const job_state_names[], *const proximity_names[], *const preempt_names[];
extern const char *const class_names[];

/* The index of a name, in any letter case, or -1. */
int name_index(const char *const names[], const char *name);
