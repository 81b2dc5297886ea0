#include "fleet/admin/unprivileged.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "fleet/daemon.h"

static const Step steps[] = {step_connect, step_invite, step_create, step_undo_create, step_accept};

/* Each message is one line of JSON, and the two sides take turns. */
static void send_message(FILE *line, json_t *message) {
    CLEANUP(freep) char *text = json_print(must(message));
    dprintf(fileno(line), "%s\n", text);
    json_decref(message);
}

static json_t *receive_message(FILE *line) {
    CLEANUP(freep) char *text = NULL;
    return getline(&text, &(size_t){0}, line) < 0 ? NULL : json_loads(text, 0, NULL);
}

static void send_outcome(FILE *line, int r, json_t *reply, const Error *error) {
    json_t *outcome = must(json_pack("{s:i,s:o}", "code", MIN(r, 0), "reply", reply ?: json_object()));
    json_put_bytes(outcome, "message", r < 0 ? error->message : NULL);
    send_message(line, outcome);
}

static int receive_outcome(FILE *line, json_t **ret, Error *error) {
    json_auto_t *outcome = receive_message(line);
    json_t *reply = json_object_get(outcome, "reply");
    if (!json_is_object(reply))
        return error_set(error, EIO, "the process that talks to the database has died");
    json_int_t code = json_integer_value(json_object_get(outcome, "code"));
    if (code < 0)
        return error_set(error, (int)-MAX(code, -EHWPOISON), "%s",
                         json_string_value(json_object_get(outcome, "message")) ?: "");
    if (ret)
        *ret = json_incref(reply);
    return 0;
}

static void serve(FILE *line, const char *account, const char *socket) {
    Error error = {};
    int r = become_fleet_user(account, socket, &error);
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    send_outcome(line, r, NULL, &error);
    for (json_t *message; r >= 0 && (message = receive_message(line)); json_decref(message)) {
        json_t *reply = NULL;
        Step step = steps[json_integer_value(json_object_get(message, "step"))];
        int outcome = step(json_object_get(message, "request"), &reply, &error);
        send_outcome(line, outcome, reply, &error);
    }
}

int unprivileged_start(Unprivileged *ret, const char *account, const char *socket, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, -errno, "cannot make a socket");
    CLEANUP(closep) int own = ends[0], other = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, -errno, "cannot start a process");
    if (pid == 0) {
        /* It keeps neither root's connection to the agent, nor the terminal, nor the invitation's file. */
        setsid();
        dup2(other, STDIN_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        dup2(STDOUT_FILENO, STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        serve(must(fdopen(STDIN_FILENO, "r")), account, socket);
        _exit(EXIT_SUCCESS);
    }
    closep(&other);
    *ret = (Unprivileged){pid, must(fdopen(take_fd(&own), "r"))};
    return receive_outcome(ret->line, NULL, error);
}

void unprivileged_stop(Unprivileged *self) {
    if (!self->line)
        return;
    fclose(TAKE(self->line));
    waitpid(self->pid, NULL, 0);
}

int unprivileged_run(Unprivileged *self, Step step, const json_t *request, json_t **ret, Error *error) {
    int index = 0;
    while (steps[index] != step)
        index++;
    send_message(self->line, json_pack("{s:i,s:O}", "step", index, "request", request));
    return receive_outcome(self->line, ret, error);
}
