#include "setup/load_probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/memory.h"
#include "host/setup_protocol.h"
#include "usage.skel.h"

DEFINE_CLEANUP(struct usage_bpf *, usage_bpf__destroy)

static int load(struct usage_bpf *probes, const int *earlier_maps) {
    int r;
    if (earlier_maps && ((r = bpf_map__reuse_fd(probes->maps.jobs, earlier_maps[PROBE_JOBS_MAP])) < 0 ||
                         (r = bpf_map__reuse_fd(probes->maps.waiting, earlier_maps[PROBE_WAITING_MAP])) < 0 ||
                         (r = bpf_map__reuse_fd(probes->maps.turns, earlier_maps[PROBE_TURNS_MAP])) < 0))
        return r;
    return usage_bpf__load(probes);
}

/* This process is in the keeper's cgroup. */
static int find_job_level(struct usage_bpf *probes, int64_t depth) {
    struct bpf_test_run_opts run = {.sz = sizeof(run)};
    if (bpf_prog_test_run_opts(bpf_program__fd(probes->progs.caller_level), &run) < 0)
        return -errno;
    probes->bss->job_level = run.retval + depth;
    return 0;
}

static int add_handles(const struct usage_bpf *probes, int jobs_fd, Packet *answer) {
    const int fds[PROBE_HANDLE_COUNT] = {
        [PROBE_JOBS_MAP] = bpf_map__fd(probes->maps.jobs),
        [PROBE_WAITING_MAP] = bpf_map__fd(probes->maps.waiting),
        [PROBE_TURNS_MAP] = bpf_map__fd(probes->maps.turns),
        [PROBE_RECEIVE_LINK] = bpf_program__fd(probes->progs.on_receive),
        [PROBE_SEND_LINK] = bpf_program__fd(probes->progs.on_send),
        [PROBE_REFUSALS_MAP] = bpf_map__fd(probes->maps.refusals),
        [PROBE_BIO_PROGRAM] = bpf_program__fd(probes->progs.on_bio),
        [PROBE_SWITCH_PROGRAM] = bpf_program__fd(probes->progs.on_switch),
        [PROBE_WAKEUP_PROGRAM] = bpf_program__fd(probes->progs.on_wakeup),
        [PROBE_NEW_TASK_PROGRAM] = bpf_program__fd(probes->progs.on_new_task),
        [PROBE_FLOCK_PROGRAM] = bpf_program__fd(probes->progs.on_flock),
        [PROBE_POSIX_LOCK_PROGRAM] = bpf_program__fd(probes->progs.on_posix_lock),
    };
    for (ProbeHandle handle = 0; handle < PROBE_HANDLE_COUNT; handle++) {
        int fd = handle == PROBE_RECEIVE_LINK
                     ? bpf_link_create(fds[handle], jobs_fd, BPF_CGROUP_INET_INGRESS, NULL)
                 : handle == PROBE_SEND_LINK
                     ? bpf_link_create(fds[handle], jobs_fd, BPF_CGROUP_INET_EGRESS, NULL)
                     : fcntl(fds[handle], F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return -errno;
        answer->fds[answer->fd_count++] = fd;
    }
    return 0;
}

int load_probes(const Packet *request, Packet *answer, Error *error) {
    /* libbpf explains a refusal in dozens of lines, and the keeper wants one. */
    libbpf_set_print(NULL);
    CLEANUP(usage_bpf__destroyp) struct usage_bpf *probes = usage_bpf__open();
    int r = probes ? load(probes, request->fd_count > PROBE_MAP_COUNT ? request->fds + 1 : NULL) : -errno;
    if (r == -EPERM)
        return error_set(error, EPERM, "loading eBPF needs root, or CAP_BPF, CAP_PERFMON and CAP_NET_ADMIN");
    if (r < 0)
        return error_errno(error, r, "the kernel, which needs eBPF and BTF, did not load the probes");
    if ((r = find_job_level(probes, request->message.value)) < 0 ||
        (r = add_handles(probes, request->fds[0], answer)) < 0)
        return error_errno(error, r, "cannot attach the eBPF probes");
    return 0;
}
