/* The measurements that are too fine for a shell. Each prints microseconds. */
#include <bpf/libbpf.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <stdnoreturn.h>
#include <sys/inotify.h>
#include <sys/wait.h>

#include "api/client.h"

#define CHANGES 300
#define STRETCHES 50
#define EXCHANGES 2000 /* in each */

static noreturn void give_up(const char *cause) {
    fprintf(stderr, "stopwatch: %s\n", cause);
    exit(EXIT_FAILURE);
}

static int compare_times(const void *a, const void *b) {
    return COMPARE(*(const usec_t *)a, *(const usec_t *)b);
}

/* The 99th percentile, from sending a subject's new proximity until its job's weight file is written. */
static void time_context(const char *subject, const char *weight_file) {
    CLEANUP(client_clear) Client client = {};
    CLEANUP(closep) int fd = inotify_init();
    usec_t times[CHANGES];
    Error error;
    if (inotify_add_watch(fd, weight_file, IN_MODIFY) < 0)
        give_up("cannot watch the weight");
    if (client_call(&client, "Status", NULL, NULL, &error) < 0)
        give_up(error.message);
    for (size_t i = 0; i < CHANGES; i++) {
        json_auto_t *request =
            json_pack("{s:s, s:{s:s}}", "subject", subject, "context", "proximity", i % 2 ? "in" : "near");
        char events[4096];
        usec_t began = clock_usec(CLOCK_MONOTONIC);
        if (client_send(&client, "SetContext", request, &error) < 0)
            give_up(error.message);
        if (poll(&(struct pollfd){fd, POLLIN}, 1, 10000) != 1 || read(fd, events, sizeof(events)) < 0)
            give_up("the weight did not change");
        times[i] = clock_usec(CLOCK_MONOTONIC) - began;
        if (client_receive(&client, -1, NULL, &error) < 0)
            give_up(error.message);
    }
    qsort(times, CHANGES, sizeof(*times), compare_times);
    printf("%lld\n", (long long)times[CHANGES * 99 / 100]);
}

static pid_t launch(char **command) {
    pid_t child = fork();
    if (child == 0) {
        if (freopen("/dev/null", "w", stdout))
            execvp(command[0], command);
        _exit(EXIT_FAILURE);
    }
    return child;
}

/* From the start of a command until a file appears in the folder. */
static void time_file(const char *folder, char **command) {
    CLEANUP(closep) int fd = inotify_init1(IN_CLOEXEC);
    if (inotify_add_watch(fd, folder, IN_CREATE) < 0)
        give_up("cannot watch the folder");
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    pid_t child = launch(command);
    if (poll(&(struct pollfd){fd, POLLIN}, 1, 10000) != 1)
        give_up("no file appeared");
    printf("%lld\n", (long long)(clock_usec(CLOCK_MONOTONIC) - began));
    waitpid(child, NULL, 0);
}

/* The longest that the agent keeps a client waiting while the command runs, and then the command's time. */
static void time_stall(char **command) {
    CLEANUP(client_clear) Client client = {};
    usec_t began = clock_usec(CLOCK_MONOTONIC), longest = 0;
    pid_t child = launch(command);
    int status;
    Error error;
    do {
        usec_t asked = clock_usec(CLOCK_MONOTONIC);
        if (client_call(&client, "GetPolicy", NULL, NULL, &error) < 0)
            give_up(error.message);
        usec_t waited = clock_usec(CLOCK_MONOTONIC) - asked;
        longest = MAX(longest, waited);
        usleep(1000);
    } while (waitpid(child, &status, WNOHANG) == 0);
    if (status != 0)
        give_up("the command failed");
    printf("%lld %lld\n", (long long)longest, (long long)(clock_usec(CLOCK_MONOTONIC) - began));
}

static void attach_all(const char *path) {
    struct bpf_object *object = bpf_object__open(path);
    struct bpf_program *program;
    if (!object || bpf_object__load(object) < 0)
        give_up("cannot load the eBPF programs");
    bpf_object__for_each_program(program, object) {
        if (!bpf_program__attach(program))
            give_up("cannot attach the eBPF programs");
    }
}

/* Two processes on one CPU pass a byte to and fro. The fastest stretch is the least disturbed. */
static void time_ping_pong(void) {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    int there[2], back[2];
    if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0 || pipe(there) < 0 || pipe(back) < 0)
        give_up("cannot set up the pipes");
    bool echoes = fork() == 0;
    char byte = 0;
    usec_t least = USEC_NEVER;
    for (int stretch = 0; stretch < STRETCHES; stretch++) {
        usec_t began = clock_usec(CLOCK_MONOTONIC);
        for (int i = 0; i < EXCHANGES; i++)
            if (echoes ? read(there[0], &byte, 1) != 1 || write(back[1], &byte, 1) != 1
                       : write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
                give_up("a pipe broke");
        usec_t took = clock_usec(CLOCK_MONOTONIC) - began;
        least = MIN(least, took);
    }
    if (echoes)
        _exit(EXIT_SUCCESS);
    printf("%f\n", (double)least / EXCHANGES);
    wait(NULL);
}

/* From the connect to the end of the answer, on a new connection over loopback. */
static void time_request(const char *port) {
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)strtoul(port, NULL, 10)), {htonl(INADDR_LOOPBACK)}};
    CLEANUP(closep) int fd = socket(AF_INET, SOCK_STREAM, 0);
    char answer[4096] = "";
    alarm(30);
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        write(fd, request, strlen(request)) < 0 || recv(fd, answer, sizeof(answer) - 1, MSG_WAITALL) < 0)
        give_up(strerror(errno));
    usec_t took = clock_usec(CLOCK_MONOTONIC) - began;
    if (!strstr(answer, " 200 OK\r\n"))
        give_up("the server did not answer with 200");
    printf("%lld\n", (long long)took);
}

int main(int argc, char **argv) {
    if (argc == 4 && streq(argv[1], "context")) {
        time_context(argv[2], argv[3]);
    } else if (argc > 3 && streq(argv[1], "file")) {
        time_file(argv[2], argv + 3);
    } else if (argc > 2 && streq(argv[1], "stall")) {
        time_stall(argv + 2);
    } else if (argc == 3 && streq(argv[1], "request")) {
        time_request(argv[2]);
    } else if (argc > 1 && streq(argv[1], "ping-pong")) {
        if (argc > 2)
            attach_all(argv[2]);
        time_ping_pong();
    } else {
        give_up("usage: stopwatch context SUBJECT FILE | file FOLDER COMMAND... | stall COMMAND... | request "
                "PORT | ping-pong "
                "[EBPF-OBJECT]");
    }
    return EXIT_SUCCESS;
}
