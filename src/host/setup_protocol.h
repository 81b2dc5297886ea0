/* How the keeper talks to nigh-setup, which does for it what needs libsystemd or libbpf. Its standard input
 * is a socket with one packet each way. The answer's first descriptor is a parcel that is empty, or has an
 * error. */
#pragma once

#define SETUP_PROGRAM "nigh-setup"

/* A request's type. */
typedef enum SetupTask {
    /* value: whether the keeper can write its cgroup. It moves the keeper into a scope if it needs one. */
    SETUP_SCOPE = 1,
    /* value: how many levels deeper than the keeper's cgroup the jobs' lie. Its descriptors are the jobs'
     * folder and, to go on counting in them, the maps of earlier probes. The answer has one for each
     * ProbeHandle. */
    SETUP_PROBES,
    /* The answer has a descriptor for each TrafficHandle. */
    SETUP_TRAFFIC,
} SetupTask;

typedef enum ProbeHandle {
    PROBE_JOBS_MAP,
    PROBE_WAITING_MAP,
    PROBE_TURNS_MAP,
    PROBE_RECEIVE_LINK,
    PROBE_SEND_LINK,
    PROBE_REFUSALS_MAP, /* which is not passed on */
    PROBE_BIO_PROGRAM,
    PROBE_SWITCH_PROGRAM,
    PROBE_WAKEUP_PROGRAM,
    PROBE_NEW_TASK_PROGRAM,
    PROBE_FLOCK_PROGRAM,
    PROBE_POSIX_LOCK_PROGRAM,
    PROBE_HANDLE_COUNT,
} ProbeHandle;
#define PROBE_MAP_COUNT PROBE_RECEIVE_LINK
#define PROBE_HOOK_COUNT (PROBE_HANDLE_COUNT - PROBE_BIO_PROGRAM)

/* The last two are programs, and in the keeper's answer to the agent their links. */
typedef enum TrafficHandle {
    TRAFFIC_SERVERS_MAP,
    TRAFFIC_RING,
    TRAFFIC_RECEIVE,
    TRAFFIC_SEND,
    TRAFFIC_HANDLE_COUNT,
} TrafficHandle;
