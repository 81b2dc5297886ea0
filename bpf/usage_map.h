/* What the probes and their readers share: a hash map from a job's cgroup id to its counters. The keeper adds
 * and removes entries, and the probes only count in those that exist. */
#pragma once

#include <linux/types.h>

/* A new agent may read an old keeper's map, and a new keeper takes over all three maps of the one that it
 * replaces. A new counter takes a spare field; any other change to one of them takes a new number. */
#define USAGE_LAYOUT 1

#define USAGE_MAX_JOBS 8192
#define USAGE_RUNNING_BITS 14

struct job_counters {
    /* One word, so that a reader sees both parts at one instant. The low bits count the tasks that are on a
     * CPU. The rest is the microseconds of finished turns, less the CLOCK_MONOTONIC time at which each
     * unfinished turn began. */
    __u64 cpu;
    __u64 wait_nsec;
    __u64 lost_waits;
    __u64 io_bytes;
    __u64 net_rx_bytes;
    __u64 net_tx_bytes;
    /* The agent adds an entry for each pool's cgroup, which uses only these. */
    __u64 is_pool;
    __u64 bandwidth;              /* bytes a second, each way; 0 for no limit */
    __u64 rx_paid_at, tx_paid_at; /* when the bytes that have passed would have, at that rate */
    __u64 spare[2];
};

/* Another map has the file locks that jobs have been refused, or have blocked for. The probes add entries,
 * and remove a blocked job's when it gets the lock. The agent removes stale ones. A new keeper begins it
 * afresh. */
#define REFUSALS_MAX 4096

struct refused_lock {
    __u64 job;
    __u64 inode;
    __s64 first, last;
    __u32 device; /* the major number is above the low 20 bits */
    __u8 is_flock, is_exclusive;
    __u16 has_blocked;
};

/* On CLOCK_MONOTONIC. */
struct refusal_times {
    __u64 last_nsec;
    __u64 previous_nsec; /* 0 after the first */
};
