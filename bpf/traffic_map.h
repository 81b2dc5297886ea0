/* What the traffic probes and the agent share: a value for each cgroup that they are attached to. An agent
 * refuses a value of another size than its own, so any change of the layout must change that. */
#pragma once

#include <linux/types.h>

#define TRAFFIC_PATH_MAX 120
#define TRAFFIC_PATIENCE_NSEC (30 * 1000000000ULL)

/* The times are on CLOCK_MONOTONIC. */
struct server_traffic {
    /* Written once by the agent. */
    __u64 name[2];  /* goes into the ring with an exchange that follows a gap */
    __u64 gap_nsec; /* 0 until then */
    __u32 health_client[4];
    __u32 has_health_client, health_path_length;
    char health_path[TRAFFIC_PATH_MAX];

    __u64 packets, visits, exchange_at;
    __s64 owed; /* answers to datagrams */
    __u64 owes_at, answers_datagrams;
    __s64 awaited;     /* replies on its own connections */
    __u64 awaits_at;   /* when that count began */
    __u64 udp_clients; /* unconnected sockets that have sent before they received, closed ones too */
};
