/* What the probes see of one server's TCP and UDP traffic. They are attached to its cgroup alone, so they
 * cost other processes nothing. They miss Unix sockets, and sockets that were made outside the cgroup. */
#pragma once

#include <systemd/sd-event.h>

#include "format/health.h"
#include "host/attempt.h"
#include "host/setup_protocol.h"

/* A message that has had no answer for this long is taken to need none. */
#define TRAFFIC_PATIENCE_USEC (30 * USEC_PER_SEC)

/* The times are on CLOCK_MONOTONIC, and 0 for none. */
typedef struct Traffic {
    uint64_t packets;     /* all that have arrived */
    uint64_t visits;      /* inbound connections and health checks */
    usec_t exchange_at;   /* the last payload of a request or of its answer */
    usec_t owes_at;       /* the last request by UDP, while any is unanswered */
    usec_t awaits_at;     /* its own last request to another server, likewise */
    uint64_t udp_clients; /* its unconnected sockets that sent first, which look like listeners */
    bool answers_datagrams;
} Traffic;

/* `handles` are the keeper's answer to keeper_link_probe_traffic(), and stay the caller's. */

/* What the probes of all the servers of one keeper share. */
typedef struct TrafficMaps TrafficMaps;
/* An exchange has followed a gap. */
typedef void TrafficBegan(void *userdata, AttemptId target);

int traffic_maps_open(sd_event *event, const int *handles, TrafficBegan *began, void *userdata,
                      TrafficMaps **ret);
void traffic_maps_free(TrafficMaps *maps);

/* One server's. They are detached when it is freed, which must be before the maps are. */
typedef struct TrafficProbe TrafficProbe;

typedef struct TrafficTerms {
    AttemptId target;
    int folder_fd;
    usec_t gap_usec;
    const Health *health;
} TrafficTerms;

int traffic_probe_new(const TrafficMaps *maps, const int *handles, const TrafficTerms *terms,
                      TrafficProbe **ret);
void traffic_probe_free(TrafficProbe *probe);
int traffic_probe_read(const TrafficProbe *probe, Traffic *ret);
