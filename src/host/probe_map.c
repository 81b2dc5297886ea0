#include "host/probe_map.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/time.h"
#include "usage_map.h"

const uint32_t probes_map_layout = USAGE_LAYOUT;

/* The kernel refuses a request with anything but zeros past the fields that it uses. */
static int map_call(enum bpf_cmd command, int map_fd, uint64_t key, struct job_counters *value,
                    uint64_t flags) {
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.map_fd = map_fd;
    request.key = (uintptr_t)&key;
    request.value = (uintptr_t)value;
    request.flags = flags;
    return syscall(SYS_bpf, command, &request, sizeof(request)) < 0 ? -errno : 0;
}

int probe_program_attach(int program_fd) {
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.raw_tracepoint.prog_fd = program_fd;
    int link_fd = (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &request, sizeof(request));
    return link_fd < 0 ? -errno : link_fd;
}

int probes_add_job(int map_fd, uint64_t cgroup_id) {
    return map_call(BPF_MAP_UPDATE_ELEM, map_fd, cgroup_id, &(struct job_counters){}, BPF_NOEXIST);
}

int probes_set_pool(int map_fd, uint64_t cgroup_id, int64_t bandwidth) {
    struct job_counters entry = {.is_pool = true, .bandwidth = bandwidth};
    return map_call(BPF_MAP_UPDATE_ELEM, map_fd, cgroup_id, &entry, BPF_ANY);
}

void probes_remove_job(int map_fd, uint64_t cgroup_id) {
    map_call(BPF_MAP_DELETE_ELEM, map_fd, cgroup_id, NULL, 0);
}

static int64_t cpu_usec(uint64_t word, usec_t now) {
    uint64_t running = word & ((UINT64_C(1) << USAGE_RUNNING_BITS) - 1);
    return (int64_t)((word + (running * (uint64_t)now << USAGE_RUNNING_BITS)) >> USAGE_RUNNING_BITS);
}

int probes_read_job(int map_fd, uint64_t cgroup_id, Usage *usage) {
    struct job_counters counters = {};
    int r = map_call(BPF_MAP_LOOKUP_ELEM, map_fd, cgroup_id, &counters, 0);
    if (r < 0)
        return r;
    usage->source = USAGE_EBPF;
    usage->cpu_usec = cpu_usec(counters.cpu, clock_usec(CLOCK_MONOTONIC));
    usage->wait_usec = counters.lost_waits > 0 ? USAGE_UNKNOWN : (int64_t)(counters.wait_nsec / 1000);
    usage->io_bytes = (int64_t)counters.io_bytes;
    usage->net_rx_bytes = (int64_t)counters.net_rx_bytes;
    usage->net_tx_bytes = (int64_t)counters.net_tx_bytes;
    return 0;
}
