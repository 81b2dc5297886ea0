#include "keeper/session.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "keeper/handover.h"
#include "keeper/run.h"

/* The first that sends MESSAGE_SPAWN. */
#define OLDEST_AGENT_VERSION 5

static void stop_as_asked(Run *run, const StopBody *stop) {
    run->end.stop_note = stop->note ?: run->end.stop_note;
    run_stop(run, stop->grace_usec);
}

static void handle_for_run(Run *run, const Message *message) {
    if (message->type == MESSAGE_PROCEED)
        run_proceed(run);
    else if (message->type == MESSAGE_STOP)
        stop_as_asked(run, &message->stop);
    else if (message->type == MESSAGE_SIGNAL)
        run_signal(run, (int)message->value);
    else if (message->type == MESSAGE_WATCH)
        run_watch_output(run, message->value);
    else if (message->type == MESSAGE_FOLLOW && run->output)
        output_follow(run->output, message->follow.reader, message->follow.offset);
    else if (message->type == MESSAGE_TIMEOUT)
        run_set_timeout(run, message->timeout.timeout_usec, message->timeout.run_usec);
    else if (message->type == MESSAGE_RELEASE)
        run_release(run);
}

static void drop_agent(Keeper *keeper) {
    if (keeper->agent)
        keeper_set_attended(keeper, false);
    channel_free(TAKE(keeper->agent));
    run_discard_tentative(keeper);
    sd_event_source_set_enabled(keeper->listener, keeper->quitting ? SD_EVENT_OFF : SD_EVENT_ON);
}

/* The agent connects again, and waits in the socket's queue for whichever program then runs. */
static void replace_program(Keeper *keeper, const Packet *packet) {
    CLEANUP(strv_clear) Strv strings = {};
    drop_agent(keeper);
    if (keeper->quitting || packet->fd_count == 0 || parcel_unpack(packet->fds[0], &strings) < 0 ||
        strings.count == 0)
        return;
    Error error;
    handover_execute(keeper, strings.items[0], &error);
    log_warning("stays as it is: %s", error.message);
}

static void on_packet(void *userdata, const Packet *packet) {
    Keeper *keeper = userdata;
    if (!packet) {
        drop_agent(keeper);
        return;
    }
    Run *run = run_find(keeper, message_id(&packet->message));
    if (packet->message.type == MESSAGE_QUIT)
        keeper_quit(keeper);
    else if (packet->message.type == MESSAGE_DISCARD)
        run_discard_tentative(keeper);
    else if (packet->message.type == MESSAGE_REPLACE)
        replace_program(keeper, packet);
    else if (run)
        handle_for_run(run, &packet->message);
    else if (packet->message.type == MESSAGE_SPAWN && !keeper->quitting)
        run_spawn(keeper, packet);
}

static int pack_greeting(const Keeper *keeper) {
    CLEANUP(strv_clear) Strv strings = {};
    strv_push(&strings, tree_info(keeper->site.tree)->path);
    strv_push(&strings, keeper->probes_error.message);
    list_foreach (Run, run, &keeper->runs, link)
        strv_push(&strings, attempt_name(run->id).text);
    return parcel_pack(&strings, 1);
}

static int greet(Keeper *keeper) {
    CLEANUP(closep) int parcel_fd = pack_greeting(keeper);
    if (parcel_fd < 0)
        return parcel_fd;
    struct stat program = {};
    stat("/proc/self/exe", &program);
    Message message = message_new(MESSAGE_GREETING, (AttemptId){}, 0);
    message.greeting = (GreetingBody){.version = PROTOCOL_VERSION,
                                      .oldest_version = OLDEST_AGENT_VERSION,
                                      .instance = keeper->instance,
                                      .held_count = keeper->runs.count,
                                      .program_device = program.st_dev,
                                      .program_inode = program.st_ino};
    int fds[PACKET_MAX_FDS] = {parcel_fd};
    size_t fd_count = 1;
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
        if (tree_fd(keeper->site.tree, hierarchy) < 0)
            continue;
        message.greeting.hierarchies |= 1U << hierarchy;
        fds[fd_count++] = tree_fd(keeper->site.tree, hierarchy);
    }
    if (keeper->probes) {
        message.greeting.map_layout = probes_map_layout;
        fds[fd_count++] = probes_map_fd(keeper->probes);
    }
    return channel_send_fds(keeper->agent, message, fds, fd_count);
}

static int welcome(Keeper *keeper) {
    CLEANUP(closep) int fd = accept4(keeper->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return -errno;
    if (peer.uid != geteuid() && peer.uid != 0)
        return -EACCES;

    int r = channel_new(keeper->event, take_fd(&fd), on_packet, keeper, &keeper->agent);
    if (r >= 0)
        r = greet(keeper);
    if (r < 0)
        return r;
    keeper_set_attended(keeper, true);
    list_foreach (Run, run, &keeper->runs, link)
        run_report(run);
    return sd_event_source_set_enabled(keeper->listener, SD_EVENT_OFF);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Keeper *keeper = userdata;
    if (keeper->quitting)
        return sd_event_source_set_enabled(source, SD_EVENT_OFF);
    int r = welcome(keeper);
    if (r < 0) {
        log_errno(r, "cannot take an agent's connection");
        drop_agent(keeper);
        keeper_trim_log(keeper);
    }
    return 0;
}

static int open_socket(Keeper *keeper) {
    struct sockaddr_un address = keeper_address(keeper->state_fd);
    /* Root then needs CAP_DAC_OVERRIDE, which a service that was stripped of its capabilities lacks. */
    mode_t mode = geteuid() == 0 ? 0 : 0600;
    keeper->listen_fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (keeper->listen_fd < 0 || bind(keeper->listen_fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(keeper->state_fd, KEEPER_SOCKET, mode, 0) < 0 || listen(keeper->listen_fd, SOMAXCONN) < 0)
        return -errno;
    return 0;
}

int session_listen(Keeper *keeper) {
    int r = keeper->listen_fd < 0 ? open_socket(keeper) : 0;
    if (r >= 0)
        r = sd_event_add_io(keeper->event, &keeper->listener, keeper->listen_fd, EPOLLIN, on_connection,
                            keeper);
    /* A connection that cannot be accepted, for want of descriptors, stays ready. */
    return r < 0 ? r : sd_event_source_set_ratelimit(keeper->listener, 100 * USEC_PER_MSEC, 20);
}

void session_close(Keeper *keeper) {
    keeper->listener = sd_event_source_disable_unref(keeper->listener);
    closep(&keeper->listen_fd);
    channel_free(TAKE(keeper->agent));
}
