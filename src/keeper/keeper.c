#include "keeper/keeper.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "host/slice.h"
#include "host/tree_weight.h"
#include "keeper/dormant.h"
#include "keeper/handover.h"
#include "keeper/report_pipe.h"
#include "keeper/run.h"
#include "keeper/session.h"
#include "keeper/setup.h"

#define LOG_MAX_BYTES (INT64_C(1) << 20)
/* Long enough that a stream of short jobs does not attach the probes for each. */
#define IDLE_USEC (2 * USEC_PER_SEC)
#define SPARES_USEC (50 * USEC_PER_MSEC)
/* A process that is stuck in the kernel does not die. A successor will find its cgroup. */
#define QUIT_PATIENCE_USEC (10 * USEC_PER_SEC)

void keeper_tell(Keeper *keeper, Message message) {
    if (keeper->agent)
        channel_send(keeper->agent, message);
}

static void tell_of_sleep(Sleepers *sleepers, AttemptId target, const SleepReport *report) {
    Message message = message_new(MESSAGE_SLEEP, target, 0);
    message.sleep = *report;
    keeper_tell(CONTAINER_OF(sleepers, Keeper, sleepers), message);
}

void keeper_trim_log(const Keeper *keeper) {
    struct stat status;
    if (keeper->settings.detached && fstat(STDERR_FILENO, &status) == 0 && status.st_size > LOG_MAX_BYTES &&
        ftruncate(STDERR_FILENO, 0) == 0)
        log_info("earlier lines were dropped");
}

static void start_timer(Keeper *keeper, Timer *timer, usec_t after_usec, void (*handler)(Timer *)) {
    timer_start(&keeper->loop, timer, loop_now(&keeper->loop) + after_usec, handler);
}

static void on_idle(Timer *timer) {
    Keeper *keeper = CONTAINER_OF(timer, Keeper, idle_timer);
    if (keeper->unended == keeper->unended_helpers)
        probes_detach(&keeper->probes);
}

void keeper_run_ended(Keeper *keeper, AttemptId id, bool lost) {
    keeper_trim_log(keeper);
    if (!(id.number & ATTEMPT_HELPER))
        ports_set_gate(ports_find(keeper, id.job), false);
    if (lost && --keeper->unended_lost == 0)
        cgroup_root_remove(&keeper->former_root, &keeper->root);
    keeper->unended_helpers -= (id.number & ATTEMPT_HELPER) != 0;
    if (--keeper->unended > keeper->unended_helpers)
        return;
    if (keeper->quitting && keeper->unended == 0)
        keeper->loop.is_over = true;
    start_timer(keeper, &keeper->idle_timer, IDLE_USEC, on_idle);
}

static void on_quit_overdue(Timer *timer) {
    CONTAINER_OF(timer, Keeper, quit_timer)->loop.is_over = true;
}

void keeper_quit(Keeper *keeper) {
    if (keeper->quitting)
        return;
    keeper->quitting = true;
    list_foreach (Run, run, &keeper->runs, link)
        run_stop(run, 0);
    keeper->loop.is_over = keeper->unended == 0;
    start_timer(keeper, &keeper->quit_timer, QUIT_PATIENCE_USEC, on_quit_overdue);
}

static void on_spares_unused(Timer *timer) {
    Keeper *keeper = CONTAINER_OF(timer, Keeper, spares_timer);
    spares_remove(&keeper->spares, keeper->root.tree);
}

void keeper_spare(Keeper *keeper, const Cgroup *cgroup, AttemptId id) {
    if (spares_keep(&keeper->spares, cgroup, id))
        start_timer(keeper, &keeper->spares_timer, SPARES_USEC, on_spares_unused);
}

/* Nobody else would thaw them, and a frozen job keeps its locks and its memory. Traffic thaws a sleeper. */
static void on_unattended(Timer *timer) {
    Keeper *keeper = CONTAINER_OF(timer, Keeper, thaw_timer);
    list_foreach (Run, run, &keeper->runs, link) {
        if (run->phase > RUN_LINGERING || sleepers_is_asleep(&keeper->sleepers, run->id) || fence_holds(run))
            continue;
        bool was_frozen = cgroup_is_frozen(run->cgroup) > 0;
        if (cgroup_set_frozen(run->cgroup, false) >= 0 && was_frozen)
            log_job(run->id.job, "thawed, because the agent has stayed away");
    }
}

void keeper_set_attended(Keeper *keeper, bool attended) {
    if (attended) {
        timer_stop(&keeper->thaw_timer);
        return;
    }
    start_timer(keeper, &keeper->thaw_timer, keeper->settings.thaw_after_usec, on_unattended);
    tree_weight_restore(keeper->root.tree);
}

static void on_signal(Watch *watch, uint32_t events) {
    struct signalfd_siginfo info;
    if (read(watch->fd, &info, sizeof(info)) > 0)
        keeper_quit(CONTAINER_OF(watch, Keeper, signal_watch));
}

