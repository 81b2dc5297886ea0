/* What the keeper reports on a server that may sleep: an attempt, or any other cgroup that the agent names.
 * docs/keeper.md says how it is put to sleep and woken. */
#pragma once

#include "host/attempt.h"

/* What one census examines at most. A server that has more stays awake. */
#define CENSUS_DESCRIPTORS_MAX 50000
#define CENSUS_SOCKETS_MAX 4096

/* The name of a cgroup that is no attempt. The key is any number that tells it from the other such. It sleeps
 * only while the agent that asked is there, and is also woken within a second if any of its processes runs.
 */
static inline AttemptId sleep_target_of_key(uint64_t key) {
    return (AttemptId){key, 0};
}

/* These numbers and structs are a part of host/protocol.h. */

typedef enum SleepObstacle {
    OBSTACLE_NONE,
    OBSTACLE_CONNECTION, /* an inbound one is open; `detail` is its peer */
    OBSTACLE_UNREAD,     /* input waits for it; `detail` says where */
    OBSTACLE_SENDING,    /* it is connecting to `detail`, or has data for it that has not gone */
    OBSTACLE_TRAFFIC,    /* something came or went while it was being put to sleep */
    /* With the next three the census is not whole. */
    OBSTACLE_TOO_MANY, /* descriptors or sockets */
    OBSTACLE_ERROR,    /* `error` is an errno; ENOENT if the target is ending, or is not held */
    OBSTACLE_SLOW,     /* the census or the freeze took too long */
    OBSTACLE_FROZEN,   /* by somebody else */
} SleepObstacle;

/* A socket that several processes have counts once. An address reads "127.0.0.1:80", "[::]:80",
 * "udp 0.0.0.0:53", "/run/a.sock" or "@abstract". All text is printable ASCII. */
typedef struct SocketCensus {
    uint32_t obstacle; /* the first that applies */
    int32_t error;
    uint32_t listeners;      /* and datagram sockets that are bound and have no peer */
    uint32_t unix_listeners; /* of those */
    uint16_t udp_listeners;  /* likewise */
    uint16_t udp_unnamed;    /* of those: on any address and a high port, like one that has only sent */
    uint32_t inbound;        /* open connections that it accepted from others */
    uint32_t outbound;       /* open connections that it made to others */
    uint32_t internal;       /* connections to its own listeners */
    usec_t datagram_at;      /* CLOCK_MONOTONIC, of the last that it read from a UDP listener; 0 for none */
    char listening[128];     /* the distinct addresses that fit, with ", " between them */
    char detail[72];
} SocketCensus;

typedef enum SleepNews {
    SLEEP_COUNTED, /* the answer to a census */
    SLEEP_REFUSED, /* it stays awake, and the census has the obstacle */
    SLEEP_ASLEEP,
    SLEEP_WOKE,
} SleepNews;

typedef enum WakeCause {
    WAKE_REQUEST, /* something came to a listener */
    WAKE_DATA,    /* or on another socket */
    WAKE_ASKED,   /* the answer to keeper_link_rouse() */
    WAKE_OTHER,   /* it was signalled, is ending, or was thawed by somebody else */
} WakeCause;

typedef struct SleepReport {
    uint32_t news;
    uint32_t cause; /* for SLEEP_WOKE, which has no census */
    usec_t at;      /* CLOCK_MONOTONIC: when it was counted, fell asleep or woke */
    SocketCensus census;
} SleepReport;

static inline bool census_is_whole(const SocketCensus *census) {
    return census->obstacle < OBSTACLE_TOO_MANY || census->obstacle > OBSTACLE_SLOW;
}

/* A clause such as "a connection from 10.0.0.7:51234 is open", for the caller to free. NULL if there is no
 * obstacle. */
char *census_obstacle_text(const SocketCensus *census);
