#include "host/keeper_link.h"

#include <poll.h>
#include <search.h>

#include "base/memory.h"
#include "base/pidfd.h"
#include "host/keeper_connect.h"
#include "host/probe_map.h"
#include "host/setup_protocol.h"
#include "host/spawn_packet.h"

/* The greeting's parcel. */
enum {
    STRING_TREE_PATH,
    STRING_PROBES_ERROR,
    STRING_FIRST_HELD,
};

struct KeeperLink {
    KeeperInfo info;
    KeeperHandlers handlers;
    void *userdata;
    Channel *channel;
    sd_event_source *source, *death;
    int pidfd, map_fd, refusals_fd;
    char *probes_error;
    AttemptId *held;
    void *asleep; /* targets, for tsearch() */
};

void keeper_link_free(KeeperLink *link) {
    if (!link)
        return;
    channel_free(link->channel);
    sd_event_source_disable_unref(link->death);
    closep(&link->pidfd);
    closep(&link->map_fd);
    closep(&link->refusals_fd);
    tree_free(link->info.tree);
    free(link->probes_error);
    free(link->held);
    tdestroy(link->asleep, free);
    free(link);
}
DEFINE_CLEANUP(KeeperLink *, keeper_link_free)

static void note_sleep(KeeperLink *link, AttemptId target, bool asleep) {
    AttemptId **found = tfind(&target, &link->asleep, attempt_id_compare);
    if (asleep && !found) {
        AttemptId *copy = NEW(AttemptId);
        *copy = target;
        must(tsearch(copy, &link->asleep, attempt_id_compare));
    } else if (!asleep && found) {
        CLEANUP(freep) AttemptId *copy = *found;
        tdelete(copy, &link->asleep, attempt_id_compare);
    }
}

static void on_packet(void *userdata, const Packet *packet) {
    KeeperLink *link = userdata;
    const KeeperHandlers *handlers = &link->handlers;
    if (!packet) {
        if (handlers->gone)
            handlers->gone(link->userdata);
        return;
    }
    const Message *message = &packet->message;
    if (link->info.reports_due > 0 && (message->type == MESSAGE_STARTED || message->type == MESSAGE_ENDED ||
                                       message->type == MESSAGE_DORMANT))
        link->info.reports_due--;
    if (message->type == MESSAGE_STARTED && handlers->started) {
        handlers->started(link->userdata, message_id(message), (pid_t)message->value);
    } else if (message->type == MESSAGE_ENDED && handlers->ended) {
        AttemptEnd end = message_to_end(message);
        handlers->ended(link->userdata, &end);
    } else if (message->type == MESSAGE_DORMANT && handlers->dormant) {
        handlers->dormant(link->userdata, message_id(message));
    } else if (message->type == MESSAGE_PORTS && handlers->has_ports) {
        handlers->has_ports(link->userdata, message->job);
    } else if (message->type == MESSAGE_JOB_REPORT && handlers->job_report) {
        JobReportBody body = message->job_report;
        body.line[sizeof(body.line) - 1] = '\0';
        handlers->job_report(link->userdata, message_id(message), body.line, body.at);
    } else if (message->type == MESSAGE_TIMED_OUT && handlers->timed_out) {
        handlers->timed_out(link->userdata, message_id(message));
    } else if (message->type == MESSAGE_TRAFFIC && handlers->traffic &&
               packet->fd_count == TRAFFIC_HANDLE_COUNT) {
        handlers->traffic(link->userdata, message_id(message), packet->fds);
    } else if (message->type == MESSAGE_DEVICES && handlers->devices && packet->fd_count > 0) {
        CLEANUP(strv_clear) Strv report = {};
        if (parcel_unpack(packet->fds[0], &report) >= 0)
            handlers->devices(link->userdata, message->value, &report);
    } else if (message->type == MESSAGE_UNFENCED && handlers->unfenced) {
        handlers->unfenced(link->userdata);
    } else if (message->type == MESSAGE_OUTPUT && handlers->output) {
        handlers->output(link->userdata, message->job);
    } else if (message->type == MESSAGE_SLEEP) {
        note_sleep(link, message_id(message), message->sleep.news == SLEEP_ASLEEP);
        if (handlers->sleep)
            handlers->sleep(link->userdata, message_id(message), &message->sleep);
    }
}

static void watch_socket(void *userdata, int socket_fd, uint32_t events) {
    KeeperLink *link = userdata;
    if (events == 0)
        link->source = sd_event_source_disable_unref(link->source);
    else if (link->source)
        sd_event_source_set_io_events(link->source, events);
}

static int on_socket(sd_event_source *source, int fd, uint32_t events, void *link) {
    channel_serve(((KeeperLink *)link)->channel, events);
    return 0;
}

