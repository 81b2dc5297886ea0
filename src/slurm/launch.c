/* The first process of a job. It sets the SLURM_ variables, and stays as the parent of the script or the
 * tasks: to pass signals on, to end what they leave behind, and to remove the script's copy. */
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "format/directives.h"
#include "slurm/command.h"
#include "slurm/environment.h"
#include "slurm/file_name.h"
#include "slurm/node.h"
#include "slurm/processes.h"
#include "slurm/relay.h"
#include "slurm/step.h"
#include "slurm/values.h"

#define FOLDER_TEMPLATE "/tmp/nigh-slurm.XXXXXX"
#define SCRIPT_NAME "slurm_script"
/* After SIGTERM. The SIGKILL that follows would leave the copy behind, but a trap may still submit $0. */
#define KEEP_SCRIPT_MSEC 2000

typedef struct Launch {
    Given options;
    StepTable table;
    char *folder, *script; /* until they are removed */
    char *first_line;
    int signal_fd;
    sigset_t script_mask;
    pid_t child;
    bool is_stopping;
} Launch;

static void remove_script(Launch *launch) {
    CLEANUP(freep) char *script = TAKE(launch->script), *folder = TAKE(launch->folder);
    if (script)
        unlink(script);
    if (folder)
        rmdir(folder);
}

static void launch_clear(Launch *launch) {
    given_clear(&launch->options);
    step_table_close(&launch->table);
    remove_script(launch);
    free(launch->first_line);
    closep(&launch->signal_fd);
}

static int prepare(Launch *launch, const Syntax *syntax, char **arguments, Error *error) {
    if (!getenv("NIGH_JOB_ID"))
        return error_set(error, EINVAL, "this is only for the jobs of sbatch and srun");
    CLEANUP(shape_clear) Shape shape = {};
    int r;
    if ((r = flags_parse(syntax, arguments, &launch->options, error)) < 0 ||
        (r = shape_read(&launch->options, variable_number("NIGH_CPUS", 0), &shape, error)) < 0)
        return r;
    environment_set_job(&launch->options, &shape);
    return step_table_create(&launch->table, error);
}

static int save_script(Launch *launch, Error *error) {
    CLEANUP(freep) char *text = must(malloc(SCRIPT_BYTES_MAX + 1)), *folder = string_copy(FOLDER_TEMPLATE);
    size_t size = fread(text, 1, SCRIPT_BYTES_MAX, stdin);
    text[size] = '\0';
    if (strncmp(text, "#!", 2) != 0)
        return error_set(error, EINVAL, "the job has no script");
    launch->first_line = must(strndup(text + 2, strcspn(text + 2, "\n")));
    if (!mkdtemp(folder))
        return error_errno(error, -errno, "cannot make a folder in /tmp for the script");
    launch->folder = TAKE(folder);
    launch->script = string_format("%s/" SCRIPT_NAME, launch->folder);
    CLEANUP(fclosep) FILE *file = fopen(launch->script, "wxe");
    if (!file || fchmod(fileno(file), S_IRWXU) < 0 || fwrite(text, 1, size, file) < size || fflush(file) != 0)
        return error_errno(error, -errno, "cannot write %s", launch->script);
    return 0;
}

/* It reads the #! line as the kernel would, since /tmp may be mounted noexec. */
static Strv script_argv(const Launch *launch) {
    Strv argv = {};
    const char *at = launch->first_line + strspn(launch->first_line, " \t");
    size_t length = strcspn(at, " \t");
    strv_push_owned(&argv, must(strndup(at, length)));
    CLEANUP(freep) char *argument = text_trimmed(at + length, strlen(at + length));
    if (*argument)
        strv_push(&argv, argument);
    strv_push(&argv, launch->script);
    for (size_t i = 1; i < launch->options.words.count; i++)
        strv_push(&argv, launch->options.words.items[i]);
    return argv;
}

static __attribute__((noreturn)) void become_script(const Launch *launch) {
    /* In a group of its own, so that its `kill 0` spares the launcher. */
    setpgid(0, 0);
    const char *input = file_name_fill(launch->options.values[JOB_INPUT] ?: "none", 0);
    int fd = open(input, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || dup2(fd, STDIN_FILENO) < 0)
        _exit(say_error("Could not open stdin file %s: %s", input, strerror(errno)));
    variable_set("ENVIRONMENT", "BATCH");
    variable_set_number("SLURM_TASK_PID", getpid());
    Strv argv = script_argv(launch);
    sigprocmask(SIG_SETMASK, &launch->script_mask, NULL);
    execv(argv.items[0], argv.items);
    int cause = errno;
    say("error: execve(): bad interpreter(%s): %s", argv.items[0], strerror(cause));
    _exit(cause);
}

