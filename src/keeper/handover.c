#include "keeper/handover.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "keeper/census_taker.h"

/* The fields after one of these are that record's. */
#define RUN_MARK "run"
#define PORTS_MARK "ports"

#define OF_KEEPER(name, type, member) TAG(name, type, Handover, member)
#define OF_RUN(name, type, member) TAG(name, type, SavedRun, member)

/* Every later keeper must read these. A name that ends in "-fd" is a descriptor that stays open. */
static const Tag keeper_tags[] = {
    OF_KEEPER("instance", TAG_UNSIGNED, instance),
    OF_KEEPER("files-soft", TAG_UNSIGNED, first_file_limit.rlim_cur),
    OF_KEEPER("files-hard", TAG_UNSIGNED, first_file_limit.rlim_max),
    OF_KEEPER("state-fd", TAG_SIGNED, state_fd),
    OF_KEEPER("lock-fd", TAG_SIGNED, lock_fd),
    OF_KEEPER("logs-fd", TAG_SIGNED, logs_fd),
    OF_KEEPER("listen-fd", TAG_SIGNED, listen_fd),
    OF_KEEPER("top", TAG_LIST, tops),
    OF_KEEPER("former-top", TAG_LIST, former_tops),
    OF_KEEPER("in-leaf", TAG_FLAG, in_leaf),
    OF_KEEPER("fence-at", TAG_SIGNED, fence_at),
    OF_KEEPER("device", TAG_LIST, devices),
    OF_KEEPER("map-layout", TAG_UNSIGNED, probes.layout),
    OF_KEEPER("jobs-map-fd", TAG_SIGNED, probes.handles[PROBE_JOBS_MAP]),
    OF_KEEPER("waiting-map-fd", TAG_SIGNED, probes.handles[PROBE_WAITING_MAP]),
    OF_KEEPER("turns-map-fd", TAG_SIGNED, probes.handles[PROBE_TURNS_MAP]),
    OF_KEEPER("refusals-map-fd", TAG_SIGNED, probes.handles[PROBE_REFUSALS_MAP]),
    OF_KEEPER("receive-link-fd", TAG_SIGNED, probes.handles[PROBE_RECEIVE_LINK]),
    OF_KEEPER("send-link-fd", TAG_SIGNED, probes.handles[PROBE_SEND_LINK]),
    OF_KEEPER("bio-program-fd", TAG_SIGNED, probes.handles[PROBE_BIO_PROGRAM]),
    OF_KEEPER("switch-program-fd", TAG_SIGNED, probes.handles[PROBE_SWITCH_PROGRAM]),
    OF_KEEPER("wakeup-program-fd", TAG_SIGNED, probes.handles[PROBE_WAKEUP_PROGRAM]),
    OF_KEEPER("new-task-program-fd", TAG_SIGNED, probes.handles[PROBE_NEW_TASK_PROGRAM]),
    OF_KEEPER("flock-program-fd", TAG_SIGNED, probes.handles[PROBE_FLOCK_PROGRAM]),
    OF_KEEPER("posix-lock-program-fd", TAG_SIGNED, probes.handles[PROBE_POSIX_LOCK_PROGRAM]),
    OF_KEEPER("bio-link-fd", TAG_SIGNED, probes.hooks[0]),
    OF_KEEPER("switch-link-fd", TAG_SIGNED, probes.hooks[1]),
    OF_KEEPER("wakeup-link-fd", TAG_SIGNED, probes.hooks[2]),
    OF_KEEPER("new-task-link-fd", TAG_SIGNED, probes.hooks[3]),
    OF_KEEPER("flock-link-fd", TAG_SIGNED, probes.hooks[4]),
    OF_KEEPER("posix-lock-link-fd", TAG_SIGNED, probes.hooks[5]),
    {},
};

