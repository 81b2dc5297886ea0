/* A limit bounds what some of the jobs hold together, besides the host's slots: memory, a user's slots, GPUs.
 *
 * The order knows nothing of limits. When it offers a job that cannot pass one, the job steps out into a wait
 * queue, and so holds nobody up. A wait queue has one account's jobs that must pass the same limits, nearest
 * and then oldest first. It waits at whichever limit last stopped its head, and only its head returns to the
 * order. */
#pragma once

#include "base/heap.h"
#include "base/list.h"
#include "base/time.h"

#define NO_LIMIT INT64_MAX
/* The wait queues of one limit whose heads the order chooses among. The others move up as these are served.
 */
#define WAIT_QUEUES_WOKEN_MAX 16
#define RESOURCES_PER_JOB_MAX 8
#define CLAIMS_MAX (8 + RESOURCES_PER_JOB_MAX)

/* The limits on how many jobs have started, under which a job may lend its place. */
typedef enum Cap {
    CAP_ACCOUNT,
    CAP_ARRAY,
} Cap;
#define CAP_COUNT (CAP_ARRAY + 1)

typedef struct Limit {
    int64_t capacity, used;
    int64_t of_services; /* the part of `used` that no end of a job will free */
    uint8_t why;         /* the Why of a job that waits at it */
    bool seats;          /* a job holds its part while it has slots; otherwise from its start to its end */
    List wait_queues;    /* the one that has waited longest first */
    Link dirty;
    uint32_t arrangement; /* the last in which a holder was thawed for another user; see guest.h */
    uint32_t visit;       /* in which `tally` was begun */
    int64_t tally;
} Limit;

/* What one job takes of each limit. */
typedef struct Claims {
    size_t count;
    Limit *limits[CLAIMS_MAX];
    int64_t amounts[CLAIMS_MAX];
} Claims;

typedef struct WaitQueue {
    const void *owner;
    int sort; /* tells apart jobs that must not wait behind each other, though their limits are the same */
    Claims claims; /* only the limits count */
    Limit *limit;
    Heap jobs;
    usec_t refused_at; /* when it was first woken in vain since it was last served, or USEC_NEVER */
    Link of_limit;
} WaitQueue;

static inline int64_t claims_on(const Claims *claims, const Limit *limit) {
    for (size_t i = 0; i < claims->count; i++)
        if (claims->limits[i] == limit)
            return claims->amounts[i];
    return 0;
}
