#include "keeper/setup.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/paths.h"
#include "host/parcel.h"

static int run_to_end(char *program, int socket_fd) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket_fd, STDIN_FILENO);
    pid_t pid;
    int r = -posix_spawn(&pid, program, &actions, NULL, (char *[]){program, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (r >= 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return r;
}

int setup_run(SetupTask task, int64_t value, const int *fds, size_t fd_count, Packet *ret, Error *error) {
    CLEANUP(freep) char *program = path_beside_program(SETUP_PROGRAM);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, -errno, "cannot run %s", program);
    CLEANUP(closep) int own_fd = ends[0], other_fd = ends[1];
    int r;
    if ((r = packet_send(own_fd, message_new((MessageType)task, (AttemptId){}, value), fds, fd_count)) < 0 ||
        (r = run_to_end(program, other_fd)) < 0)
        return error_errno(error, r, "cannot run %s", program);

    CLEANUP(packet_clear) Packet answer = {};
    CLEANUP(strv_clear) Strv failure = {};
    if (packet_receive(own_fd, &answer) <= 0 || answer.fd_count == 0 ||
        parcel_unpack(answer.fds[0], &failure) < 0)
        return error_set(error, EIO, "%s ended without an answer", program);
    if (failure.count > 0)
        return error_set(error, EIO, "%s", failure.items[0]);
    if (ret) {
        *ret = answer;
        answer.fd_count = 0;
    }
    return 0;
}