static bool lock_was_deleted(const Keeper *keeper) {
    struct stat status;
    return fstat(keeper->lock_fd, &status) == 0 && status.st_nlink == 0;
}

static void on_lock_changed(Watch *watch, uint32_t events) {
    Keeper *keeper = CONTAINER_OF(watch, Keeper, lock_watch);
    struct inotify_event event;
    if (read(watch->fd, &event, sizeof(event)) > 0 && lock_was_deleted(keeper))
        keeper_quit(keeper);
}

/* The lock is watched, since a directory that is held open gives no notice of its deletion. */
static void watch_state(Keeper *keeper) {
    CLEANUP(freep) char *path = string_format("/proc/self/fd/%d", keeper->lock_fd);
    keeper->inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    int r =
        keeper->inotify_fd < 0 || inotify_add_watch(keeper->inotify_fd, path, IN_ATTRIB) < 0
            ? -errno
            : watch_start(&keeper->loop, &keeper->lock_watch, keeper->inotify_fd, EPOLLIN, on_lock_changed);
    if (r < 0)
        log_errno(r, "will not notice if the state directory is deleted");
}

static int open_loop(Keeper *keeper) {
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    keeper->signal_fd = signalfd(-1, &endings, SFD_CLOEXEC | SFD_NONBLOCK);
    int r = keeper->signal_fd < 0 ? -errno : loop_open(&keeper->loop, keeper->settings.clock);
    if (r < 0)
        return r;
    /* At once, for what an earlier keeper left. */
    start_timer(keeper, &keeper->spares_timer, 0, on_spares_unused);
    start_timer(keeper, &keeper->idle_timer, IDLE_USEC, on_idle);
    return watch_start(&keeper->loop, &keeper->signal_watch, keeper->signal_fd, EPOLLIN, on_signal);
}

