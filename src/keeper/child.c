#include "keeper/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/keyctl.h>
#include <linux/oom.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdnoreturn.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/pidfd.h"
#include "format/job_report.h"
#include "host/cgroup_owner.h"
#include "host/cgroupfs.h"
#include "keeper/child_output.h"
#include "keeper/subtree.h"

#define REPORT_FD (STDERR_FILENO + 1)
#define SEALED_FD (REPORT_FD + 1)
/* A start may take a third of the timeout in CPU time, within these. In a crowd, spinning on the kernel's
 * locks can cost the exec of a small program 100 ms. */
#define STARTING_CPU_LEAST_USEC (50 * USEC_PER_MSEC)
#define STARTING_CPU_MOST_USEC (300 * USEC_PER_MSEC)
/* The kernel counts only waits for a CPU. With those for its locks, a crowded start waited up to 3.6 times as
 * long. */
#define WAIT_FACTOR 5
/* Signals of this kind queue, so one that is meant for the job does not merge with it. */
#define PROCEED_SIGNAL SIGRTMIN

typedef struct Report {
    AttemptEnding ending;
    int code;
    ProgramProblem problem;
} Report;

static noreturn void give_up(int report_fd, Report report) {
    _exit(write(report_fd, &report, sizeof(report)) < 0 ? 126 : 127);
}

/* A bit for each that a child must reset, from signal 1 on. */
static uint64_t ignored_signals;

/* Ignored signals outlast an exec. glibc's sigaction() refuses the two signals that glibc uses, though its
 * posix_spawn() leaves them ignored. */
static void reset_signals(void) {
    static const struct sigaction by_default; /* zeros, in the kernel's layout as in glibc's */
    for (int signal = 1; signal < NSIG; signal++)
        if (ignored_signals >> (signal - 1) & 1)
            syscall(SYS_rt_sigaction, signal, &by_default, NULL, NSIG / 8);
}

static void unblock_signals(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static sigset_t proceed_signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, PROCEED_SIGNAL);
    return set;
}

void children_prepare(void) {
    sigset_t set = proceed_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        bool may_be_ignored = sigaction(signal, NULL, &action) < 0 || action.sa_handler != SIG_DFL;
        ignored_signals |= (uint64_t)may_be_ignored << (signal - 1);
    }
}

/* The child is still the keeper's user, so nobody else can send it. */
static void await_proceed(void) {
    sigset_t set = proceed_signals();
    TEMP_FAILURE_RETRY(sigwaitinfo(&set, NULL));
}

/* What an administrator grants the keeper is not meant for its jobs. */
static void drop_favours(void) {
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);
}

/* The kernel gives them the lowest numbers that are free. */
static int unseal_stdio(void) {
    if (dup2(STDOUT_FILENO, SEALED_FD) < 0)
        return -errno;
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    Packet packet;
    int r = packet_receive(SEALED_FD, &packet);
    close(SEALED_FD);
    if (r <= 0 || packet.fd_count != 3)
        return r < 0 ? r : -EMFILE;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        fcntl(fd, F_SETFD, 0);
    return 0;
}

/* The keeper's own 0 to 2 are always open, so none of these is among them. */
static int arrange_descriptors(const ChildPlan *plan, int *report_fd) {
    const ReceivedSpawn *spawn = plan->spawn;
    bool is_sealed = spawn->stdio_fd >= 0;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int source = is_sealed ? spawn->stdio_fd : plan->stdio[fd];
        if (dup2(fd == STDIN_FILENO && spawn->input_fd >= 0 ? spawn->input_fd : source, fd) < 0)
            return -errno;
    }
    if (spawn->request.listen.count > 0)
        return child_sockets_arrange(&plan->sockets, spawn->request.listen.count, report_fd);
    if (*report_fd != REPORT_FD && dup3(*report_fd, REPORT_FD, O_CLOEXEC) < 0)
        return -errno;
    *report_fd = REPORT_FD;
    closefrom(REPORT_FD + 1);
    return 0;
}

