/* Usage: bystanders SUBJECT WEIGHT-FILE COMMAND...
 * Runs the command while other clients call the agent. It prints, in microseconds, the command's time and
 * then each client's longest wait: one that reads, one that submits, one that changes the subject's proximity
 * until its job's weight file is written, and one of another user, which takes root and is otherwise 0. */
#include <poll.h>
#include <stdatomic.h>
#include <stdnoreturn.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "api/client.h"

#define NOBODY 65534
/* A write costs a sync, and more of them would slow the command that they are compared with. */
#define READ_PAUSE_USEC 2000
#define WRITE_PAUSE_USEC 20000

typedef enum Role {
    ROLE_READER,
    ROLE_SUBMITTER,
    ROLE_CONTEXT,
    ROLE_STRANGER,
    ROLE_COUNT,
} Role;

typedef struct Shared {
    atomic_bool is_over;
    usec_t longest[ROLE_COUNT];
} Shared;

typedef struct Bystander {
    Client client;
    const char *subject;
    int weight_fd;
    bool is_in;
} Bystander;

static noreturn void give_up(const char *cause) {
    fprintf(stderr, "bystanders: %s\n", cause);
    exit(EXIT_FAILURE);
}

static usec_t time_read(Bystander *self) {
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    Error error;
    if (client_call(&self->client, "GetPolicy", NULL, NULL, &error) < 0)
        give_up(error.message);
    return clock_usec(CLOCK_MONOTONIC) - began;
}

/* On a new connection, as a command has. */
static usec_t time_submit(void) {
    CLEANUP(client_clear) Client client = {};
    Arguments job = {"{\"argv\": [\"true\"], \"for\": \"bystander\", \"priority\": -1000}",
                     "{\"environment\": [], \"directory\": \"/\", \"umask\": 18}"};
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    Error error;
    if (client_call_with(&client, "Submit", job, NULL, &error) < 0)
        give_up(error.message);
    return clock_usec(CLOCK_MONOTONIC) - began;
}

static usec_t time_context(Bystander *self) {
    self->is_in = !self->is_in;
    json_auto_t *request = json_pack("{s:s, s:{s:s}}", "subject", self->subject, "context", "proximity",
                                     self->is_in ? "in" : "near");
    char events[4096];
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    Error error;
    if (client_send(&self->client, "SetContext", request, &error) < 0)
        give_up(error.message);
    if (poll(&(struct pollfd){self->weight_fd, POLLIN}, 1, 60000) != 1)
        give_up("the weight did not change");
    usec_t took = clock_usec(CLOCK_MONOTONIC) - began;
    if (client_receive(&self->client, -1, NULL, &error) < 0)
        give_up(error.message);
    while (read(self->weight_fd, events, sizeof(events)) > 0)
        continue;
    return took;
}

/* The subject is `in` before and after. */
static noreturn void stand_by(Role role, const char *subject, const char *weight_file, Shared *shared) {
    Bystander self = {.subject = subject, .weight_fd = inotify_init1(IN_NONBLOCK), .is_in = true};
    if (role == ROLE_CONTEXT && inotify_add_watch(self.weight_fd, weight_file, IN_MODIFY) < 0)
        give_up("cannot watch the weight");
    if (role == ROLE_STRANGER && (geteuid() != 0 || setuid(NOBODY) < 0))
        _exit(EXIT_SUCCESS);
    do {
        bool writes = role == ROLE_SUBMITTER || role == ROLE_CONTEXT;
        usec_t waited = !writes                ? time_read(&self)
                        : role == ROLE_CONTEXT ? time_context(&self)
                                               : time_submit();
        shared->longest[role] = MAX(shared->longest[role], waited);
        usleep(writes ? WRITE_PAUSE_USEC : READ_PAUSE_USEC);
    } while (!shared->is_over || !self.is_in);
    _exit(EXIT_SUCCESS);
}

static usec_t time_command(char **command, int *ret_status) {
    usec_t began = clock_usec(CLOCK_MONOTONIC);
    pid_t child = fork();
    if (child == 0) {
        if (freopen("/dev/null", "w", stdout))
            execvp(command[0], command);
        _exit(EXIT_FAILURE);
    }
    if (child < 0 || waitpid(child, ret_status, 0) < 0)
        *ret_status = -1;
    return clock_usec(CLOCK_MONOTONIC) - began;
}

int main(int argc, char **argv) {
    if (argc < 4)
        give_up("usage: bystanders SUBJECT WEIGHT-FILE COMMAND...");
    Shared *shared = mmap(NULL, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        give_up(strerror(errno));
    int failures = 0;
    for (Role role = 0; role < ROLE_COUNT; role++) {
        pid_t child = fork();
        if (child == 0)
            stand_by(role, argv[1], argv[2], shared);
        failures += child < 0;
    }
    int status;
    usec_t took = time_command(argv + 3, &status);
    shared->is_over = true;
    do
        failures += status != 0;
    while (wait(&status) > 0);
    if (failures > 0)
        give_up("the command or a client failed");
    printf("%lld", (long long)took);
    for (Role role = 0; role < ROLE_COUNT; role++)
        printf(" %lld", (long long)shared->longest[role]);
    putchar('\n');
    return EXIT_SUCCESS;
}
