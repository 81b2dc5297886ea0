#include "keeper/ports.h"

#include <linux/filter.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/pidfd.h"

/* In case the keeper dies before it has killed it. */
#define CLOSER_SECONDS 10

#define FIELD(name, type, member) TAG(name, type, PortsState, member)
#define SOCKET(i) FIELD("socket-" #i "-fd", TAG_SIGNED, fds[i])

_Static_assert(LISTEN_MAX == 8, "each socket needs a tag");
const Tag ports_tags[] = {
    FIELD("job", TAG_UNSIGNED, job),
    FIELD("count", TAG_UNSIGNED, count),
    SOCKET(0),
    SOCKET(1),
    SOCKET(2),
    SOCKET(3),
    SOCKET(4),
    SOCKET(5),
    SOCKET(6),
    SOCKET(7),
    FIELD("return-fd", TAG_SIGNED, return_fd),
    FIELD("closer-fd", TAG_SIGNED, closer_fd),
    FIELD("gated", TAG_FLAG, is_gated),
    FIELD("resting", TAG_FLAG, is_resting),
    FIELD("dormant-attempt", TAG_UNSIGNED, dormant_attempt),
    FIELD("request-fd", TAG_SIGNED, request_fd),
    FIELD("input-fd", TAG_SIGNED, input_fd),
    {},
};

static void close_held(int *fd) {
    if (*fd > 0)
        close(*fd);
    *fd = 0;
}

Ports *ports_find(const Keeper *keeper, JobId job) {
    list_foreach (Ports, ports, &keeper->ports, link)
        if (job != 0 && ports->state.job == job)
            return ports;
    return NULL;
}

static void ports_free(Ports *ports) {
    watch_stop(&ports->closer_watch);
    if (ports->state.closer_fd > 0)
        TEMP_FAILURE_RETRY(waitid(WAIT_FOR_PIDFD, ports->state.closer_fd, &(siginfo_t){}, WEXITED));
    close_held(&ports->state.closer_fd);
    list_remove(&ports->keeper->ports, &ports->link);
    free(ports);
}

static void on_closed(Watch *watch, uint32_t events) {
    ports_free(CONTAINER_OF(watch, Ports, closer_watch));
}

/* A user can make the last close of a socket take any time: with SO_LINGER, on it or on one that waits in its
 * queue. A process that exits does not linger, so the last copy is left to one. */
static void close_sockets(Keeper *keeper, int *fds, size_t count) {
    pid_t pid = fork();
    if (pid == 0)
        _exit((int)sleep(CLOSER_SECONDS));
    for (size_t i = 0; i < count; i++)
        close_held(&fds[i]);
    if (pid < 0)
        return;
    int pidfd = process_open(pid);
    kill(pid, SIGKILL);
    if (pidfd >= 0)
        ports_hold(keeper, &(PortsState){.closer_fd = pidfd});
    else
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

/* Whether the process that was to make the missing sockets has sent them, or never will. */
static bool take_returned(Ports *ports) {
    PortsState *state = &ports->state;
    CLEANUP(packet_clear) Packet packet = {};
    if (state->return_fd == 0 || packet_receive(state->return_fd, &packet) == -EAGAIN)
        return state->return_fd == 0;
    for (size_t i = 0, next = 0; i < state->count && next < packet.fd_count; i++)
        if (state->fds[i] == 0)
            state->fds[i] = take_fd(&packet.fds[next++]);
    return true;
}

static void end_return(Ports *ports) {
    watch_stop(&ports->return_watch);
    close_held(&ports->state.return_fd);
}

static void collect(Ports *ports) {
    if (take_returned(ports))
        end_return(ports);
}

static void on_returned(Watch *watch, uint32_t events) {
    collect(CONTAINER_OF(watch, Ports, return_watch));
}

/* Should this fail, they are collected when they are next needed. */
static void await_return(Ports *ports) {
    watch_start(&ports->keeper->loop, &ports->return_watch, ports->state.return_fd, EPOLLIN, on_returned);
}

Ports *ports_hold(Keeper *keeper, const PortsState *state) {
    Ports *ports = NEW(Ports);
    *ports = (Ports){*state, .keeper = keeper};
    list_append(&keeper->ports, &ports->link);
    if (state->return_fd > 0)
        await_return(ports);
    if (state->closer_fd > 0)
        watch_start(&keeper->loop, &ports->closer_watch, state->closer_fd, EPOLLIN, on_closed);
    return ports;
}

void ports_drop(Ports *ports) {
    take_returned(ports);
    end_return(ports);
    if (ports->state.count > 0)
        close_sockets(ports->keeper, ports->state.fds, ports->state.count);
    ports_free(ports);
}

void ports_free_all(Keeper *keeper) {
    for (Ports *ports; (ports = list_first(&keeper->ports, Ports, link));)
        ports_drop(ports);
}

static bool has_events(int fd, short events) {
    return poll(&(struct pollfd){fd, events}, 1, 0) > 0;
}

int ports_lend(Keeper *keeper, const SpawnRequest *request, ChildSockets *ret) {
    JobId job = request->id.job;
    Ports *ports = ports_find(keeper, job) ?: ports_hold(keeper, &(PortsState){job, request->listen.count});
    PortsState *state = &ports->state;
    if (state->count != request->listen.count)
        return -EINVAL;
    take_returned(ports);
    end_return(ports);
    for (size_t i = 0; i < state->count; i++)
        if (state->fds[i] > 0 && has_events(state->fds[i], POLLRDHUP))
            close_sockets(keeper, &state->fds[i], 1);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    state->return_fd = ends[0];
    await_return(ports);
    *ret = (ChildSockets){state->fds, ends[1]};
    return 0;
}

bool ports_need_server(Ports *ports) {
    collect(ports);
    for (size_t i = 0; i < ports->state.count; i++)
        if (ports->state.fds[i] == 0 || has_events(ports->state.fds[i], POLLIN))
            return true;
    return false;
}

static bool is_tcp(int fd) {
    int protocol = 0;
    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof(protocol)});
    return protocol == IPPROTO_TCP;
}

void ports_set_gate(Ports *ports, bool shut) {
    /* Only a first SYN is dropped, since a connection that is being made meanwhile inherits the filter. */
    static struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct tcphdr, th_flags)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
    };
    if (!ports || ports->state.is_gated == shut)
        return;
    ports->state.is_gated = shut;
    struct sock_fprog filter = {COUNT_OF(steps), steps};
    for (size_t i = 0; i < ports->state.count; i++)
        if (is_tcp(ports->state.fds[i]))
            setsockopt(ports->state.fds[i], SOL_SOCKET, shut ? SO_ATTACH_FILTER : SO_DETACH_FILTER, &filter,
                       sizeof(filter));
}
