#include "host/probe_map.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "base/time.h"
#include "usage_map.h"

/* A job polls for a lock from its second refusal within the first of these, until the second passes without
 * one. A single try, such as SQLite's when it closes a database, is no wait. */
#define POLL_GAP_MAX_USEC USEC_PER_MINUTE
#define POLL_LASTS_USEC (2 * USEC_PER_SEC)
#define DEVICE_MINOR_BITS 20

const uint32_t probes_map_layout = USAGE_LAYOUT;

/* The kernel refuses a request with anything but zeros past the fields that it uses. */
static int map_call(enum bpf_cmd command, int map_fd, const void *key, void *value, uint64_t flags) {
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.map_fd = map_fd;
    request.key = (uintptr_t)key;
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

int probe_packets_attach(int program_fd, int folder_fd, bool sent) {
    union bpf_attr request;
    memset(&request, 0, sizeof(request));
    request.link_create.prog_fd = program_fd;
    request.link_create.target_fd = folder_fd;
    request.link_create.attach_type = sent ? BPF_CGROUP_INET_EGRESS : BPF_CGROUP_INET_INGRESS;
    int link_fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
    return link_fd < 0 ? -errno : link_fd;
}

int probes_add_job(int map_fd, uint64_t cgroup_id) {
    return map_call(BPF_MAP_UPDATE_ELEM, map_fd, &cgroup_id, &(struct job_counters){}, BPF_NOEXIST);
}

int probes_set_pool(int map_fd, uint64_t cgroup_id, int64_t bandwidth) {
    struct job_counters entry = {.is_pool = true, .bandwidth = bandwidth};
    return map_call(BPF_MAP_UPDATE_ELEM, map_fd, &cgroup_id, &entry, BPF_ANY);
}

void probes_remove_job(int map_fd, uint64_t cgroup_id) {
    map_call(BPF_MAP_DELETE_ELEM, map_fd, &cgroup_id, NULL, 0);
}

static int64_t cpu_usec(uint64_t word, usec_t now) {
    uint64_t running = word & ((UINT64_C(1) << USAGE_RUNNING_BITS) - 1);
    return (int64_t)((word + (running * (uint64_t)now << USAGE_RUNNING_BITS)) >> USAGE_RUNNING_BITS);
}

int probes_read_job(int map_fd, uint64_t cgroup_id, Usage *usage) {
    struct job_counters counters = {};
    int r = map_call(BPF_MAP_LOOKUP_ELEM, map_fd, &cgroup_id, &counters, 0);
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

void probes_visit_wanted(int refusals_fd,
                         bool (*visit)(uint64_t cgroup_id, const FileLock *lock, void *userdata),
                         void *userdata) {
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    struct refused_lock next = {};
    bool has_next = map_call(BPF_MAP_GET_NEXT_KEY, refusals_fd, NULL, &next, 0) >= 0;
    /* The walk begins again whenever the probes evict the key that it is at. */
    for (size_t i = 0; has_next && i < REFUSALS_MAX; i++) {
        struct refused_lock key = next;
        struct refusal_times times = {};
        has_next = map_call(BPF_MAP_GET_NEXT_KEY, refusals_fd, &key, &next, 0) >= 0;
        if (map_call(BPF_MAP_LOOKUP_ELEM, refusals_fd, &key, &times, 0) < 0)
            continue;
        usec_t last_at = (usec_t)(times.last_nsec / 1000), previous_at = (usec_t)(times.previous_nsec / 1000);
        dev_t device = makedev(key.device >> DEVICE_MINOR_BITS, key.device & ((1U << DEVICE_MINOR_BITS) - 1));
        FileLock lock = {key.inode,
                         device,
                         key.first,
                         key.last,
                         .is_flock = key.is_flock,
                         .is_exclusive = key.is_exclusive,
                         .is_request = key.has_blocked};
        bool polls =
            now - last_at < POLL_LASTS_USEC && previous_at > 0 && last_at - previous_at < POLL_GAP_MAX_USEC;
        bool is_wanted = (key.has_blocked || polls) && visit(key.job, &lock, userdata);
        if (!is_wanted && now - last_at > POLL_GAP_MAX_USEC)
            map_call(BPF_MAP_DELETE_ELEM, refusals_fd, &key, NULL, 0);
    }
}