static int open_state(Keeper *keeper, Error *error) {
    const char *path = keeper->settings.state_dir;
    folder_make(path, 0700);
    keeper->state_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (keeper->state_fd < 0)
        return error_errno(error, -errno, "cannot open %s", path);
    keeper->lock_fd = openat(keeper->state_fd, KEEPER_LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (keeper->lock_fd < 0)
        return error_errno(error, -errno, "cannot open %s/" KEEPER_LOCK, path);
    /* This kind of lock dies with its process, whatever its children have inherited. */
    if (fcntl(keeper->lock_fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN || errno == EACCES ? error_set(error, EBUSY, "%s has a keeper already", path)
                                                  : error_errno(error, -errno, "cannot lock %s", path);
    keeper->locked = true;
    unlinkat(keeper->state_fd, KEEPER_SOCKET, 0);

    if (mkdirat(keeper->state_fd, "logs", 0700) == 0 || errno == EEXIST)
        keeper->logs_fd = openat(keeper->state_fd, "logs", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return keeper->logs_fd < 0 ? error_errno(error, -errno, "cannot open %s/logs", path) : 0;
}

static void adopt_leftovers(Keeper *keeper) {
    report_pipes_sweep(keeper);
    cgroup_root_recall(&keeper->former_root, keeper->state_fd);
    if (keeper->former_root.tree)
        run_adopt_all(keeper, keeper->former_root.tree);
    run_adopt_all(keeper, keeper->root.tree);
    if (keeper->unended_lost == 0)
        cgroup_root_remove(&keeper->former_root, &keeper->root);
    int r = cgroup_root_record(&keeper->root, keeper->state_fd);
    if (r < 0)
        log_errno(r, "cannot note where the cgroups are");
}

static void load_probes(Keeper *keeper) {
    Tree *tree = keeper->root.tree;
    Error error = {"the probes are turned off"};
    int r = keeper->settings.probes ? probes_load(&keeper->probes, tree_fd(tree, HIERARCHY_V2),
                                                  cgroup_root_job_depth(&keeper->root), &error)
                                    : 0;
    if (!probes_are_loaded(&keeper->probes)) {
        keeper->probes_error = error;
        return;
    }
    if (r < 0)
        log_warning("keeps its earlier probes: %s", error.message);
    tree_set_map_fd(tree, keeper->probes.handles[PROBE_JOBS_MAP]);
}

/* A detached keeper's stderr is a pipe to its agent until here, and closing it tells the agent to connect. */
static void open_log(const Keeper *keeper) {
    CLEANUP(closep)
    int fd =
        openat(keeper->state_fd, KEEPER_LOG, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    dup2(fd >= 0 ? fd : keeper->null_fd, STDERR_FILENO);
    keeper_trim_log(keeper);
}

static int prepare_process(Keeper *keeper) {
    /* Each job takes five descriptors. */
    getrlimit(RLIMIT_NOFILE, &keeper->first_file_limit);
    rlim_t most = keeper->first_file_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if ignored, the kernel would discard exit statuses */
    children_prepare();
    slice_shorten();

    /* This fills any gap in 0 to 2 on the way, so that no other descriptor lands there. */
    while (keeper->null_fd <= STDERR_FILENO)
        if ((keeper->null_fd = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
            return -errno;
    if (getrandom(&keeper->instance, sizeof(keeper->instance), 0) < 0)
        return -errno;
    keeper->instance >>= 1;
    return open_loop(keeper);
}

static int begin(Keeper *keeper, const KeeperSettings *settings, Error *error) {
    *keeper = (Keeper){.settings = *settings,
                       .sleepers = {&keeper->loop, tell_of_sleep},
                       .state_fd = -1,
                       .lock_fd = -1,
                       .logs_fd = -1,
                       .null_fd = -1,
                       .listen_fd = -1,
                       .signal_fd = -1,
                       .inotify_fd = -1};
    int r = prepare_process(keeper);
    return r < 0 ? error_errno(error, r, "cannot start the keeper") : 0;
}

static void settle(Keeper *keeper) {
    joblog_remove_unfinished(keeper->logs_fd);
    watch_state(keeper);
    if (lock_was_deleted(keeper))
        keeper_quit(keeper);
}

int keeper_open(Keeper *keeper, const KeeperSettings *settings, Error *error) {
    int r = begin(keeper, settings, error);
    if (r >= 0)
        r = open_state(keeper, error);
    if (r >= 0)
        r = setup_run(SETUP_SCOPE, cgroup_root_home_is_writable(), NULL, 0, NULL, error);
    if (r >= 0)
        r = cgroup_root_create(&keeper->root, keeper->state_fd, settings->starter, error);
    if (r < 0)
        return r;
    r = session_listen(keeper);
    if (r < 0)
        return error_errno(error, r, "cannot listen on %s/" KEEPER_SOCKET, settings->state_dir);
    if (chdir("/") < 0)
        return error_errno(error, -errno, "cannot leave the working directory");

    if (settings->detached)
        open_log(keeper);
    keeper->log_space = log_space_new(keeper->logs_fd);
    adopt_leftovers(keeper);
    load_probes(keeper);
    settle(keeper);
    return 0;
}

int keeper_resume(Keeper *keeper, const KeeperSettings *settings, Handover *handover, Error *error) {
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    int r = begin(keeper, settings, error);
    if (r < 0)
        return r;
    keeper->instance = handover->instance;
    keeper->first_file_limit = handover->first_file_limit;
    keeper->state_fd = handover->state_fd;
    keeper->lock_fd = handover->lock_fd;
    keeper->logs_fd = handover->logs_fd;
    keeper->listen_fd = handover->listen_fd;
    keeper->locked = true;
    keeper->root.in_leaf = handover->in_leaf;
    cgroup_root_reopen(&keeper->former_root, &handover->former_tops);
    if ((r = cgroup_root_reopen(&keeper->root, &handover->tops)) < 0 || (r = session_listen(keeper)) < 0)
        return error_errno(error, r, "cannot take over");

    keeper->probes = handover->probes;
    load_probes(keeper);
    keeper->log_space = log_space_new(keeper->logs_fd);
    for (size_t i = 0; i < handover->run_count; i++) {
        const SavedRun *saved = &handover->runs[i];
        run_resume(keeper, &saved->run, &saved->output);
        if (saved->sleep.epoll_fd > 0)
            sleepers_resume(&keeper->sleepers, saved->run.id, run_open_folder(keeper, saved->run.id),
                            &saved->sleep);
    }
    devices_set(keeper, &handover->devices);
    if (handover->fence_at > 0)
        fence_move(keeper, handover->fence_at);
    for (size_t i = 0; i < handover->ports_count; i++)
        dormant_resume(keeper, &handover->ports[i]);
    keeper_set_attended(keeper, false);
    log_info("replaced its program with version " NIGH_VERSION ", and holds %zu attempts",
             keeper->runs.count);
    settle(keeper);
    return 0;
}

void keeper_close(Keeper *keeper) {
    sleepers_close(&keeper->sleepers);
    list_foreach (Run, run, &keeper->runs, link)
        run_free(run);
    dormant_close(keeper);
    fence_close(&keeper->fence);
    devices_close(&keeper->devices);
    probes_close(&keeper->probes);
    tree_weight_restore(keeper->root.tree);
    cgroup_root_remove(&keeper->former_root, &keeper->root);
    cgroup_root_remove(&keeper->root, NULL);
    if (keeper->quitting && keeper->unended == 0)
        cgroup_root_erase_record(keeper->state_fd);
    if (keeper->locked)
        unlinkat(keeper->state_fd, KEEPER_SOCKET, 0);
    closep(&keeper->lock_fd);

    /* Last, since the agent takes it to mean that all is cleaned up. */
    session_close(keeper);
    loop_close(&keeper->loop);
    closep(&keeper->signal_fd);
    closep(&keeper->inotify_fd);
    closep(&keeper->state_fd);
    closep(&keeper->logs_fd);
    closep(&keeper->null_fd);
}
