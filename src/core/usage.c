#include "core/usage.h"

#include "base/macro.h"

static void add_reading(int64_t *total, int64_t reading) {
    if (reading != USAGE_UNKNOWN)
        *total = MAX(*total, 0) + reading;
}

void usage_add(Usage *total, const Usage *attempt) {
    if (attempt->source == USAGE_NONE)
        return;
    total->source = attempt->source;
    add_reading(&total->cpu_usec, attempt->cpu_usec);
    add_reading(&total->wait_usec, attempt->wait_usec);
    add_reading(&total->io_bytes, attempt->io_bytes);
    add_reading(&total->net_rx_bytes, attempt->net_rx_bytes);
    add_reading(&total->net_tx_bytes, attempt->net_tx_bytes);
    total->memory_peak_bytes = MAX(total->memory_peak_bytes, attempt->memory_peak_bytes);
}

const char *usage_source_name(UsageSource source) {
    return source == USAGE_EBPF ? "ebpf" : source == USAGE_CGROUP ? "cgroup" : NULL;
}
