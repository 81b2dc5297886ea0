#include "keeper/traffic.h"

#include "base/log.h"
#include "base/memory.h"
#include "host/probe_map.h"
#include "keeper/setup.h"

static int load(TrafficPrograms *programs, Error *error) {
    CLEANUP(packet_clear) Packet answer = {};
    int r = setup_run(SETUP_TRAFFIC, 0, NULL, 0, &answer, error);
    if (r < 0)
        return r;
    if (answer.fd_count != 1 + TRAFFIC_HANDLE_COUNT)
        return error_errno(error, -EMFILE, "cannot take the traffic probes");
    for (TrafficHandle handle = 0; handle < TRAFFIC_HANDLE_COUNT; handle++)
        programs->handles[handle] = take_fd(&answer.fds[1 + handle]);
    programs->is_loaded = true;
    return 0;
}

static int attach(const int *handles, Channel *agent, const Message *request, int folder_fd) {
    CLEANUP(closep) int receive_fd = probe_packets_attach(handles[TRAFFIC_RECEIVE], folder_fd, false);
    CLEANUP(closep) int send_fd = probe_packets_attach(handles[TRAFFIC_SEND], folder_fd, true);
    if (receive_fd < 0 || send_fd < 0)
        return MIN(receive_fd, send_fd);
    const int fds[TRAFFIC_HANDLE_COUNT] = {
        [TRAFFIC_SERVERS_MAP] = handles[TRAFFIC_SERVERS_MAP],
        [TRAFFIC_RING] = handles[TRAFFIC_RING],
        [TRAFFIC_RECEIVE] = receive_fd,
        [TRAFFIC_SEND] = send_fd,
    };
    return channel_send_fds(agent, *request, fds, COUNT_OF(fds));
}

void traffic_attach(TrafficPrograms *programs, Channel *agent, const Packet *request) {
    Error error;
    if (!programs->is_loaded && load(programs, &error) < 0) {
        log_warning("%s", error.message);
        return;
    }
    int r = request->fd_count == 1 ? attach(programs->handles, agent, &request->message, request->fds[0])
                                   : -EMFILE;
    /* The server may have ended by now. */
    if (r < 0 && r != -ENOENT && r != -EBADF)
        log_errno(r, "cannot attach the traffic probes to a server");
}

void traffic_close(TrafficPrograms *programs) {
    for (TrafficHandle handle = 0; programs->is_loaded && handle < TRAFFIC_HANDLE_COUNT; handle++)
        close(programs->handles[handle]);
    programs->is_loaded = false;
}