/* As the user, so that the job reads only what they could. */
static int open_input(const Input *input) {
    CLEANUP(closep) int fd = open(input->path, O_RDONLY | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        return -EISDIR;
    CLEANUP(freep) char *stamp = input_stamp(&status);
    if (input->stamp && !streq(input->stamp, stamp))
        return -ESTALE;
    return dup2(fd, STDIN_FILENO) < 0 ? -errno : 0;
}

static int become_user(const SpawnRequest *request) {
    if (geteuid() != 0)
        return request->uid == geteuid() ? 0 : -EPERM;
    /* To setresuid(), -1 means "stay as you are". */
    if (request->uid == (uid_t)-1 || request->gid == (gid_t)-1)
        return -EINVAL;
    /* Whoever inherits a session keyring can use its keys. A host without keyrings refuses the call. */
    if (request->uid != 0 && syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL) < 0 && errno != ENOSYS &&
        errno != EPERM && errno != EACCES)
        return -errno;
    if (setgroups(request->group_count, request->groups) < 0 ||
        setresgid(request->gid, request->gid, request->gid) < 0 ||
        setresuid(request->uid, request->uid, request->uid) < 0)
        return -errno;
    return 0;
}

/* The kernel's OOM killer takes a job before anything else on the host. A score that root writes is the least
 * that the process may later ask for, and container runtimes ask for 0, so the high one is written as the
 * user. */
static int become_expendable_user(const SpawnRequest *request) {
    CLEANUP(closep) int score_fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(score_fd, "0");
    int r = become_user(request);
    dprintf(score_fd, "%d", OOM_SCORE_ADJ_MAX);
    return r;
}

static void adopt_environment(const SpawnRequest *request, const Cgroup *cgroup) {
    environ = request->environment.items;
    unsetenv("NIGH_JOB_ID");
    unsetenv("NIGH_CGROUP");
    unsetenv("NIGH_SUBTREE");
    putenv(string_format("NIGH_JOB_ID=%" PRIu64, request->id.job));
    putenv(string_format("NIGH_CGROUP=%s", cgroup_path(cgroup)));
    if (request->delegate)
        putenv(string_format("NIGH_SUBTREE=%s/" SUBTREE_TOP, cgroup_path(cgroup)));
}

/* A folder above the pipe may be closed to the user, and a report must not fail for that. */
static void name_report_pipe(const char *path) {
    unsetenv(JOB_REPORT_VARIABLE);
    putenv(string_format(JOB_REPORT_VARIABLE "=%s",
                         path && access(path, W_OK) == 0 ? path : JOB_REPORT_NOWHERE));
}

static void open_sockets(const ChildPlan *plan, int report_fd) {
    const char *address = "";
    Report report = {ENDING_NO_LISTEN, -child_sockets_open(&plan->sockets, &plan->spawn->request, &address)};
    if (report.code == 0)
        return;
    snprintf(report.problem.cause, sizeof(report.problem.cause), "%s", address);
    give_up(report_fd, report);
}

static noreturn void execute(const SpawnRequest *request, int report_fd) {
    char *const *argv = request->argv.items;
    /* Last, since the limits may leave no memory or descriptor for anything else. */
    process_limits_apply(&request->limits);
    execvp(argv[0], argv);
    Report report = {errno == EAGAIN || errno == ENOMEM ? ENDING_NO_RESOURCES : ENDING_NO_PROGRAM, errno};
    if (report.code == ENOENT || report.code == EACCES)
        report.problem = program_diagnose(AT_FDCWD, argv[0], getenv("PATH"), report.code);
    give_up(report_fd, report);
}

