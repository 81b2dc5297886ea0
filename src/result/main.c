/* nigh-result FILE: the agent runs it as a job's owner. It sends one message on stdout, which is a socket:
 * the file's descriptor, or why there is none. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/memory.h"

static int refuse(const char *cause) {
    fputs(cause, stdout);
    return EXIT_FAILURE;
}

static int send_file(int fd) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct msghdr message = {.msg_iov = &(struct iovec){"", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    return sendmsg(STDOUT_FILENO, &message, 0) < 0 ? refuse("only nighd runs nigh-result\n") : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return refuse("only nighd runs nigh-result\n");
    /* Look before opening, since opening a FIFO or a device has effects. */
    CLEANUP(closep) int place = open(argv[1], O_PATH);
    struct stat status;
    if (place < 0 || fstat(place, &status) < 0)
        return refuse(strerror(errno));
    if (!S_ISREG(status.st_mode))
        return refuse("it is not a regular file");
    if (status.st_uid != getuid())
        return refuse("it belongs to another user");
    CLEANUP(freep) char *same_file = string_format("/proc/self/fd/%d", place);
    CLEANUP(closep) int fd = open(same_file, O_RDONLY);
    return fd < 0 ? refuse(strerror(errno)) : send_file(fd);
}
