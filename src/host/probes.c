#include "host/probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/memory.h"
#include "base/time.h"
#include "usage.skel.h"
#include "usage_map.h"

const uint32_t probes_map_layout = USAGE_LAYOUT;

struct Probes {
    struct usage_bpf *skeleton;
};

void probes_free(Probes *probes) {
    if (!probes)
        return;
    usage_bpf__destroy(probes->skeleton);
    free(probes);
}
DEFINE_CLEANUP(Probes *, probes_free)

static int find_job_level(struct usage_bpf *skeleton, int depth) {
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    int r = bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.caller_level), &run);
    if (r < 0)
        return r;
    skeleton->bss->job_level = run.retval + depth;
    return 0;
}

static int attach_network(struct usage_bpf *skeleton, int jobs_fd) {
    skeleton->links.on_receive = bpf_program__attach_cgroup(skeleton->progs.on_receive, jobs_fd);
    if (!skeleton->links.on_receive)
        return -errno;
    skeleton->links.on_send = bpf_program__attach_cgroup(skeleton->progs.on_send, jobs_fd);
    return skeleton->links.on_send ? 0 : -errno;
}

static int load(struct usage_bpf *skeleton, const ProbeHandles *earlier) {
    int r;
    if (earlier->layout == USAGE_LAYOUT &&
        ((r = bpf_map__reuse_fd(skeleton->maps.jobs, earlier->jobs_map)) < 0 ||
         (r = bpf_map__reuse_fd(skeleton->maps.waiting, earlier->waiting_map)) < 0 ||
         (r = bpf_map__reuse_fd(skeleton->maps.turns, earlier->turns_map)) < 0))
        return r;
    return usage_bpf__load(skeleton);
}

int probes_load(int jobs_fd, int depth, const ProbeHandles *earlier, Probes **ret, Error *error) {
    /* libbpf explains a refusal in dozens of lines, and the caller wants one. */
    libbpf_set_print(NULL);
    CLEANUP(probes_freep) Probes *probes = NEW(Probes);
    probes->skeleton = usage_bpf__open();
    int r = probes->skeleton ? load(probes->skeleton, earlier) : -errno;
    if (r == -EPERM)
        return error_set(error, EPERM, "loading eBPF needs root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN");
    if (r < 0)
        return error_errno(error, r, "the kernel, which needs eBPF and BTF, did not load the probes");

    r = find_job_level(probes->skeleton, depth);
    if (r >= 0)
        r = attach_network(probes->skeleton, jobs_fd);
    if (r >= 0)
        r = probes_attach(probes);
    if (r < 0)
        return error_errno(error, r, "cannot attach the eBPF probes");
    *ret = TAKE(probes);
    return 0;
}

static int link_fd(const struct bpf_link *link) {
    return link ? bpf_link__fd(link) : 0;
}

ProbeHandles probes_handles(const Probes *probes) {
    const struct usage_bpf *skeleton = probes->skeleton;
    return (ProbeHandles){
        .layout = USAGE_LAYOUT,
        .jobs_map = bpf_map__fd(skeleton->maps.jobs),
        .waiting_map = bpf_map__fd(skeleton->maps.waiting),
        .turns_map = bpf_map__fd(skeleton->maps.turns),
        .on_receive = link_fd(skeleton->links.on_receive),
        .on_send = link_fd(skeleton->links.on_send),
        .on_bio = link_fd(skeleton->links.on_bio),
        .on_wakeup = link_fd(skeleton->links.on_wakeup),
        .on_new_task = link_fd(skeleton->links.on_new_task),
        .on_switch = link_fd(skeleton->links.on_switch),
    };
}

/* Bytes count twice while two sets of probes are attached, so those hooks go first. CPU time does not, since
 * the two share each CPU's turn. */
void probe_handles_close(ProbeHandles *handles) {
    const int fds[] = {handles->on_receive, handles->on_send,     handles->on_bio,
                       handles->on_switch,  handles->on_wakeup,   handles->on_new_task,
                       handles->jobs_map,   handles->waiting_map, handles->turns_map};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] > 0)
            close(fds[i]);
    *handles = (ProbeHandles){};
}

int probes_map_fd(const Probes *probes) {
    return bpf_map__fd(probes->skeleton->maps.jobs);
}

int probes_attach(Probes *probes) {
    /* This passes over programs that have a link already. */
    return usage_bpf__attach(probes->skeleton);
}

static void detach(struct bpf_link **link) {
    bpf_link__destroy(TAKE(*link));
}

void probes_detach(Probes *probes) {
    detach(&probes->skeleton->links.on_wakeup);
    detach(&probes->skeleton->links.on_new_task);
    detach(&probes->skeleton->links.on_switch);
    detach(&probes->skeleton->links.on_bio);
}

int probes_add_job(int map_fd, uint64_t cgroup_id) {
    return bpf_map_update_elem(map_fd, &cgroup_id, &(struct job_counters){}, BPF_NOEXIST);
}

int probes_set_pool(int map_fd, uint64_t cgroup_id, int64_t bandwidth) {
    struct job_counters entry = {.is_pool = true, .bandwidth = bandwidth};
    return bpf_map_update_elem(map_fd, &cgroup_id, &entry, BPF_ANY);
}

void probes_remove_job(int map_fd, uint64_t cgroup_id) {
    bpf_map_delete_elem(map_fd, &cgroup_id);
}

static int64_t cpu_usec(uint64_t word, usec_t now) {
    uint64_t running = word & ((UINT64_C(1) << USAGE_RUNNING_BITS) - 1);
    return (int64_t)((word + (running * (uint64_t)now << USAGE_RUNNING_BITS)) >> USAGE_RUNNING_BITS);
}

int probes_read_job(int map_fd, uint64_t cgroup_id, Usage *usage) {
    struct job_counters counters;
    int r = bpf_map_lookup_elem(map_fd, &cgroup_id, &counters);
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
