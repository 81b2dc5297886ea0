/* A shortage of the host's memory: when there is one, what to do about it, and who pays. */
#pragma once

#include "core/job.h"

/* How long a stall is remembered: a few of PSI's windows, and less than the usual patience, so that a single
 * stall costs no job. */
#define SHORTAGE_STALL_USEC (6 * USEC_PER_SEC)
/* For how long memory must suffice before jobs start again, and be short after a job has been given up. */
#define SHORTAGE_SETTLE_USEC (2 * USEC_PER_SEC)

typedef struct MemoryReading {
    int64_t total_bytes, available_bytes;
    int64_t reserve_bytes; /* what should be available */
    usec_t stalled_at;     /* when tasks last waited for memory; without PSI, now */
    bool reclaiming;
    bool giving_up; /* the last job that was given up has not gone yet */
} MemoryReading;

/* Each step includes those before it. */
typedef enum Relief {
    RELIEF_NONE,
    RELIEF_HOLD,
    RELIEF_RECLAIM,
    RELIEF_GIVE_UP,
} Relief;

/* All zero when there is none. */
typedef struct Shortage {
    bool present;
    usec_t since, seen_at, spare_until;
} Shortage;

/* With a patience of 0, no job is ever given up. */
Relief shortage_observe(Shortage *shortage, const MemoryReading *reading, usec_t patience_usec, usec_t now);

typedef struct Holding {
    Job *job;
    int64_t bytes;
    bool surplus; /* it is out and frozen, and its user is past their share of the frozen set */
} Holding;

/* The job to give up, or NULL if that would be unjust or of no use. Reorders the holdings. */
Job *shortage_choose(Holding holdings[], size_t count, const MemoryReading *reading);