static const Tag run_tags[] = {
    OF_RUN("job", TAG_UNSIGNED, run.id.job),
    OF_RUN("attempt", TAG_UNSIGNED, run.id.number),
    OF_RUN("phase", TAG_UNSIGNED, run.phase),
    OF_RUN("consent", TAG_UNSIGNED, run.consent),
    OF_RUN("uid", TAG_UNSIGNED, run.uid),
    OF_RUN("leased", TAG_FLAG, run.is_leased),
    OF_RUN("tripwire-read-fd", TAG_SIGNED, run.tripwire.read_fd),
    OF_RUN("tripwire-write-fd", TAG_SIGNED, run.tripwire.write_fd),
    OF_RUN("units", TAG_TEXT, run.units),
    OF_RUN("keeps-filters", TAG_FLAG, run.keeps_filters),
    OF_RUN("pid", TAG_SIGNED, run.child.pid),
    OF_RUN("pid-fd", TAG_SIGNED, run.child.pidfd),
    OF_RUN("report-fd", TAG_SIGNED, run.child.report_fd),
    OF_RUN("timeout", TAG_SIGNED, run.timeout_usec),
    OF_RUN("warning", TAG_SIGNED, run.warning.signal.number),
    OF_RUN("warning-scope", TAG_UNSIGNED, run.warning.signal.scope),
    OF_RUN("warning-before", TAG_SIGNED, run.warning.before_usec),
    OF_RUN("stop-grace", TAG_SIGNED, run.stop_grace_usec),
    OF_RUN("timed", TAG_FLAG, run.is_timed),
    OF_RUN("executed", TAG_FLAG, run.has_executed),
    OF_RUN("stopwatch", TAG_SIGNED, run.stopwatch.counted_usec),
    OF_RUN("stopwatch-since", TAG_SIGNED, run.stopwatch.since),
    OF_RUN("stopwatch-running", TAG_FLAG, run.stopwatch.running),
    OF_RUN("lingering-since", TAG_SIGNED, run.lingering_since),
    OF_RUN("terminal", TAG_FLAG, run.has_terminal),
    OF_RUN("interrupted", TAG_FLAG, run.interrupted),
    OF_RUN("stop-pending", TAG_FLAG, run.stop_is_pending),
    OF_RUN("kill-at", TAG_SIGNED, run.kill_at),
    OF_RUN("end-known", TAG_FLAG, run.end_is_known),
    OF_RUN("released", TAG_FLAG, run.released),
    OF_RUN("ending", TAG_UNSIGNED, run.end.ending),
    OF_RUN("code", TAG_SIGNED, run.end.code),
    OF_RUN("out-of-memory", TAG_FLAG, run.end.out_of_memory),
    OF_RUN("memory-own-affair", TAG_FLAG, run.end.memory_is_own_affair),
    OF_RUN("stopped", TAG_FLAG, run.end.stopped),
    OF_RUN("stop-note", TAG_UNSIGNED, run.end.stop_note),
    OF_RUN("timed-out", TAG_FLAG, run.end.timed_out),
    OF_RUN("strays-busy", TAG_FLAG, run.end.strays_were_busy),
    OF_RUN("strays", TAG_UNSIGNED, run.end.strays),
    OF_RUN("unlogged", TAG_SIGNED, run.end.unlogged_bytes),
    OF_RUN("cause", TAG_CHARS, run.end.problem.cause),
    OF_RUN("ended-at", TAG_SIGNED, run.end.ended_at),
    OF_RUN("usage-source", TAG_UNSIGNED, run.end.usage.source),
    OF_RUN("cpu", TAG_SIGNED, run.end.usage.cpu_usec),
    OF_RUN("wait", TAG_SIGNED, run.end.usage.wait_usec),
    OF_RUN("memory-peak", TAG_SIGNED, run.end.usage.memory_peak_bytes),
    OF_RUN("io", TAG_SIGNED, run.end.usage.io_bytes),
    OF_RUN("received", TAG_SIGNED, run.end.usage.net_rx_bytes),
    OF_RUN("sent", TAG_SIGNED, run.end.usage.net_tx_bytes),
    OF_RUN("progress-fd", TAG_SIGNED, run.reports.fd),
    OF_RUN("progress", TAG_CHARS, run.reports.line.text),
    OF_RUN("progress-begun", TAG_CHARS, run.reports.line.begun),
    OF_RUN("progress-at", TAG_SIGNED, run.reports.line_at),
    OF_RUN("output-fd", TAG_SIGNED, output.pipe_fd),
    OF_RUN("log-max", TAG_SIGNED, output.terms.max_bytes),
    OF_RUN("log-shared", TAG_FLAG, output.terms.is_shared),
    OF_RUN("log-unlogged", TAG_SIGNED, output.unlogged_bytes),
    OF_RUN("sleep-epoll-fd", TAG_SIGNED, sleep.epoll_fd),
    OF_RUN("sleep-since", TAG_SIGNED, sleep.since),
    OF_RUN("sleep-cpu", TAG_SIGNED, sleep.cpu_usec),
    OF_RUN("listeners", TAG_UNSIGNED, sleep.census.listeners),
    OF_RUN("unix-listeners", TAG_UNSIGNED, sleep.census.unix_listeners),
    OF_RUN("udp-listeners", TAG_UNSIGNED, sleep.census.udp_listeners),
    OF_RUN("listening", TAG_CHARS, sleep.census.listening),
    {},
};

typedef struct Writing {
    ParcelWriter writer;
    int *fds;
    size_t fd_count;
} Writing;

static void add_record(Writing *writing, const Tag *tags, const void *record) {
    parcel_add_fields(&writing->writer, tags, record);
    for (const Tag *tag = tags; tag->name; tag++) {
        const char *dash = strrchr(tag->name, '-');
        int fd = 0;
        if (dash && streq(dash, "-fd"))
            memcpy(&fd, (const char *)record + tag->offset, sizeof(fd));
        if (fd <= 0)
            continue;
        GROW(writing->fds, writing->fd_count);
        writing->fds[writing->fd_count++] = fd;
    }
}

