/* Jobs that do a known amount of one thing, for the end-to-end tests. main() lists them. */
#include <err.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/time.h"

static _Alignas(4096) char block[1 << 20];

static long check(long result, const char *what) {
    if (result < 0)
        err(EXIT_FAILURE, "%s", what);
    return result;
}

static long number(const char *text) {
    return strtol(text, NULL, 10);
}

static void burn(const char *milliseconds) {
    while (clock_usec(CLOCK_PROCESS_CPUTIME_ID) < number(milliseconds) * USEC_PER_MSEC)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

static void hold(const char *path) {
    while (access(path, F_OK) < 0)
        usleep(20000);
}

static void write_blocks(int fd, const char *mebibytes) {
    for (long left = number(mebibytes) << 20; left > 0;)
        left -= check(write(fd, block, MIN((size_t)left, sizeof(block))), "write");
}

/* Both ends belong to the job, so it sends and receives that much. */
static void send_on_loopback(const char *mebibytes) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof(address);
    int listener = (int)check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    check(bind(listener, (struct sockaddr *)&address, size), "bind");
    check(getsockname(listener, (struct sockaddr *)&address, &size), "getsockname");
    check(listen(listener, 1), "listen");
    if (check(fork(), "fork") == 0) {
        int sender = (int)check(socket(AF_INET, SOCK_STREAM, 0), "socket");
        check(connect(sender, (struct sockaddr *)&address, size), "connect");
        write_blocks(sender, mebibytes);
        return;
    }
    int receiver = (int)check(accept(listener, NULL, NULL), "accept");
    while (check(read(receiver, block, sizeof(block)), "read") > 0)
        continue;
    check(wait(NULL), "wait");
}

static void allocate(const char *mebibytes) {
    size_t size = (size_t)number(mebibytes) << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");
    memset(memory, 1, size);
}

static void write_direct(const char *mebibytes) {
    write_blocks((int)check(open("direct", O_WRONLY | O_CREAT | O_DIRECT, 0600), "open"), mebibytes);
}

/* Waits on a FUSE mount that nobody serves. A freeze cannot interrupt that wait but SIGKILL can, and the
 * mount ends with the process. */
static void block_freeze(const char *folder) {
    char options[80];
    check(unshare(CLONE_NEWNS), "unshare");
    check(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "private mounts");
    snprintf(options, sizeof(options), "fd=%ld,rootmode=40000,user_id=0,group_id=0",
             check(open("/dev/fuse", O_RDWR), "/dev/fuse"));
    check(mount("unserved", folder, "fuse", 0, options), "mount");
    check(write(STDOUT_FILENO, "mounted\n", 8), "write");
    check(open(folder, O_RDONLY | O_DIRECTORY), "open");
}

/* Has a child with that process id, which lives as long as this process's standard input is open. */
static void take_pid(const char *text) {
    pid_t pid = (pid_t)number(text);
    struct clone_args args = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    int status = 0;
    if (check(syscall(SYS_clone3, &args, sizeof(args)), "clone3") == 0)
        _exit(read(STDIN_FILENO, block, 1) < 0);
    check(wait(&status), "wait");
    if (status != 0)
        errx(EXIT_FAILURE, "process %d was disturbed", pid);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name, *argument;
        void (*run)(const char *argument);
    } workloads[] = {
        {"burn", "CPU-MILLISECONDS", burn},      {"hold", "FILE-TO-WAIT-FOR", hold},
        {"send", "MEBIBYTES", send_on_loopback}, {"allocate", "MEBIBYTES", allocate},
        {"write", "MEBIBYTES", write_direct},    {"block-freeze", "FOLDER", block_freeze},
        {"take-pid", "PID", take_pid},
    };
    for (size_t i = 0; argc == 3 && i < COUNT_OF(workloads); i++)
        if (streq(argv[1], workloads[i].name)) {
            workloads[i].run(argv[2]);
            return EXIT_SUCCESS;
        }
    for (size_t i = 0; i < COUNT_OF(workloads); i++)
        fprintf(stderr, "workload %s %s\n", workloads[i].name, workloads[i].argument);
    return 2;
}
