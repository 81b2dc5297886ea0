#include "keeper/session.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/memory.h"
#include "host/probe_map.h"
#include "keeper/dormant.h"
#include "keeper/handover.h"
#include "keeper/run.h"

/* The first that sends MESSAGE_SPAWN. */
#define OLDEST_AGENT_VERSION 5
/* A connection that cannot be accepted, for want of descriptors, stays ready. */
#define ACCEPT_PAUSE_USEC (10 * USEC_PER_MSEC)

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
        run_signal(run, (JobSignal){(int)message->signal.number, (SignalScope)message->signal.scope});
    else if (message->type == MESSAGE_WATCH)
        run_watch_output(run, message->value);
    else if (message->type == MESSAGE_FOLLOW && run->output)
        output_follow(run->output, message->follow.reader, message->follow.offset);
    else if (message->type == MESSAGE_TIMEOUT)
        run_set_timeout(run, message->timeout.timeout_usec, message->timeout.run_usec);
    else if (message->type == MESSAGE_RELEASE)
        run_release(run);
}

static int open_target(Keeper *keeper, const Packet *packet) {
    if (packet->message.attempt != 0)
        return run_open_folder(keeper, message_id(&packet->message));
    int fd = packet->fd_count > 0 ? fcntl(packet->fds[0], F_DUPFD_CLOEXEC, 0) : -1;
    return fd < 0 ? -EMFILE : fd;
}

static void handle_sleep(Keeper *keeper, const Packet *packet) {
    AttemptId target = message_id(&packet->message);
    if (packet->message.type == MESSAGE_CENSUS)
        sleepers_count(&keeper->sleepers, target, open_target(keeper, packet));
    else if (packet->message.type == MESSAGE_DOZE)
        sleepers_doze(&keeper->sleepers, target, open_target(keeper, packet), packet->message.value);
    else
        sleepers_rouse(&keeper->sleepers, target);
}

static void on_connection(Watch *watch, uint32_t events);

static int await_agent(Keeper *keeper) {
    return keeper->quitting
               ? 0
               : watch_start(&keeper->loop, &keeper->listener, keeper->listen_fd, EPOLLIN, on_connection);
}

static void discard_tentative(Keeper *keeper) {
    run_discard_tentative(keeper);
    dormant_discard_tentative(keeper);
}

static void drop_agent(Keeper *keeper) {
    if (keeper->agent)
        keeper_set_attended(keeper, false);
    channel_free(TAKE(keeper->agent));
    discard_tentative(keeper);
    sleepers_drop_requests(&keeper->sleepers);
}

/* The agent connects again, and waits in the socket's queue for whichever program then runs. */
static void replace_program(Keeper *keeper, const Packet *packet) {
    CLEANUP(strv_clear) Strv strings = {};
    drop_agent(keeper);
    await_agent(keeper);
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
        await_agent(keeper);
        return;
    }
    if (dormant_handle(keeper, packet))
        return;
    Run *run = run_find(keeper, message_id(&packet->message));
    if (packet->message.type == MESSAGE_QUIT)
        keeper_quit(keeper);
    else if (packet->message.type == MESSAGE_DISCARD)
        discard_tentative(keeper);
    else if (packet->message.type == MESSAGE_TRAFFIC)
        traffic_attach(&keeper->probes.traffic, keeper->agent, packet);
    else if (packet->message.type == MESSAGE_FENCE)
        fence_move(keeper, packet->message.value);
    else if (packet->message.type == MESSAGE_DEVICES)
        devices_handle(keeper, packet);
    else if (packet->message.type == MESSAGE_REPLACE)
        replace_program(keeper, packet);
    else if (packet->message.type >= MESSAGE_CENSUS && packet->message.type <= MESSAGE_ROUSE)
        handle_sleep(keeper, packet);
    else if (run)
        handle_for_run(run, &packet->message);
    else if (packet->message.type == MESSAGE_SPAWN && !keeper->quitting)
        run_spawn(keeper, packet);
}

