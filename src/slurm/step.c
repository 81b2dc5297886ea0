#include "slurm/step.h"

#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "slurm/command.h"
#include "slurm/environment.h"
#include "slurm/node.h"
#include "slurm/processes.h"
#include "slurm/relay.h"
#include "slurm/streams.h"
#include "slurm/values.h"

#define GPU_VARIABLE "CUDA_VISIBLE_DEVICES"
#define RETRY_USEC (50 * USEC_PER_MSEC) /* between looks for room */
#define GRACE_USEC (10 * USEC_PER_SEC)  /* from SIGTERM to SIGKILL */

typedef struct Task {
    pid_t pid; /* 0 once it has ended */
    int status;
} Task;

typedef struct Step {
    const StepTable *table;
    const Given *options;
    Shape shape;
    Claim claims[UNIT_COUNT];
    Task *tasks;
    size_t running;
    Streams streams;
    int signal_fd;
    sigset_t task_mask;
    usec_t deadline;
    bool is_ending;
} Step;

static void step_clear(Step *step) {
    shape_clear(&step->shape);
    for (StepUnit unit = 0; unit < UNIT_COUNT; unit++)
        free(step->claims[unit].indices);
    free(step->tasks);
    streams_clear(&step->streams);
    closep(&step->signal_fd);
}

static int plan(Step *step, Error *error) {
    Shape *shape = &step->shape;
    char *const *given = step->options->values;
    int r = shape_read(step->options, 0, shape, error);
    if (r < 0)
        return r;
    int64_t cpus = variable_number("SLURM_CPUS_ON_NODE", 1), gpus = variable_number("SLURM_GPUS_ON_NODE", 0);
    int64_t inherited = variable_number("SLURM_CPUS_PER_TASK", 1);
    if (!given[JOB_CPUS_PER_TASK] && inherited <= cpus / shape->tasks)
        shape->cpus = MAX(shape->cpus, inherited * shape->tasks);
    if (shape->cpus > cpus || shape->gpus > gpus)
        return error_set(error, ERANGE, "Unable to create step for job %s: %s", getenv("SLURM_JOB_ID"),
                         shape->cpus > cpus ? "More processors requested than permitted"
                                            : "Invalid generic resource (gres) specification");
    /* A step inside a step would wait for ever for what that one holds. */
    bool overlaps = given[JOB_OVERLAP] || getenv("SLURM_STEP_ID");
    step->claims[UNIT_CPU] =
        (Claim){overlaps ? 0 : (size_t)shape->cpus, (size_t)cpus, NEW_ARRAY(size_t, shape->cpus)};
    step->claims[UNIT_GPU] =
        (Claim){overlaps ? 0 : (size_t)shape->gpus, (size_t)gpus, NEW_ARRAY(size_t, shape->gpus)};
    return 0;
}

static int enter(Step *step, Error *error) {
    int number;
    while ((number = step_table_enter(step->table, step->claims, error)) == -EAGAIN)
        usleep(RETRY_USEC);
    if (number < 0)
        return number;
    variable_set_number("SLURM_STEP_ID", number);
    variable_set_number("SLURM_STEPID", number);
    for (const char *const *name = STRINGS("SLURM_NTASKS", "SLURM_NPROCS", "SLURM_TASKS_PER_NODE",
                                           "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE");
         *name; name++)
        variable_set_number(*name, step->shape.tasks);
    variable_set("SLURM_STEP_NODELIST", node_name());
    variable_set("SLURM_STEP_NUM_NODES", "1");
    if (step->options->values[JOB_CPUS_PER_TASK])
        variable_set_number("SLURM_CPUS_PER_TASK", step->shape.cpus_per_task);
    if (step->options->values[JOB_NAME])
        variable_set("SLURM_JOB_NAME", step->options->values[JOB_NAME]);
    CLEANUP(strv_clear) Strv ranks = {};
    for (int64_t task = 0; task < step->shape.tasks; task++)
        strv_push_owned(&ranks, string_format("%" PRId64, task));
    CLEANUP(freep) char *list = strv_join(&ranks, ",");
    variable_set("SLURM_GTIDS", list);
    return 0;
}

/* Of a variable that lists the job's GPUs, keeps those that the task has. */
static void narrow_gpus(const Step *step, size_t task, const char *from, const char *to) {
    const Claim *claim = &step->claims[UNIT_GPU];
    CLEANUP(strv_clear) Strv all = list_split(getenv(from)), own = {};
    if (claim->wanted == 0 || all.count != claim->total)
        return variable_set(to, getenv(from));
    size_t count = (size_t)step->shape.gpus_per_task ?: claim->wanted;
    for (size_t i = 0; i < count; i++)
        strv_push(&own, all.items[claim->indices[(task * count + i) % claim->wanted]]);
    CLEANUP(freep) char *list = strv_join(&own, ",");
    variable_set(to, list);
}

