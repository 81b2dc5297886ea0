/* What the probes see of one server's TCP and UDP traffic. They are attached to its cgroup alone, so they
 * cost other processes nothing. They miss Unix sockets, and sockets that were made outside the cgroup. */
#pragma once

#include <stdbool.h>

#include "base/time.h"
#include "format/health.h"

/* A message that has had no answer for this long is taken to need none. */
#define TRAFFIC_PATIENCE_USEC (30 * USEC_PER_SEC)

/* The times are on CLOCK_MONOTONIC, and 0 for none. */
typedef struct Traffic {
    uint64_t packets;   /* all that have arrived */
    uint64_t visits;    /* inbound connections and health checks */
    usec_t exchange_at; /* the last payload of a request or of its answer */
    usec_t owes_at;     /* the last request by UDP, while any is unanswered */
    usec_t awaits_at;   /* its own last request to another server, likewise */
    bool answers_datagrams;
} Traffic;