static noreturn void become_job(const ChildPlan *plan, pid_t keeper_pid, int report_fd) {
    const SpawnRequest *request = &plan->spawn->request;
    reset_signals();
    setsid();
    /* A keeper at its limit leaves no number free, and the child has no use for this one. */
    close(STDIN_FILENO);
    drop_favours();
    umask(request->umask);
    int r = cgroup_enter_v1(plan->cgroup);
    if (r >= 0)
        r = arrange_descriptors(plan, &report_fd);
    if (r < 0)
        give_up(report_fd, (Report){ENDING_NO_RESOURCES, -r});
    if (plan->spawn->stdio_fd >= 0 && (r = unseal_stdio()) < 0)
        give_up(report_fd, (Report){ENDING_NO_RESOURCES, -r});
    setrlimit(RLIMIT_NOFILE, &plan->files);

    if (request->tentative)
        await_proceed();
    unblock_signals();
    if ((r = become_expendable_user(request)) < 0)
        give_up(report_fd, (Report){ENDING_NO_IDENTITY, -r});
    /* Without the keeper nothing would fence it. A change of user clears this, so it comes afterwards. */
    if (request->leased && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != keeper_pid))
        give_up(report_fd, (Report){ENDING_NO_RESOURCES, START_IS_FENCED});
    /* As the user, and without the argument that takes a terminal from another session. */
    if (request->terminal && (!isatty(STDOUT_FILENO) || ioctl(STDOUT_FILENO, TIOCSCTTY, 0) < 0))
        give_up(report_fd, (Report){ENDING_NO_TERMINAL, errno});
    if (chdir(request->directory) < 0)
        give_up(report_fd, (Report){ENDING_NO_DIRECTORY, errno});
    if (request->input.path && (r = open_input(&request->input)) < 0)
        give_up(report_fd, (Report){ENDING_NO_INPUT, -r});
    AttemptEnding ending;
    if ((request->output || request->error) && (r = child_output_open(request, &ending)) < 0)
        give_up(report_fd, (Report){ending, -r});
    adopt_environment(request, plan->cgroup);
    name_report_pipe(plan->report_path);
    if (request->listen.count > 0)
        open_sockets(plan, report_fd);
    execute(request, report_fd);
}

int child_start(const ChildPlan *plan, Child *ret) {
    CLEANUP(closep)
    int cgroup_fd = cgroup_open_directory(plan->cgroup, plan->spawn->request.delegate ? SUBTREE_LEAF : ".");
    if (cgroup_fd < 0)
        return cgroup_fd;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;
    CLEANUP(closep) int read_fd = ends[0], write_fd = ends[1];

    pid_t keeper_pid = plan->spawn->request.leased ? getpid() : 0;
    int pidfd = -1;
    struct clone_args arguments = {.flags = CLONE_INTO_CGROUP | CLONE_PIDFD,
                                   .pidfd = (uintptr_t)&pidfd,
                                   .exit_signal = SIGCHLD,
                                   .cgroup = cgroup_fd};
    pid_t pid = (pid_t)syscall(SYS_clone3, &arguments, sizeof(arguments));
    if (pid < 0)
        return -errno;
    if (pid == 0)
        become_job(plan, keeper_pid, write_fd);
    *ret = (Child){pid, pidfd, take_fd(&read_fd)};
    return 0;
}

void child_proceed(const Child *child) {
    if (child->pidfd >= 0)
        process_signal(child->pidfd, PROCEED_SIGNAL);
}

void child_kill(const Child *child) {
    if (child->pidfd >= 0)
        process_signal(child->pidfd, SIGKILL);
}

usec_t child_starting_wait(const Child *child, usec_t timeout_usec) {
    CLEANUP(freep) char *folder = string_format("/proc/%d", child->pid);
    char text[256], *rest;
    /* The state first, since a wait is counted only once it is over. In a crowd, a process also waits for the
     * kernel's locks (D), and may have exited (Z) while the keeper waited. */
    const char *state = cgroupfs_read(AT_FDCWD, folder, "status", text, sizeof(text)) >= 0
                            ? strstr(text, "\nState:\t")
                            : NULL;
    bool waits = state && strchr("RDZ", state[strlen("\nState:\t")]);
    if (cgroupfs_read(AT_FDCWD, folder, "schedstat", text, sizeof(text)) < 0 ||
        strtoll(text, &rest, 10) / 1000 >
            CLAMP(timeout_usec / 3, STARTING_CPU_LEAST_USEC, STARTING_CPU_MOST_USEC))
        return 0;
    return waits ? USEC_NEVER : strtoll(rest, NULL, 10) / 1000 * WAIT_FACTOR;
}

bool child_has_exited(const Child *child) {
    return poll(&(struct pollfd){child->pidfd, POLLIN}, 1, 0) > 0;
}

void child_reap(const Child *child, AttemptEnd *end) {
    siginfo_t exit = {};
    TEMP_FAILURE_RETRY(waitid(WAIT_FOR_PIDFD, child->pidfd, &exit, WEXITED));
    Report report;
    if (read(child->report_fd, &report, sizeof(report)) != sizeof(report))
        report = (Report){exit.si_code == CLD_EXITED ? ENDING_EXITED : ENDING_SIGNALED, exit.si_status};
    end->ending = report.ending;
    end->code = report.code;
    end->problem = report.problem;
}

void child_clear(Child *child) {
    closep(&child->pidfd);
    closep(&child->report_fd);
}