static int pack(const Keeper *keeper, Writing *writing) {
    CLEANUP(strv_clear)
    Strv tops = cgroup_root_tops(&keeper->root), former_tops = cgroup_root_tops(&keeper->former_root);
    parcel_begin(&writing->writer);
    add_record(writing, keeper_tags,
               &(Handover){.instance = keeper->instance,
                           .first_file_limit = keeper->first_file_limit,
                           .state_fd = keeper->state_fd,
                           .lock_fd = keeper->lock_fd,
                           .logs_fd = keeper->logs_fd,
                           .listen_fd = keeper->listen_fd,
                           .tops = tops,
                           .former_tops = former_tops,
                           .in_leaf = keeper->root.in_leaf,
                           .fence_at = keeper->fence.at,
                           .devices = keeper->devices.files,
                           .probes = keeper->probes});
    list_foreach (Run, run, &keeper->runs, link) {
        /* Its sampler would be left a zombie. The successor watches them afresh. */
        strays_free(TAKE(run->strays));
        parcel_add(&writing->writer, RUN_MARK);
        add_record(writing, run_tags,
                   &(SavedRun){*run, run->output ? *output_state(run->output) : (OutputState){},
                               sleepers_state(&keeper->sleepers, run->id)});
    }
    list_foreach (Ports, ports, &keeper->ports, link) {
        parcel_add(&writing->writer, PORTS_MARK);
        add_record(writing, ports_tags, &ports->state);
    }
    return parcel_finish(&writing->writer);
}

/* The keeper's own arguments, and that option. */
static Strv arguments_for(const Keeper *keeper, const char *program, const char *option, int parcel_fd) {
    Strv arguments = {};
    strv_push(&arguments, program);
    for (char *const *argument = keeper->settings.arguments; *argument; argument++)
        if (strstr(*argument, "--" HANDOVER_OPTION "=") != *argument)
            strv_push(&arguments, *argument);
    strv_push_owned(&arguments, string_format("--%s=%d", option, parcel_fd));
    return arguments;
}

/* After the exec there is no way back. So a program that lacks a library, or that cannot read what this one
 * writes, must be found out before. */
static int try_program(const Keeper *keeper, const char *program, int parcel_fd, Error *error) {
    CLEANUP(strv_clear) Strv arguments = arguments_for(keeper, program, HANDOVER_CHECK_OPTION, parcel_fd);
    pid_t pid;
    int status = 0, r = -posix_spawn(&pid, program, NULL, NULL, arguments.items, environ);
    if (r < 0)
        return error_errno(error, r, "cannot run %s", program);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status == 0 ? 0 : error_set(error, EPROTO, "%s cannot take over this keeper's jobs", program);
}

static void set_inherited(const Writing *writing, bool inherited) {
    for (size_t i = 0; i < writing->fd_count; i++)
        fcntl(writing->fds[i], F_SETFD, inherited ? 0 : FD_CLOEXEC);
}

int handover_execute(Keeper *keeper, const char *program, Error *error) {
    census_takers_reap(&keeper->sleepers.takers);
    Writing writing = {};
    CLEANUP(closep) int parcel_fd = pack(keeper, &writing);
    int r = parcel_fd < 0 ? error_errno(error, parcel_fd, "cannot write down its state") : 0;
    if (r >= 0) {
        fcntl(parcel_fd, F_SETFD, 0);
        r = try_program(keeper, program, parcel_fd, error);
    }
    if (r >= 0) {
        CLEANUP(strv_clear) Strv arguments = arguments_for(keeper, program, HANDOVER_OPTION, parcel_fd);
        set_inherited(&writing, true);
        execv(program, arguments.items);
        r = error_errno(error, -errno, "cannot run %s", program);
        set_inherited(&writing, false);
    }
    free(writing.fds);
    return r;
}

static int read_fields(Handover *handover) {
    for (char *field; (field = parcel_next(&handover->parcel));) {
        int r = 0;
        if (streq(field, RUN_MARK)) {
            GROW(handover->runs, handover->run_count);
            handover->runs[handover->run_count++] = (SavedRun){};
        } else if (streq(field, PORTS_MARK)) {
            GROW(handover->ports, handover->ports_count);
            handover->ports[handover->ports_count++] = (PortsState){};
        } else if (handover->ports_count > 0) {
            r = parcel_read_field(field, ports_tags, &handover->ports[handover->ports_count - 1]);
        } else if (handover->run_count > 0) {
            r = parcel_read_field(field, run_tags, &handover->runs[handover->run_count - 1]);
        } else {
            r = parcel_read_field(field, keeper_tags, handover);
        }
        if (r < 0)
            return r;
    }
    for (SavedRun *saved = handover->runs; saved && saved < handover->runs + handover->run_count; saved++) {
        saved->run.end.id = saved->run.id;
        saved->output.terms.job = saved->run.id.job;
        saved->output.terms.uid = saved->run.uid;
    }
    return handover->tops.count > 0 ? 0 : -EBADMSG;
}

int handover_read(int parcel_fd, Handover *ret) {
    Handover handover = {};
    int r = parcel_open(parcel_fd, &handover.parcel);
    if (r >= 0)
        r = read_fields(&handover);
    if (r < 0)
        handover_clear(&handover);
    else
        *ret = handover;
    return r;
}

void handover_clear(Handover *handover) {
    parcel_clear(&handover->parcel);
    free(handover->tops.items);
    free(handover->former_tops.items);
    free(handover->devices.items);
    free(handover->runs);
    free(handover->ports);
    *handover = (Handover){};
}