static int pack_greeting(const Keeper *keeper, size_t *ret_asleep_count) {
    CLEANUP(strv_clear) Strv strings = {};
    strv_push(&strings, tree_info(keeper->root.tree)->path);
    strv_push(&strings, keeper->probes_error.message);
    list_foreach (Run, run, &keeper->runs, link)
        strv_push(&strings, attempt_name(run->id).text);
    dormant_list(keeper, &strings);
    size_t before = strings.count;
    list_foreach (Run, run, &keeper->runs, link)
        if (sleepers_is_asleep(&keeper->sleepers, run->id))
            strv_push_owned(&strings, string_format("%" PRIu64 " %" PRIu32, run->id.job, run->id.number));
    *ret_asleep_count = strings.count - before;
    return parcel_pack(&strings, 1);
}

static int greet(Keeper *keeper) {
    size_t asleep_count;
    CLEANUP(closep) int parcel_fd = pack_greeting(keeper, &asleep_count);
    if (parcel_fd < 0)
        return parcel_fd;
    struct stat program = {};
    stat("/proc/self/exe", &program);
    Message message = message_new(MESSAGE_GREETING, (AttemptId){}, 0);
    message.greeting = (GreetingBody){.version = PROTOCOL_VERSION,
                                      .oldest_version = OLDEST_AGENT_VERSION,
                                      .instance = keeper->instance,
                                      .held_count = keeper->runs.count + dormant_list(keeper, NULL),
                                      .program_device = program.st_dev,
                                      .program_inode = program.st_ino,
                                      .asleep_count = asleep_count,
                                      .fence_at = keeper->fence.at};
    int fds[PACKET_MAX_FDS] = {parcel_fd};
    size_t fd_count = 1;
    for (Hierarchy hierarchy = 0; hierarchy < HIERARCHY_COUNT; hierarchy++) {
        if (tree_fd(keeper->root.tree, hierarchy) < 0)
            continue;
        message.greeting.hierarchies |= 1U << hierarchy;
        fds[fd_count++] = tree_fd(keeper->root.tree, hierarchy);
    }
    if (probes_are_loaded(&keeper->probes)) {
        message.greeting.map_layout = probes_map_layout;
        fds[fd_count++] = keeper->probes.handles[PROBE_JOBS_MAP];
    }
    if (keeper->probes.handles[PROBE_REFUSALS_MAP] > 0)
        fds[fd_count++] = keeper->probes.handles[PROBE_REFUSALS_MAP];
    return channel_send_fds(keeper->agent, message, fds, fd_count);
}

static void on_agent_ready(Watch *watch, uint32_t events) {
    channel_serve(CONTAINER_OF(watch, Keeper, agent_watch)->agent, events);
}

static void watch_agent(void *userdata, int socket_fd, uint32_t events) {
    Keeper *keeper = userdata;
    if (events == 0)
        watch_stop(&keeper->agent_watch);
    else if (keeper->agent_watch.loop)
        watch_start(&keeper->loop, &keeper->agent_watch, socket_fd, events, on_agent_ready);
}

static int welcome(Keeper *keeper) {
    CLEANUP(closep) int fd = accept4(keeper->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer;
    if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return -errno;
    if (peer.uid != geteuid() && peer.uid != 0)
        return -EACCES;

    int r = watch_start(&keeper->loop, &keeper->agent_watch, fd, EPOLLIN, on_agent_ready);
    if (r < 0)
        return r;
    keeper->agent = channel_new(take_fd(&fd), &(ChannelHandlers){on_packet, watch_agent}, keeper);
    if ((r = greet(keeper)) < 0)
        return r;
    keeper_set_attended(keeper, true);
    sleepers_report_all(&keeper->sleepers);
    list_foreach (Run, run, &keeper->runs, link)
        run_report(run);
    dormant_report(keeper);
    return 0;
}

static void on_pause_over(Timer *timer) {
    await_agent(CONTAINER_OF(timer, Keeper, listen_timer));
}

static void on_connection(Watch *watch, uint32_t events) {
    Keeper *keeper = CONTAINER_OF(watch, Keeper, listener);
    watch_stop(watch);
    int r = keeper->quitting ? 0 : welcome(keeper);
    if (r >= 0)
        return;
    log_errno(r, "cannot take an agent's connection");
    drop_agent(keeper);
    keeper_trim_log(keeper);
    timer_start(&keeper->loop, &keeper->listen_timer, loop_now(&keeper->loop) + ACCEPT_PAUSE_USEC,
                on_pause_over);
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
    return r < 0 ? r : await_agent(keeper);
}

void session_close(Keeper *keeper) {
    watch_stop(&keeper->listener);
    closep(&keeper->listen_fd);
    channel_free(TAKE(keeper->agent));
}
