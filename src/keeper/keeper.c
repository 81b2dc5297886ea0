#include "keeper/keeper.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "host/slice.h"
#include "keeper/ballast.h"
#include "keeper/handover.h"
#include "keeper/run.h"
#include "keeper/scope.h"
#include "keeper/session.h"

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

void keeper_trim_log(const Keeper *keeper) {
    struct stat status;
    if (keeper->settings.detached && fstat(STDERR_FILENO, &status) == 0 && status.st_size > LOG_MAX_BYTES &&
        ftruncate(STDERR_FILENO, 0) == 0)
        log_info("earlier lines were dropped");
}

void keeper_run_ended(Keeper *keeper, AttemptId id, bool lost) {
    keeper_trim_log(keeper);
    if (lost && --keeper->unended_lost == 0)
        site_remove(&keeper->former_site, &keeper->site);
    keeper->unended_errands -= (id.number & ATTEMPT_ERRAND) != 0;
    if (--keeper->unended > keeper->unended_errands)
        return;
    if (keeper->quitting && keeper->unended == 0)
        sd_event_exit(keeper->event, 0);
    sd_event_source_set_time_relative(keeper->idle_timer, IDLE_USEC);
    sd_event_source_set_enabled(keeper->idle_timer, SD_EVENT_ONESHOT);
}

void keeper_quit(Keeper *keeper) {
    if (keeper->quitting)
        return;
    keeper->quitting = true;
    list_foreach (Run, run, &keeper->runs, link)
        run_stop(run, 0);
    /* A timer without a handler ends the loop. */
    if (keeper->unended == 0 || sd_event_add_time_relative(keeper->event, NULL, CLOCK_MONOTONIC,
                                                           QUIT_PATIENCE_USEC, 0, NULL, NULL) < 0)
        sd_event_exit(keeper->event, 0);
}

static int on_idle(sd_event_source *source, uint64_t time, void *userdata) {
    Keeper *keeper = userdata;
    if (keeper->probes && keeper->unended == keeper->unended_errands)
        probes_detach(keeper->probes);
    return 0;
}

void keeper_spare(Keeper *keeper, const Cgroup *cgroup, const AttemptEnd *end) {
    if (!spares_keep(&keeper->spares, cgroup, end))
        return;
    sd_event_source_set_time_relative(keeper->spares_timer, SPARES_USEC);
    sd_event_source_set_enabled(keeper->spares_timer, SD_EVENT_ONESHOT);
}

static int on_spares_unused(sd_event_source *source, uint64_t time, void *userdata) {
    Keeper *keeper = userdata;
    spares_remove(&keeper->spares, keeper->site.tree);
    return 0;
}

void keeper_set_attended(Keeper *keeper, bool attended) {
    sd_event_source_set_time_relative(keeper->thaw_timer, keeper->settings.thaw_after_usec);
    sd_event_source_set_enabled(keeper->thaw_timer, attended ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

/* Nobody else would thaw them, and a frozen job keeps its locks and its memory. */
static int on_unattended(sd_event_source *source, uint64_t time, void *userdata) {
    Keeper *keeper = userdata;
    list_foreach (Run, run, &keeper->runs, link) {
        if (run->phase > RUN_LINGERING)
            continue;
        bool was_frozen = cgroup_is_frozen(run->cgroup) > 0;
        if (cgroup_set_frozen(run->cgroup, false) >= 0 && was_frozen)
            log_job(run->id.job, "thawed, because the agent has stayed away");
    }
    return 0;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    keeper_quit(userdata);
    return 0;
}

static bool lock_was_deleted(const Keeper *keeper) {
    struct stat status;
    return fstat(keeper->lock_fd, &status) == 0 && status.st_nlink == 0;
}

static int on_lock_changed(sd_event_source *source, const struct inotify_event *event, void *userdata) {
    if (lock_was_deleted(userdata))
        keeper_quit(userdata);
    return 0;
}

/* The lock is watched, since a directory that is held open gives no notice of its deletion. */
static void watch_state(Keeper *keeper) {
    CLEANUP(freep) char *path = string_format("/proc/self/fd/%d", keeper->lock_fd);
    int r =
        sd_event_add_inotify(keeper->event, &keeper->lock_watch, path, IN_ATTRIB, on_lock_changed, keeper);
    if (r < 0)
        log_errno(r, "will not notice if the state directory is deleted");
}

static int open_loop(Keeper *keeper) {
    static const int endings[] = {SIGTERM, SIGINT};
    int r = sd_event_new(&keeper->event);
    for (size_t i = 0; r >= 0 && i < COUNT_OF(endings); i++) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, endings[i]);
        sigprocmask(SIG_BLOCK, &set, NULL);
        r = sd_event_add_signal(keeper->event, NULL, endings[i], on_signal, keeper);
    }
    if (r >= 0)
        r = sd_event_add_time(keeper->event, &keeper->thaw_timer, CLOCK_MONOTONIC, UINT64_MAX, 0,
                              on_unattended, keeper);
    /* It fires once at the start, for what an earlier keeper left. */
    if (r >= 0)
        r = sd_event_add_time(keeper->event, &keeper->spares_timer, CLOCK_MONOTONIC, 0, 1, on_spares_unused,
                              keeper);
    if (r < 0)
        return r;
    return sd_event_add_time_relative(keeper->event, &keeper->idle_timer, CLOCK_MONOTONIC, IDLE_USEC, 0,
                                      on_idle, keeper);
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
    site_recall(&keeper->former_site, keeper->state_fd);
    if (keeper->former_site.tree)
        run_adopt_all(keeper, keeper->former_site.tree);
    run_adopt_all(keeper, keeper->site.tree);
    if (keeper->unended_lost == 0)
        site_remove(&keeper->former_site, &keeper->site);
    int r = site_record(&keeper->site, keeper->state_fd);
    if (r < 0)
        log_errno(r, "cannot note where the cgroups are");
}

