#include "host/keeper_connect.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/paths.h"
#include "host/parcel.h"

#define KEEPER_PROGRAM "nigh-keeper"
/* Loading eBPF takes seconds on an emulated machine. */
#define PATIENCE_SEC 30
#define RETRY_USEC 5000
#define ABSENT_RETRY_USEC (100 * USEC_PER_MSEC)

static bool await_input(int fd, usec_t deadline) {
    for (usec_t left; (left = deadline - clock_usec(CLOCK_MONOTONIC)) > 0;)
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)(left / USEC_PER_MSEC) + 1) > 0)
            return true;
    return false;
}

/* The lock tells, where the socket cannot: a dead keeper's frozen child may still have that open. */
static bool keeper_is_alive(int state_fd) {
    CLEANUP(closep) int fd = openat(state_fd, KEEPER_LOCK, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* The program forks and exits at once, so the keeper is not this process's child. */
static int launch(char *program, const KeeperOptions *options, int stderr_fd) {
    char *argv[] = {program,
                    "--state-dir",
                    (char *)options->state_dir,
                    "--detach",
                    options->probes ? NULL : "--no-probes",
                    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, stderr_fd, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    pid_t pid;
    int r = -posix_spawn(&pid, program, &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (r >= 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return r;
}

/* A new keeper closes its stderr in silence once it listens, or says there why it cannot. */
static int await_start(int stderr_fd, usec_t deadline, Error *error) {
    static const char prefix[] = KEEPER_PROGRAM ": ";
    char text[sizeof(error->message)] = "";
    size_t used = 0;
    while (await_input(stderr_fd, deadline)) {
        ssize_t size = read(stderr_fd, text + used, sizeof(text) - 1 - used);
        if (size <= 0)
            break;
        used += size;
    }
    if (used == 0)
        return 0;
    text[strcspn(text, "\n")] = '\0';
    return error_set(error, EIO, "%s", text + (strstr(text, prefix) == text ? strlen(prefix) : 0));
}

static int start_keeper(const KeeperOptions *options, int state_fd, usec_t deadline, Error *error) {
    CLEANUP(freep) char *program = path_beside_program(KEEPER_PROGRAM);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, -errno, "cannot start %s", program);
    CLEANUP(closep) int stderr_fd = ends[0];
    int r = launch(program, options, ends[1]);
    close(ends[1]);
    if (r < 0)
        return error_errno(error, r, "cannot start %s", program);

    r = await_start(stderr_fd, deadline, error);
    if (r == 0 && !keeper_is_alive(state_fd))
        return error_set(error, EIO, "%s ended as it started; see %s/" KEEPER_LOG, program,
                         options->state_dir);
    return r;
}

/* -EAGAIN if the keeper is still starting, or is on its way out. */
static int try_connect(int state_fd, usec_t deadline, KeeperConnection *ret) {
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    struct sockaddr_un address = keeper_address(state_fd);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return errno == ENOENT || errno == ECONNREFUSED ? -EAGAIN : -errno;

    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return -errno;
    if (peer.uid != geteuid() && peer.uid != 0)
        return -EACCES;

    Packet greeting;
    int r = await_input(fd, deadline) ? packet_receive(fd, &greeting) : 0;
    if (r <= 0)
        return r < 0 ? r : -EAGAIN;
    *ret = (KeeperConnection){take_fd(&fd), peer.pid, greeting};
    return 0;
}

static bool stop_is_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && (sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT));
}

/* -EAGAIN if somebody else has yet to start it. */
static int ensure_keeper(const KeeperOptions *options, int state_fd, usec_t deadline, Error *error) {
    if (keeper_is_alive(state_fd))
        return 0;
    if (!options->join_only)
        return start_keeper(options, state_fd, deadline, error) < 0 ? -EIO : 0;
    if (stop_is_pending())
        return error_set(error, ECANCELED, "stopped while waiting for a keeper");
    return error_set(error, EAGAIN, "%s has no keeper; see `systemctl%s status nigh-keeper`",
                     options->state_dir, geteuid() == 0 ? "" : " --user");
}

static int connect_once(const KeeperOptions *options, KeeperConnection *ret, Error *error) {
    CLEANUP(closep) int state_fd = open(options->state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (state_fd < 0)
        return error_errno(error, -errno, "cannot open %s", options->state_dir);

    usec_t deadline = clock_usec(CLOCK_MONOTONIC) + PATIENCE_SEC * USEC_PER_SEC;
    while (clock_usec(CLOCK_MONOTONIC) < deadline) {
        int r = ensure_keeper(options, state_fd, deadline, error);
        if (r == -EAGAIN && clock_usec(CLOCK_MONOTONIC) + 2 * ABSENT_RETRY_USEC < deadline) {
            usleep(ABSENT_RETRY_USEC);
            continue;
        }
        if (r < 0)
            return r;
        r = try_connect(state_fd, deadline, ret);
        if (r >= 0)
            return 0;
        if (r != -EAGAIN)
            return error_errno(error, r, "cannot join the keeper of %s", options->state_dir);
        usleep(RETRY_USEC);
    }
    return error_set(error, ETIMEDOUT,
                     "the keeper of %s did not answer in %d s: it is stopped, or serves another agent",
                     options->state_dir, PATIENCE_SEC);
}

static bool runs_program(const KeeperConnection *connection, const char *program) {
    const GreetingBody *greeting = &connection->greeting.message.greeting;
    struct stat status;
    return stat(program, &status) < 0 ||
           (status.st_dev == greeting->program_device && status.st_ino == greeting->program_inode);
}

/* The keeper handles this before it greets anybody again. */
static void ask_to_replace(const KeeperConnection *connection, char *program) {
    CLEANUP(closep) int parcel_fd = parcel_pack(&(Strv){&program, 1}, 1);
    if (parcel_fd >= 0)
        packet_send(connection->fd, message_new(MESSAGE_REPLACE, (AttemptId){}, 0), &parcel_fd, 1);
}

int keeper_connect(const KeeperOptions *options, KeeperConnection *ret, Error *error) {
    CLEANUP(freep) char *program = path_beside_program(KEEPER_PROGRAM);
    int r = connect_once(options, ret, error);
    if (r >= 0 && !runs_program(ret, program) &&
        ret->greeting.message.greeting.version > PROTOCOL_FIXED_SPAWN) {
        ask_to_replace(ret, program);
        keeper_connection_clear(ret);
        r = connect_once(options, ret, error);
    }
    if (r >= 0)
        ret->is_outdated = !runs_program(ret, program);
    return r;
}

void keeper_connection_clear(KeeperConnection *connection) {
    closep(&connection->fd);
    packet_clear(&connection->greeting);
}
