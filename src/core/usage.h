/* What a job has used. */
#pragma once

#include <stdint.h>

/* A reading that the host cannot give. */
#define USAGE_UNKNOWN INT64_C(-1)

typedef enum UsageSource {
    USAGE_NONE, /* the job never ran */
    USAGE_CGROUP,
    USAGE_EBPF,
} UsageSource;

typedef struct Usage {
    UsageSource source;
    int64_t cpu_usec;
    int64_t wait_usec; /* runnable, but not on a CPU */
    int64_t memory_peak_bytes;
    int64_t io_bytes;
    int64_t net_rx_bytes;
    int64_t net_tx_bytes;
} Usage;

#define USAGE_EMPTY                                                                                          \
    ((Usage){USAGE_NONE, USAGE_UNKNOWN, USAGE_UNKNOWN, USAGE_UNKNOWN, USAGE_UNKNOWN, USAGE_UNKNOWN,          \
             USAGE_UNKNOWN})

/* Adds a later attempt's use to a job's total. */
void usage_add(Usage *total, const Usage *attempt);

/* NULL for USAGE_NONE. */
const char *usage_source_name(UsageSource source);