static void load_probes(Keeper *keeper, ProbeHandles *earlier) {
    Tree *tree = keeper->site.tree;
    if (!keeper->settings.probes)
        error_format(&keeper->probes_error, "the probes are turned off");
    else if (probes_load(tree_fd(tree, HIERARCHY_V2), site_job_depth(&keeper->site), earlier, &keeper->probes,
                         &keeper->probes_error) >= 0)
        tree_set_map_fd(tree, probes_map_fd(keeper->probes));
    probe_handles_close(earlier);
    /* libbpf has parsed megabytes of kernel types, and each page that stays makes every clone slower. */
    malloc_trim(0);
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
    *keeper = (Keeper){
        .settings = *settings, .state_fd = -1, .lock_fd = -1, .logs_fd = -1, .null_fd = -1, .listen_fd = -1};
    int r = prepare_process(keeper);
    return r < 0 ? error_errno(error, r, "cannot start the keeper") : 0;
}

static void settle(Keeper *keeper) {
    joblog_remove_unfinished(keeper->logs_fd);
    watch_state(keeper);
    ballast_drop();
    if (lock_was_deleted(keeper))
        keeper_quit(keeper);
}

int keeper_open(Keeper *keeper, const KeeperSettings *settings, Error *error) {
    int r = begin(keeper, settings, error);
    if (r >= 0)
        r = open_state(keeper, error);
    if (r >= 0)
        r = scope_ensure(error);
    if (r >= 0)
        r = site_create(&keeper->site, keeper->state_fd, settings->starter, error);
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
    load_probes(keeper, &(ProbeHandles){});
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
    keeper->site.in_leaf = handover->in_leaf;
    site_reopen(&keeper->former_site, &handover->former_tops);
    if ((r = site_reopen(&keeper->site, &handover->tops)) < 0 || (r = session_listen(keeper)) < 0)
        return error_errno(error, r, "cannot take over");

    load_probes(keeper, &handover->probes);
    keeper->log_space = log_space_new(keeper->logs_fd);
    for (size_t i = 0; i < handover->run_count; i++)
        run_resume(keeper, &handover->runs[i].run, &handover->runs[i].output);
    keeper_set_attended(keeper, false);
    log_info("replaced its program with version " NIGH_VERSION ", and holds %zu attempts",
             keeper->runs.count);
    settle(keeper);
    return 0;
}

void keeper_close(Keeper *keeper) {
    list_foreach (Run, run, &keeper->runs, link)
        run_free(run);
    probes_free(keeper->probes);
    site_remove(&keeper->former_site, &keeper->site);
    site_remove(&keeper->site, NULL);
    if (keeper->quitting && keeper->unended == 0)
        site_erase_record(keeper->state_fd);
    if (keeper->locked)
        unlinkat(keeper->state_fd, KEEPER_SOCKET, 0);
    closep(&keeper->lock_fd);

    /* Last, since the agent takes it to mean that all is cleaned up. */
    session_close(keeper);
    sd_event_source_unref(keeper->idle_timer);
    sd_event_source_unref(keeper->spares_timer);
    sd_event_source_unref(keeper->thaw_timer);
    sd_event_source_unref(keeper->lock_watch);
    sd_event_unref(keeper->event);
    closep(&keeper->state_fd);
    closep(&keeper->logs_fd);
    closep(&keeper->null_fd);
}
