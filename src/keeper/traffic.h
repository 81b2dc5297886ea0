/* Attaches the traffic probes to a server's cgroup for the agent, which lacks the capabilities. The agent
 * holds the links, and so a keeper that replaces itself has nothing to pass on. */
#pragma once

#include "base/error.h"
#include "host/channel.h"
#include "host/setup_protocol.h"

/* They are loaded for the first server. */
typedef struct TrafficPrograms {
    bool is_loaded;
    int handles[TRAFFIC_HANDLE_COUNT];
} TrafficPrograms;

/* Answers MESSAGE_TRAFFIC, unless that fails. */
void traffic_attach(TrafficPrograms *programs, Channel *agent, const Packet *request);
void traffic_close(TrafficPrograms *programs);