static int on_death(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    KeeperLink *link = userdata;
    channel_hang_up(link->channel);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

/* A job that was frozen before its exec keeps a dead keeper's socket open. */
static int watch_process(KeeperLink *link, sd_event *event) {
    link->pidfd = process_open(link->info.pid);
    return link->pidfd < 0 ? 0 : sd_event_add_io(event, &link->death, link->pidfd, EPOLLIN, on_death, link);
}

static void take_tree(KeeperLink *link, Packet *packet, const Strv *strings) {
    const GreetingBody *body = &packet->message.greeting;
    int fds[HIERARCHY_COUNT];
    int *next = packet->fds + 1;
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++)
        fds[hierarchy] = body->hierarchies & (1U << hierarchy) ? take_fd(next++) : -1;
    link->info.tree = tree_new(strings->items[STRING_TREE_PATH], fds);

    if (body->map_layout == probes_map_layout)
        link->map_fd = take_fd(next++);
    else if (body->map_layout == 0)
        link->probes_error = string_copy(strings->items[STRING_PROBES_ERROR]);
    else
        link->probes_error = string_copy("the keeper's probes are of another version of nigh");
    tree_set_map_fd(link->info.tree, link->map_fd);
    if (link->map_fd >= 0 && next < packet->fds + packet->fd_count)
        link->refusals_fd = take_fd(next);
    tree_set_refusals_fd(link->info.tree, link->refusals_fd);
    link->info.probes_error = link->probes_error;
}

static int take_greeting(KeeperLink *link, Packet *packet) {
    const GreetingBody *body = &packet->message.greeting;
    if (packet->message.type != MESSAGE_GREETING)
        return -EBADMSG;
    if (packet->fd_count < 1U + __builtin_popcount(body->hierarchies) + (body->map_layout != 0))
        return -EMFILE;
    CLEANUP(strv_clear) Strv strings = {};
    int r = parcel_unpack(packet->fds[0], &strings);
    if (r < 0)
        return r;
    if (strings.count < STRING_FIRST_HELD ||
        strings.count - STRING_FIRST_HELD < body->held_count + body->asleep_count)
        return -EBADMSG;

    link->held = NEW_ARRAY(AttemptId, body->held_count);
    for (size_t i = 0; i < body->held_count; i++)
        if (attempt_name_parse(strings.items[STRING_FIRST_HELD + i], &link->held[i]) < 0)
            return -EBADMSG;
    qsort(link->held, body->held_count, sizeof(*link->held), attempt_id_compare);
    for (size_t i = 0; i < body->asleep_count; i++) {
        char *rest;
        JobId job = strtoull(strings.items[STRING_FIRST_HELD + body->held_count + i], &rest, 10);
        note_sleep(link, (AttemptId){job, (uint32_t)strtoul(rest, NULL, 10)}, true);
    }
    link->info.held = link->held;
    link->info.held_count = link->info.reports_due = body->held_count;
    link->info.instance = body->instance;
    link->info.version = body->version;
    link->info.fence_at = body->fence_at;
    take_tree(link, packet, &strings);
    return 0;
}

int keeper_link_open(sd_event *event, const KeeperOptions *options, const KeeperHandlers *handlers,
                     void *userdata, KeeperLink **ret, Error *error) {
    CLEANUP(keeper_connection_clear) KeeperConnection connection = {.fd = -1};
    int r = keeper_connect(options, &connection, error);
    if (r < 0)
        return r;
    if (connection.greeting.message.greeting.oldest_version > PROTOCOL_VERSION)
        return error_set(error, EPROTO, "the keeper of %s is of a newer nigh: shut it down with that version",
                         options->state_dir);

    CLEANUP(keeper_link_freep) KeeperLink *link = NEW(KeeperLink);
    *link = (KeeperLink){.info.pid = connection.pid,
                         .info.is_outdated = connection.is_outdated,
                         .handlers = *handlers,
                         .userdata = userdata,
                         .pidfd = -1,
                         .map_fd = -1,
                         .refusals_fd = -1};
    r = take_greeting(link, &connection.greeting);
    if (r >= 0)
        r = sd_event_add_io(event, &link->source, connection.fd, EPOLLIN, on_socket, link);
    if (r >= 0) {
        link->channel =
            channel_new(take_fd(&connection.fd), &(ChannelHandlers){on_packet, watch_socket}, link);
        r = watch_process(link, event);
    }
    if (r < 0)
        return error_errno(error, r, "cannot join the keeper of %s", options->state_dir);
    *ret = TAKE(link);
    return 0;
}

const KeeperInfo *keeper_link_info(const KeeperLink *link) {
    return &link->info;
}

