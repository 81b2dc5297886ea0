#include "setup/load_traffic.h"

#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/memory.h"
#include "host/setup_protocol.h"
#include "traffic.skel.h"

DEFINE_CLEANUP(struct traffic_bpf *, traffic_bpf__destroy)

int load_traffic(Packet *answer, Error *error) {
    libbpf_set_print(NULL);
    CLEANUP(traffic_bpf__destroyp) struct traffic_bpf *probes = traffic_bpf__open_and_load();
    if (!probes)
        return error_errno(error, -errno, "the kernel did not load the traffic probes");
    const int fds[TRAFFIC_HANDLE_COUNT] = {
        [TRAFFIC_SERVERS_MAP] = bpf_map__fd(probes->maps.servers),
        [TRAFFIC_RING] = bpf_map__fd(probes->maps.ring),
        [TRAFFIC_RECEIVE] = bpf_program__fd(probes->progs.server_receives),
        [TRAFFIC_SEND] = bpf_program__fd(probes->progs.server_sends),
    };
    for (TrafficHandle handle = 0; handle < TRAFFIC_HANDLE_COUNT; handle++) {
        int fd = fcntl(fds[handle], F_DUPFD_CLOEXEC, 0);
        if (fd < 0)
            return error_errno(error, -errno, "cannot pass on the traffic probes");
        answer->fds[answer->fd_count++] = fd;
    }
    return 0;
}