/* The line that people and tools look for in the output. */
static void note_stop(Client *client) {
    json_auto_t *request = must(json_pack("{sI}", "id", (json_int_t)variable_number("NIGH_JOB_ID", 0))),
                *record = NULL;
    client_call(client, "Show", request, &record, &(Error){});
    int64_t limit = number_at(record, "timeout_s");
    bool timed_out =
        strstr(text_at(record, "reason") ?: "", "timed out") ||
        (limit > 0 && number_at(record, "attempt") == 1 && number_at(record, "run_s") + 1 >= limit);
    say("error: *** JOB %s ON %s CANCELLED AT %s %s***", getenv("NIGH_JOB_ID"), node_name(),
        date_text(time(NULL)).text, timed_out ? "DUE TO TIME LIMIT " : "");
}

static void take_signal(Launch *launch, Client *client, const struct signalfd_siginfo *info) {
    int signal = (int)info->ssi_signo;
    Relay relay = relay_decode(signal);
    if (signal == SIGTERM && (pid_t)info->ssi_pid == launch->table.keeper) {
        if (!launch->is_stopping)
            note_stop(client);
        launch->is_stopping = true;
    } else if (signal == SIGCHLD) {
        return;
    } else if (relay.audience == AUDIENCE_SCRIPT) {
        kill(launch->child, relay.signal);
    } else if (relay.audience == AUDIENCE_STEPS) {
        step_table_signal(&launch->table, signal);
    } else {
        descendants_signal(relay.signal);
    }
}

static int follow_script(Launch *launch, Client *client) {
    for (;;) {
        int patience = launch->is_stopping && launch->script ? KEEP_SCRIPT_MSEC : -1;
        if (poll(&(struct pollfd){launch->signal_fd, POLLIN}, 1, patience) == 0)
            remove_script(launch);
        for (struct signalfd_siginfo info; read(launch->signal_fd, &info, sizeof(info)) > 0;)
            take_signal(launch, client, &info);
        int status;
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == launch->child)
                return status;
    }
}

static int run_script(Client *client, char **arguments, int *ret_status, Error *error) {
    CLEANUP(launch_clear) Launch launch = {.table.fd = -1, .signal_fd = -1};
    int r;
    if ((r = launch.signal_fd = relays_catch(&launch.script_mask, error)) < 0 ||
        (r = prepare(&launch, &sbatch_syntax, arguments, error)) < 0 || (r = save_script(&launch, error)) < 0)
        return r;
    descendants_adopt();
    launch.child = fork();
    if (launch.child < 0)
        return error_errno(error, -errno, "cannot start the script");
    if (launch.child == 0)
        become_script(&launch);
    *ret_status = follow_script(&launch, client);
    remove_script(&launch);
    /* Tasks that are being stopped have the keeper's grace, in which to save their work. */
    while (launch.is_stopping && wait(NULL) > 0)
        continue;
    descendants_end();
    return 0;
}

int launch_batch_main(Client *client, char **arguments) {
    Error error;
    int status = 0;
    program_invocation_short_name = "slurmstepd";
    if (run_script(client, arguments, &status, &error) < 0)
        return say_failure(&error);
    exit_like(status);
}

static int run_tasks(char **arguments, int *ret_status, Error *error) {
    CLEANUP(launch_clear) Launch launch = {.table.fd = -1, .signal_fd = -1};
    int r = prepare(&launch, &srun_syntax, arguments, error);
    if (r >= 0 && launch.options.words.count == 0)
        return error_set(error, EINVAL, "No command given to execute.");
    return r < 0 ? r : step_run(&launch.table, &launch.options, ret_status, error);
}

int launch_tasks_main(Client *client, char **arguments) {
    Error error;
    int status = 0;
    program_invocation_short_name = "srun";
    if (run_tasks(arguments, &status, &error) < 0)
        return say_failure(&error);
    exit_like(status);
}