int keeper_link_spawn(KeeperLink *link, const SpawnRequest *request) {
    CLEANUP(packet_clear) Packet packet = {};
    int r = (link->info.version == PROTOCOL_FIXED_SPAWN ? spawn_pack_fixed : spawn_pack)(request, &packet);
    return r < 0 ? r : channel_send_fds(link->channel, packet.message, packet.fds, packet.fd_count);
}

void keeper_link_stop(KeeperLink *link, AttemptId id, usec_t grace_usec, uint8_t note) {
    Message message = message_new(MESSAGE_STOP, id, 0);
    message.stop.grace_usec = grace_usec;
    message.stop.note = note;
    channel_send(link->channel, message);
}

void keeper_link_retire(KeeperLink *link, AttemptId id, usec_t grace_usec, uint8_t note) {
    Message message = message_new(MESSAGE_RETIRE, id, 0);
    message.stop = (StopBody){grace_usec, note};
    channel_send(link->channel, message);
}

void keeper_link_unlisten(KeeperLink *link, JobId job) {
    channel_send(link->channel, message_new(MESSAGE_UNLISTEN, (AttemptId){job}, 0));
}

void keeper_link_signal(KeeperLink *link, AttemptId id, JobSignal signal) {
    Message message = message_new(MESSAGE_SIGNAL, id, 0);
    message.signal = (SignalBody){signal.number, signal.scope};
    channel_send(link->channel, message);
}

void keeper_link_move_fence(KeeperLink *link, usec_t at) {
    link->info.fence_at = at;
    channel_send(link->channel, message_new(MESSAGE_FENCE, (AttemptId){}, at));
}

void keeper_link_proceed(KeeperLink *link, AttemptId id) {
    channel_send(link->channel, message_new(MESSAGE_PROCEED, id, 0));
}

void keeper_link_discard(KeeperLink *link) {
    channel_send(link->channel, message_new(MESSAGE_DISCARD, (AttemptId){}, 0));
}

void keeper_link_release(KeeperLink *link, AttemptId id) {
    channel_send(link->channel, message_new(MESSAGE_RELEASE, id, 0));
}

void keeper_link_watch_output(KeeperLink *link, AttemptId id, uint64_t offset) {
    channel_send(link->channel, message_new(MESSAGE_WATCH, id, (int64_t)offset));
}

void keeper_link_follow_output(KeeperLink *link, AttemptId id, uint64_t reader, uint64_t offset) {
    Message message = message_new(MESSAGE_FOLLOW, id, 0);
    message.follow = (FollowBody){reader, offset};
    channel_send(link->channel, message);
}

void keeper_link_set_timeout(KeeperLink *link, AttemptId id, usec_t timeout_usec, usec_t run_usec) {
    Message message = message_new(MESSAGE_TIMEOUT, id, 0);
    message.timeout = (TimeoutBody){timeout_usec, run_usec};
    channel_send(link->channel, message);
}

int keeper_link_set_devices(KeeperLink *link, int64_t serial, const Strv *files) {
    CLEANUP(closep) int parcel_fd = parcel_pack(files, 1);
    Message message = message_new(MESSAGE_DEVICES, (AttemptId){}, serial);
    return parcel_fd < 0 ? parcel_fd : channel_send_fds(link->channel, message, &parcel_fd, 1);
}

int keeper_link_census(KeeperLink *link, AttemptId target, int cgroup_fd) {
    return channel_send_fds(link->channel, message_new(MESSAGE_CENSUS, target, 0), &cgroup_fd,
                            cgroup_fd >= 0);
}

int keeper_link_doze(KeeperLink *link, AttemptId target, int cgroup_fd, usec_t quiet_usec) {
    Message message = message_new(MESSAGE_DOZE, target, quiet_usec);
    return channel_send_fds(link->channel, message, &cgroup_fd, cgroup_fd >= 0);
}

void keeper_link_rouse(KeeperLink *link, AttemptId target) {
    channel_send(link->channel, message_new(MESSAGE_ROUSE, target, 0));
}

int keeper_link_probe_traffic(KeeperLink *link, AttemptId target, int cgroup_fd) {
    return channel_send_fds(link->channel, message_new(MESSAGE_TRAFFIC, target, 0), &cgroup_fd, 1);
}

bool keeper_link_is_asleep(const KeeperLink *link, AttemptId target) {
    return tfind(&target, &link->asleep, attempt_id_compare);
}

void keeper_link_quit(KeeperLink *link) {
    channel_send(link->channel, message_new(MESSAGE_QUIT, (AttemptId){}, 0));
}

void keeper_link_await_exit(KeeperLink *link, usec_t timeout_usec) {
    struct pollfd exit = {link->pidfd, POLLIN};
    if (link->pidfd >= 0)
        TEMP_FAILURE_RETRY(poll(&exit, 1, (int)(timeout_usec / USEC_PER_MSEC)));
}
