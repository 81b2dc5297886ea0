/* The eBPF probes, which the keeper holds by their descriptors. */
#pragma once

#include "keeper/traffic.h"

/* Zeroed, there are none. */
typedef struct Probes {
    uint32_t layout; /* of their maps */
    int handles[PROBE_HANDLE_COUNT];
    int hooks[PROBE_HOOK_COUNT]; /* the links of the programs, or 0 while they are detached */
    TrafficPrograms traffic;
} Probes;

/* jobs_fd is the v2 folder of the jobs' cgroups, which lie `depth` levels deeper than the caller's own.
 * Earlier probes of this build's layout pass on their counts, and stay if the new ones cannot be loaded. */
int probes_load(Probes *probes, int jobs_fd, int depth, Error *error);
void probes_close(Probes *probes);

static inline bool probes_are_loaded(const Probes *probes) {
    return probes->layout != 0;
}

/* The scheduler, block and lock hooks cost every process on the host a little, so they are attached only
 * while needed. Both are safe to repeat. */
int probes_attach(Probes *probes);
void probes_detach(Probes *probes);
