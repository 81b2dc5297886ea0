#include "host/traffic.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>

#include "base/memory.h"
#include "host/cgroupfs.h"
#include "traffic_map.h"

_Static_assert(HEALTH_PATH_MAX == TRAFFIC_PATH_MAX, "the probes must take every path");
_Static_assert(TRAFFIC_PATIENCE_USEC * 1000 == TRAFFIC_PATIENCE_NSEC, "the probes must wait as long");

struct TrafficMaps {
    int servers_fd, ring_fd;
    struct ring_buffer *ring;
    sd_event_source *source;
    TrafficBegan *began;
    void *userdata;
};

struct TrafficProbe {
    const TrafficMaps *maps;
    uint64_t cgroup_id;
    int receive_fd, send_fd;
};

static int on_record(void *userdata, void *record, size_t size) {
    const TrafficMaps *maps = userdata;
    const uint64_t *name = record;
    maps->began(maps->userdata, (AttemptId){name[0], (uint32_t)name[1]});
    return 0;
}

static int on_ring(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    const TrafficMaps *maps = userdata;
    ring_buffer__consume(maps->ring);
    return 0;
}

static int copy_fd(int fd, int *ret) {
    *ret = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return *ret < 0 ? -errno : 0;
}

void traffic_maps_free(TrafficMaps *maps) {
    if (!maps)
        return;
    sd_event_source_disable_unref(maps->source);
    ring_buffer__free(maps->ring);
    closep(&maps->servers_fd);
    closep(&maps->ring_fd);
    free(maps);
}
DEFINE_CLEANUP(TrafficMaps *, traffic_maps_free)

int traffic_maps_open(sd_event *event, const int *handles, TrafficBegan *began, void *userdata,
                      TrafficMaps **ret) {
    CLEANUP(traffic_maps_freep) TrafficMaps *maps = NEW(TrafficMaps);
    *maps = (TrafficMaps){-1, -1, .began = began, .userdata = userdata};
    struct bpf_map_info info = {};
    int r = bpf_obj_get_info_by_fd(handles[TRAFFIC_SERVERS_MAP], &info, &(uint32_t){sizeof(info)});
    if (r < 0 || info.value_size != sizeof(struct server_traffic))
        return r ?: -EPROTO;
    if ((r = copy_fd(handles[TRAFFIC_SERVERS_MAP], &maps->servers_fd)) < 0 ||
        (r = copy_fd(handles[TRAFFIC_RING], &maps->ring_fd)) < 0)
        return r;
    maps->ring = ring_buffer__new(maps->ring_fd, on_record, maps, NULL);
    if (!maps->ring)
        return -errno;
    r = sd_event_add_io(event, &maps->source, maps->ring_fd, EPOLLIN, on_ring, maps);
    if (r < 0)
        return r;
    *ret = TAKE(maps);
    return 0;
}

void traffic_probe_free(TrafficProbe *probe) {
    if (!probe)
        return;
    closep(&probe->receive_fd);
    closep(&probe->send_fd);
    free(probe);
}
DEFINE_CLEANUP(TrafficProbe *, traffic_probe_free)

int traffic_probe_new(const TrafficMaps *maps, const int *handles, const TrafficTerms *terms,
                      TrafficProbe **ret) {
    struct server_traffic server = {.name = {terms->target.job, terms->target.number},
                                    .gap_nsec = terms->gap_usec * 1000,
                                    .has_health_client = terms->health->has_client,
                                    .health_path_length = strlen(terms->health->path)};
    memcpy(server.health_client, &terms->health->client, sizeof(server.health_client));
    memcpy(server.health_path, terms->health->path, sizeof(server.health_path));

    CLEANUP(traffic_probe_freep) TrafficProbe *probe = NEW(TrafficProbe);
    *probe = (TrafficProbe){maps, .receive_fd = -1, .send_fd = -1};
    int r;
    if ((r = cgroupfs_read_id(terms->folder_fd, ".", &probe->cgroup_id)) < 0 ||
        (r = copy_fd(handles[TRAFFIC_RECEIVE], &probe->receive_fd)) < 0 ||
        (r = copy_fd(handles[TRAFFIC_SEND], &probe->send_fd)) < 0 ||
        (r = bpf_map_update_elem(maps->servers_fd, &probe->cgroup_id, &server, BPF_EXIST)) < 0)
        return r;
    *ret = TAKE(probe);
    return 0;
}

int traffic_probe_read(const TrafficProbe *probe, Traffic *ret) {
    struct server_traffic server = {};
    int r = bpf_map_lookup_elem(probe->maps->servers_fd, &probe->cgroup_id, &server);
    if (r < 0)
        return r;
    *ret = (Traffic){.packets = server.packets,
                     .visits = server.visits,
                     .exchange_at = (usec_t)(server.exchange_at / 1000),
                     .owes_at = server.owed > 0 ? (usec_t)(server.owes_at / 1000) : 0,
                     .awaits_at = server.awaited > 0 ? (usec_t)(server.awaits_at / 1000) : 0,
                     .udp_clients = server.udp_clients,
                     .answers_datagrams = server.answers_datagrams};
    return 0;
}
