#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cli/calendar.h"
#include "cli/needed.h"
#include "cli/preflight.h"
#include "cli/pty.h"
#include "cli/record.h"
#include "cli/run_notice.h"
#include "cli/stdin.h"
#include "cli/submission.h"
#include "format/output.h"

#define EXIT_CANNOT_START 126
#define EXIT_NOT_FOUND 127
#define EXIT_BROKEN_PIPE (128 + SIGPIPE)

typedef struct Run {
    Client *client;
    json_t *by_id, *by_ids; /* the two ways in which a request names the job */
    bool needed, is_on_terminal;
    Pty *pty; /* with --pty */
    RunNotice notice;
    sigset_t signals;
    int signal_fd;
    int interrupted_by; /* the last signal that asked the job to end */
} Run;

static void run_clear(Run *run) {
    json_decref(run->by_id);
    json_decref(run->by_ids);
    closep(&run->signal_fd);
    run_notice_clear(&run->notice);
    run->client->stdio = NULL;
    pty_free(run->pty);
}

static int catch_signals(Run *run, Error *error) {
    static const int caught[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP};
    sigemptyset(&run->signals);
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaddset(&run->signals, caught[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* under nohup */
        sigdelset(&run->signals, SIGHUP);
    if (run->pty)
        sigdelset(&run->signals, SIGWINCH);

    sigset_t all = run->signals;
    if (run->is_on_terminal)
        sigaddset(&all, SIGALRM);
    sigprocmask(SIG_BLOCK, &all, NULL);
    run->signal_fd = signalfd(-1, &all, SFD_CLOEXEC);
    return run->signal_fd < 0 ? error_errno(error, -errno, "cannot catch signals") : 0;
}

/* Ctrl-Z. The job is paused too, or it would go on reading what is typed to the shell. */
static int suspend(Run *run, Error *error) {
    int r = client_call(run->client, "Pause", run->by_ids, NULL, error);
    if (r < 0)
        return r;
    if (run->pty)
        pty_leave(run->pty);
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    raise(SIGTSTP);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    if (run->pty)
        pty_return(run->pty);
    return client_call(run->client, "Resume", run->by_ids, NULL, error);
}

static int forward_signal(Run *run, int number, pid_t sender, Error *error) {
    bool asks_to_quit = number == SIGHUP || number == SIGQUIT || number == SIGTERM;
    if (asks_to_quit || number == SIGINT)
        run->interrupted_by = number;
    /* A shell would ignore the signal. One from this process is the terminal's escape, which must not fail.
     */
    if (run->pty && asks_to_quit && (sender == getpid() || pty_has_shell(run->pty)))
        return client_call(run->client, "Cancel", run->by_ids, NULL, error);

    json_auto_t *request = must(json_copy(run->by_id));
    json_object_set_new(request, "signal", json_integer(number));
    return number == SIGTSTP ? suspend(run, error) : client_call(run->client, "Signal", request, NULL, error);
}

static int take_signal(Run *run, Error *error) {
    struct signalfd_siginfo info;
    if (read(run->signal_fd, &info, sizeof(info)) < 0)
        return error_errno(error, -errno, "cannot read a signal");
    int r = info.ssi_signo == SIGALRM
                ? run_notice_look(&run->notice, run->client, json_object_get(run->by_ids, "ids"), error)
                : forward_signal(run, (int)info.ssi_signo, (pid_t)info.ssi_pid, error);
    /* A refusal means that the job has just ended, or has not begun. */
    return r == -EREMOTEIO ? 0 : r;
}

static int await_end(Run *run, json_t **ret, Error *error) {
    int r = client_send(run->client, "Wait", run->by_ids, error);
    while (r >= 0 && (r = client_receive(run->client, run->signal_fd, ret, error)) == -EINTR)
        r = take_signal(run, error);
    return r;
}

static int reattach(Run *run, Error *error) {
    /* With nobody to forward them to, signals act on this process. */
    sigprocmask(SIG_UNBLOCK, &run->signals, NULL);
    if (run->pty)
        pty_hold(run->pty, false);
    int r = client_reconnect(run->client, error);
    /* A session needs no agent to go on. */
    while (r == -ETIMEDOUT && run->pty && pty_is_in_use(run->pty)) {
        run->client->lost_at = 0;
        r = client_reconnect(run->client, error);
    }
    sigprocmask(SIG_BLOCK, &run->signals, NULL);
    if (r < 0)
        return r;
    json_auto_t *request = must(json_copy(run->by_id));
    request_put_needed(request, run->needed);
    CLEANUP(freep) char *text = json_print(request);
    return client_call_with(run->client, "Attach", (Arguments){text, .stdio = true}, NULL, error);
}

static int follow(Run *run, json_t **ret, Error *error) {
    int r = await_end(run, ret, error);
    while (r == -ECONNRESET) {
        r = reattach(run, error);
        if (r >= 0)
            r = await_end(run, ret, error);
    }
    return r;
}

/* A job that ended by its own choice, or by the caller's, needs no comment. */
static bool needs_explaining(const Run *run, const json_t *outcome) {
    int64_t code = record_integer(outcome, "exit_code"), signal = record_integer(outcome, "signal");
    if (run->interrupted_by > 0 || signal == SIGPIPE)
        return false;
    const char *reason = record_text(outcome, "reason") ?: "";
    return record_state(outcome) != JOB_FAILED || code == EXIT_CANNOT_START || code == EXIT_NOT_FOUND ||
           strstr(reason, "exited with status") != reason;
}

static int print_record(Run *run, Error *error) {
    json_auto_t *record = NULL;
    int r = client_call_patiently(run->client, "Show", run->by_id, &record, error);
    if (r < 0)
        return r;
    record_add_user(record);
    CLEANUP(freep) char *text = json_print(record);
    fprintf(stderr, "%s\n", text);
    return 0;
}

static int report_end(Run *run, const json_t *summary, bool json) {
    json_t *outcome = json_array_get(json_object_get(summary, "failures"), 0);
    Error error;
    if (json && print_record(run, &error) < 0)
        complain("%s", error.message);
    if (!outcome)
        return record_integer(summary, "unsuccessful") > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (!json && needs_explaining(run, outcome))
        record_complain(outcome);
    /* The agent cancels a job that cannot take the signal; to the caller, the signal ended it. */
    if (run->interrupted_by > 0 && record_state(outcome) == JOB_CANCELLED)
        json_object_set_new(outcome, "signal", json_integer(run->interrupted_by));
    return record_exit_status(outcome);
}

/* Whatever this command says comes after the job's last output, on a terminal that is the caller's again. */
static int end_on_pty(Run *run, const json_t *summary, bool json, const Error *failure) {
    const json_t *outcome = json_array_get(json_object_get(summary, "failures"), 0);
    sigprocmask(SIG_UNBLOCK, &run->signals, NULL);
    int r = pty_finish(run->pty, !summary || json || run->interrupted_by > 0 ||
                                     (outcome && needs_explaining(run, outcome)));
    if (!summary)
        return fail(failure);
    if (r == -EPIPE)
        return EXIT_BROKEN_PIPE;
    if (r >= 0 || run->interrupted_by > 0)
        return report_end(run, summary, json);
    complain("cannot write the job's output: %s", strerror(-r));
    return EXIT_FAILURE;
}

#define NOT_FOR_RUN                                                                                          \
    "is not for `nigh run`, whose job starts once, with this command's input and output; use `nigh submit`"

static const char *run_refuses(const SpecOption *option) {
    if (streq(option->name, "array") || streq(option->name, "after-each"))
        return "is not for `nigh run`, which runs one job; use `nigh submit`";
    return streq(option->name, "retries") || streq(option->name, "retry-delay") || streq(option->name, "key")
               ? NOT_FOR_RUN
               : NULL;
}

/* The job gets this command's standard input, so any other of its descriptors must take that place. */
static int adopt_input(Spec *spec, Error *error) {
    bool is_standard =
        spec->input && (streq(spec->input, SPEC_OWN_INPUT) || streq(spec->input, "/dev/stdin"));
    if (!is_standard && !path_is_own_descriptor(spec->input))
        return 0;
    CLEANUP(freep) char *path = TAKE(spec->input);
    CLEANUP(closep) int fd = is_standard ? -1 : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return is_standard || (fd >= 0 && dup2(fd, STDIN_FILENO) >= 0)
               ? 0
               : error_errno(error, -errno, "--stdin %s", path);
}

static const char *users_shell(void) {
    const char *shell = getenv("SHELL");
    return shell && *shell ? shell : "/bin/sh";
}

static int run_job(Invocation *invocation) {
    if (invocation->spec.preempt == PREEMPT_REQUEUE)
        return refuse("--preempt requeue " NOT_FOR_RUN);
    bool has_pty = invocation_option(invocation, "pty");
    if (has_pty && (invocation->spec.output || invocation->spec.error))
        return refuse("with --pty the job's output is its terminal, so it takes no --output or --error");
    if (has_pty && invocation->spec.argv.count == 0)
        strv_push(&invocation->spec.argv, users_shell());
    /* Before --stdin takes its place. */
    CLEANUP(closep)
    int keyboard_fd = has_pty && isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : -1;
    CLEANUP(freep) char *line = NULL;
    Error error;
    if (adopt_input(&invocation->spec, &error) < 0)
        return fail(&error);
    if (submission_line(invocation, &line, &error) < 0)
        return refuse("%s", error.message);
    int r = preflight_check(&invocation->spec, &error);
    if (r < 0) {
        complain("%s", error.message);
        return r == -ENOEXEC ? EXIT_NOT_FOUND : EXIT_CANNOT_START;
    }
    if (calendars_check(&invocation->spec, &error) < 0)
        return fail(&error);

    CLEANUP(run_clear)
    Run run = {.client = &invocation->client,
               .needed = invocation_is_needed(invocation),
               .is_on_terminal = isatty(STDERR_FILENO) || keyboard_fd >= 0,
               .signal_fd = -1};
    json_auto_t *ids = NULL, *summary = NULL;
    if (has_pty && pty_open(keyboard_fd, &run.pty, &error) < 0)
        return fail(&error);
    run.notice.pty = run.pty;
    run.client->stdio = run.pty ? pty_stdio(run.pty) : NULL;
    /* Signals are caught first, since the job may be running before its id arrives. */
    if (catch_signals(&run, &error) < 0 || submission_send(invocation, line, NULL, &ids, &error) < 0)
        return fail(&error);
    run.by_id = must(json_pack("{sO}", "id", json_array_get(ids, 0)));
    run.by_ids = must(json_pack("{sO}", "ids", ids));
    if (run.is_on_terminal)
        run_notice_start_timer();
    r = follow(&run, &summary, &error);
    if (run.pty)
        return end_on_pty(&run, summary, invocation->json, &error);
    return r < 0 ? fail(&error) : report_end(&run, summary, invocation->json);
}

const Command run_command = {
    .name = "run",
    .arguments = "[OPTION...] -- COMMAND [ARG...]",
    .summary = "Run a job in the foreground, and exit with its status",
    .details = "The job queues like any other. It gets this command's input, output and\n"
               "signals, and is cancelled if this command dies. It starts only once, so\n"
               "--preempt requeue is refused. With --json, its record is printed on stderr.\n"
               "On a terminal, you count as a person who waits, so the job's need is `in`, and\n"
               "you are told when it is queued or frozen. Inside a job, the new job borrows the\n"
               "slot of that one.\n"
               "A shell or an editor needs --pty, which gives the job a controlling terminal.\n"
               "The command then defaults to $SHELL. Ctrl-C and Ctrl-Z go to that terminal, and\n"
               "Ctrl-] three times in a second cancels the job.\n",
    .options = OPTIONS(NEEDED_OPTION, {"pty", NULL, "give it a terminal of its own, with job control"}),
    .examples = "nigh run --cpus 2 -- make -j2\n"
                "nigh run --pty --cpus 4 --timeout 2h\n"
                "tar c src | nigh run --priority -5 -- xz >src.tar.xz\n",
    .takes_job = true,
    .refuses = run_refuses,
    .run = run_job,
};