/* As under Slurm, a task that cannot start exits with the errno. */
static __attribute__((noreturn)) void become_task(const Step *step, size_t task, const int stdio[3]) {
    char **argv = step->options->words.items;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(stdio[fd], fd);
    variable_set_number("SLURM_PROCID", (int64_t)task);
    variable_set_number("SLURM_LOCALID", (int64_t)task);
    variable_set_number("SLURM_TASK_PID", getpid());
    narrow_gpus(step, task, "SLURM_JOB_GPUS", "SLURM_STEP_GPUS");
    narrow_gpus(step, task, GPU_VARIABLE, GPU_VARIABLE);
    sigprocmask(SIG_SETMASK, &step->task_mask, NULL);
    execvp(argv[0], argv);
    /* Slurm also looks in the working directory. */
    if (errno == ENOENT)
        execv(argv[0], argv);
    int cause = errno;
    say("error: execve(): %s: %s", argv[0], strerror(cause));
    _exit(cause);
}

static int start_tasks(Step *step, Error *error) {
    step->tasks = NEW_ARRAY(Task, step->shape.tasks);
    for (size_t task = 0; task < (size_t)step->shape.tasks; task++) {
        int stdio[3] = {-1, -1, -1};
        int r = streams_add_task(&step->streams, task, stdio, error);
        pid_t pid = r < 0 ? r : fork();
        if (pid == 0)
            become_task(step, task, stdio);
        if (r >= 0 && pid < 0)
            r = error_errno(error, -errno, "cannot start task %zu", task);
        for (size_t i = 0; i < COUNT_OF(stdio); i++)
            closep(&stdio[i]);
        if (r < 0)
            return r;
        step->tasks[step->running++].pid = pid;
    }
    return streams_feed(&step->streams, error);
}

/* The second call kills. */
static void end_tasks(Step *step) {
    descendants_signal(step->is_ending ? SIGKILL : SIGTERM);
    step->deadline = clock_usec(CLOCK_MONOTONIC) + GRACE_USEC;
    step->is_ending = true;
}

static void reap(Step *step) {
    const char *kills = step->options->values[JOB_KILL_ON_BAD_EXIT];
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (Task *task = step->tasks; task < step->tasks + step->shape.tasks; task++) {
            if (task->pid != pid)
                continue;
            *task = (Task){0, status};
            step->running--;
            if (status != 0 && kills && !streq(kills, "0") && !step->is_ending)
                end_tasks(step);
        }
    }
}

static void take_signals(Step *step) {
    for (struct signalfd_siginfo info; read(step->signal_fd, &info, sizeof(info)) > 0;) {
        int signal = (int)info.ssi_signo;
        /* A terminal and the keeper reach the tasks too, but a hangup goes to the session's leader alone. */
        bool has_reached_tasks =
            info.ssi_code == SI_KERNEL ? signal != SIGHUP : (pid_t)info.ssi_pid == step->table->keeper;
        if (signal == SIGCHLD)
            reap(step);
        else if (signal >= SIGRTMIN || !has_reached_tasks)
            descendants_signal(relay_decode(signal).signal);
    }
}

static int badness(int status) {
    return WIFSIGNALED(status) ? 256 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* Neighbours that ended alike share a line. */
static int report(const Step *step) {
    int worst = 0;
    for (int64_t first = 0, last; first < step->shape.tasks; first = last + 1) {
        int status = step->tasks[first].status;
        for (last = first; last + 1 < step->shape.tasks && step->tasks[last + 1].status == status;)
            last++;
        CLEANUP(freep)
        char *which = last > first ? string_format("tasks %" PRId64 "-%" PRId64, first, last)
                                   : string_format("task %" PRId64, first);
        if (WIFSIGNALED(status))
            say("error: %s: %s: %s", node_name(), which, strsignal(WTERMSIG(status)));
        else if (status != 0)
            say("error: %s: %s: Exited with exit code %d", node_name(), which, WEXITSTATUS(status));
        worst = badness(status) > badness(worst) ? status : worst;
    }
    return worst;
}

static void follow(Step *step) {
    while (step->running > 0) {
        streams_pump(&step->streams, step->signal_fd, step->deadline);
        take_signals(step);
        if (clock_usec(CLOCK_MONOTONIC) < step->deadline)
            continue;
        if (!step->is_ending)
            say("error: *** STEP %s.%s ON %s CANCELLED AT %s DUE TO TIME LIMIT ***", getenv("SLURM_JOB_ID"),
                getenv("SLURM_STEP_ID"), node_name(), date_text(time(NULL)).text);
        end_tasks(step);
    }
}

int step_run(const StepTable *table, const Given *options, int *ret_status, Error *error) {
    char *const *given = options->values;
    CLEANUP(step_clear) Step step = {table, options, .signal_fd = -1};
    int64_t limit = 0;
    int r;
    if (given[JOB_TIME] && time_limit_parse(given[JOB_TIME], &limit, error) < 0)
        return error_prefix(error, -EINVAL, "Invalid --time specification");
    if (given[JOB_CHDIR] && chdir(given[JOB_CHDIR]) < 0)
        return error_errno(error, -errno, "--chdir %.200s", given[JOB_CHDIR]);
    if ((r = plan(&step, error)) < 0 || (r = enter(&step, error)) < 0 ||
        (r = step.signal_fd = relays_catch(&step.task_mask, error)) < 0)
        return r;
    step.deadline = limit > 0 ? clock_usec(CLOCK_MONOTONIC) + limit * USEC_PER_SEC : USEC_NEVER;
    step.streams = (Streams){options, (size_t)step.shape.tasks};
    descendants_adopt();
    r = start_tasks(&step, error);
    if (r >= 0)
        follow(&step);
    streams_finish(&step.streams);
    if (r >= 0)
        *ret_status = report(&step);
    return r;
}
