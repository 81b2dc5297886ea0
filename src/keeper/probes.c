#include "keeper/probes.h"

#include "base/memory.h"
#include "host/probe_map.h"
#include "keeper/setup.h"

static void close_all(int *fds, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fds[i] > 0)
            close(fds[i]);
    memset(fds, 0, count * sizeof(*fds));
}

int probes_attach(Probes *probes) {
    for (size_t i = 0; i < PROBE_HOOK_COUNT; i++) {
        /* Probes that were kept from an earlier keeper may lack a program. */
        int program_fd = probes->handles[PROBE_BIO_PROGRAM + i];
        if (program_fd == 0)
            continue;
        int link_fd = probes->hooks[i] ?: probe_program_attach(program_fd);
        if (link_fd < 0)
            return link_fd;
        probes->hooks[i] = link_fd;
    }
    return 0;
}

void probes_detach(Probes *probes) {
    close_all(probes->hooks, PROBE_HOOK_COUNT);
}

void probes_close(Probes *probes) {
    close_all(probes->handles, PROBE_HANDLE_COUNT);
    probes_detach(probes);
    traffic_close(&probes->traffic);
    probes->layout = 0;
}

int probes_load(Probes *probes, int jobs_fd, int depth, Error *error) {
    if (probes->layout != probes_map_layout)
        probes_close(probes);
    int fds[1 + PROBE_MAP_COUNT] = {jobs_fd};
    memcpy(fds + 1, probes->handles, PROBE_MAP_COUNT * sizeof(int));
    CLEANUP(packet_clear) Packet answer = {};
    int r =
        setup_run(SETUP_PROBES, depth, fds, probes_are_loaded(probes) ? COUNT_OF(fds) : 1, &answer, error);
    if (r < 0)
        return r;
    if (answer.fd_count != 1 + PROBE_HANDLE_COUNT)
        return error_errno(error, -EMFILE, "cannot take the eBPF probes");

    Probes loaded = {probes_map_layout};
    for (ProbeHandle handle = 0; handle < PROBE_HANDLE_COUNT; handle++)
        loaded.handles[handle] = take_fd(&answer.fds[1 + handle]);
    if ((r = probes_attach(&loaded)) < 0) {
        probes_close(&loaded);
        return error_errno(error, r, "cannot attach the eBPF probes");
    }
    /* The earlier ones go last, so that no turn on a CPU is missed. None counts twice, since both sets share
     * the map of turns. Bytes do, for this moment. */
    probes_close(probes);
    *probes = loaded;
    return 0;
}
