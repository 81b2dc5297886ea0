#include "gateway/agent_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "host/channel.h"

/* A descriptor that only names the socket. */
static int open_place(const char *path) {
    CLEANUP(closep) int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return S_ISSOCK(status.st_mode) ? take_fd(&fd) : -ENOTSOCK;
}

/* Answers each packet, until the gateway has gone. */
static _Noreturn void run_finder(const char *path, int fd) {
    dup2(fd, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    for (char request; read(STDIN_FILENO, &request, 1) > 0;) {
        CLEANUP(closep) int place = open_place(path);
        packet_send(STDIN_FILENO, (Message){.value = MIN(place, 0)}, &place, place >= 0);
    }
    _exit(EXIT_SUCCESS);
}

int agent_socket_start_finder(AgentSocket *agent) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    CLEANUP(closep) int own = ends[0];
    CLEANUP(closep) int other = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        run_finder(agent->path, other);
    agent->finder = pid;
    agent->finder_fd = take_fd(&own);
    return 0;
}

void agent_socket_clear(AgentSocket *agent) {
    if (agent->finder == 0)
        return;
    close(agent->finder_fd);
    waitpid(agent->finder, NULL, 0);
    agent->finder = 0;
}

/* The wait is as long as connect() would take to look the path up. */
static int ask_finder(const AgentSocket *agent) {
    if (send(agent->finder_fd, "?", 1, MSG_NOSIGNAL) < 0)
        return -errno;
    CLEANUP(packet_clear) Packet packet = {};
    int r;
    while ((r = packet_receive(agent->finder_fd, &packet)) == -EAGAIN)
        poll(&(struct pollfd){agent->finder_fd, POLLIN}, 1, -1);
    if (r <= 0)
        return r ?: -EPIPE;
    if (packet.fd_count == 0)
        return (int)packet.message.value ?: -EMFILE;
    return packet.fds[--packet.fd_count];
}

/* The address holds for as long as the descriptor, if there is one, is open. */
static int find_address(const AgentSocket *agent, struct sockaddr_un *ret, int *ret_fd) {
    int fd = agent->finder ? ask_finder(agent) : -1;
    if (agent->finder && fd < 0)
        return fd;
    *ret = (struct sockaddr_un){.sun_family = AF_UNIX};
    *ret_fd = fd;
    if (agent->finder)
        snprintf(ret->sun_path, sizeof(ret->sun_path), "/proc/self/fd/%d", fd);
    else
        snprintf(ret->sun_path, sizeof(ret->sun_path), "%s", agent->path);
    return 0;
}

int agent_socket_check(AgentSocket *agent) {
    if (access(agent->path, F_OK) == 0)
        agent_socket_clear(agent);
    struct sockaddr_un address = {};
    CLEANUP(closep) int place = -1;
    int r = find_address(agent, &address, &place);
    return r >= 0 && access(address.sun_path, W_OK) < 0 ? -errno : r;
}

int agent_socket_connect(const AgentSocket *agent) {
    struct sockaddr_un address = {};
    CLEANUP(closep) int place = -1;
    int r = find_address(agent, &address, &place);
    if (r < 0)
        return r;
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    return take_fd(&fd);
}
