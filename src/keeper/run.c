#include "keeper/run.h"

#include <dirent.h>
#include <search.h>

#include "base/log.h"
#include "base/memory.h"
#include "host/cgroup_owner.h"
#include "host/joblog.h"
#include "host/pool_group.h"
#include "keeper/subtree.h"

/* The kernel holds back a cgroup's notifications for 10 ms after the last one, which is many times what a
 * short job takes. So the keeper looks instead, at doubling intervals. */
#define POLL_FIRST_USEC 50
#define POLL_LONGEST_USEC (200 * USEC_PER_MSEC)
#define NOT_WATCHED UINT64_MAX

Run *run_find(Keeper *keeper, AttemptId id) {
    Run **found = tfind(&id, &keeper->index, attempt_id_compare);
    return found ? *found : NULL;
}

static void drop_resources(Run *run) {
    output_free(TAKE(run->output));
    run->exit_source = sd_event_source_disable_unref(run->exit_source);
    run->timer = sd_event_source_disable_unref(run->timer);
    child_clear(&run->child);
    cgroup_free(TAKE(run->cgroup));
}

void run_free(Run *run) {
    drop_resources(run);
    spares_release(&run->keeper->spares, run->id);
    tdelete(run, &run->keeper->index, attempt_id_compare);
    list_remove(&run->keeper->runs, &run->link);
    free(run);
}

void run_report(const Run *run) {
    if (run->end_is_known && run->consent != CONSENT_AWAITED)
        keeper_tell(run->keeper, message_from_end(&run->end));
    else if (run->child.pid > 0 && run->consent == CONSENT_GIVEN)
        keeper_tell(run->keeper, message_new(MESSAGE_STARTED, run->id, run->child.pid));
}

static void announce_end(Run *run) {
    if (run->end_is_known)
        return;
    output_free(TAKE(run->output));
    if (run->consent == CONSENT_REFUSED)
        run->end = (AttemptEnd){run->id, ENDING_NO_RESOURCES, EAGAIN, .ended_at = run->end.ended_at,
                                .usage = USAGE_EMPTY};
    run->end_is_known = true;
    run_report(run);
}

static void finish(Run *run) {
    announce_end(run);
    drop_resources(run);
    run->phase = RUN_ENDED;
    keeper_run_ended(run->keeper, run->id, run->end.ending == ENDING_LOST);
    if (run->released)
        run_free(run);
}

void run_release(Run *run) {
    run->released = run->end_is_known;
    if (run->phase == RUN_ENDED)
        run_free(run);
}

static void wake_at(Run *run, usec_t time) {
    sd_event_source_set_time(run->timer, time);
    sd_event_source_set_enabled(run->timer, SD_EVENT_ONESHOT);
}

static void look_again(Run *run) {
    usec_t now = clock_usec(CLOCK_MONOTONIC), next = now + run->poll_usec;
    wake_at(run, run->kill_at > now ? MIN(next, run->kill_at) : next);
    run->poll_usec = MIN(2 * run->poll_usec, POLL_LONGEST_USEC);
}

static void take_readings(Run *run) {
    AttemptEnding ending = run->end.ending;
    if (ending == ENDING_EXITED || ending == ENDING_SIGNALED || ending == ENDING_LOST)
        cgroup_read_usage(run->cgroup, &run->end.usage);
    run->end.out_of_memory = cgroup_ran_out_of_memory(run->cgroup);
}

/* Takes a run whose main process is gone as far towards its end as the kernel allows. */
static void wind_down(Run *run) {
    if (run->phase == RUN_EMPTYING) {
        if (cgroup_is_populated(run->cgroup) > 0) {
            /* In a stop, the other processes keep their grace even if a shell above them died at once. */
            if (!run->end.stopped || clock_usec(CLOCK_MONOTONIC) >= run->kill_at)
                cgroup_kill(run->cgroup);
            look_again(run);
            return;
        }
        take_readings(run);
        /* The cgroup then goes while the agent writes to disk. An attempt that may be made again under the
         * same name, or that somebody wants gone, is not over until it has. */
        if (run->end.ending == ENDING_EXITED && !run->end.stopped)
            announce_end(run);
        keeper_spare(run->keeper, run->cgroup, &run->end);
        run->phase = RUN_REMOVING;
        run->poll_usec = POLL_FIRST_USEC;
    }
    int r = cgroup_remove(run->cgroup);
    if (r == -EBUSY && run->poll_usec < POLL_LONGEST_USEC) {
        look_again(run);
        return;
    }
    if (r < 0)
        log_job_errno(run->id.job, r, "cannot remove its cgroup");
    finish(run);
}

static int on_timer(sd_event_source *source, uint64_t time, void *userdata) {
    Run *run = userdata;
    if (run->phase != RUN_ALIVE) {
        wind_down(run);
        return 0;
    }
    /* The pidfd needs no new descriptor, and reaches a main process that has left its cgroup. */
    cgroup_kill(run->cgroup);
    child_kill(&run->child);
    return 0;
}

static int on_child_exit(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Run *run = userdata;
    run->exit_source = sd_event_source_disable_unref(run->exit_source);
    child_reap(&run->child, &run->end);
    child_clear(&run->child);
    run->phase = RUN_EMPTYING;
    wind_down(run);
    return 0;
}

static Run *run_new(Keeper *keeper, AttemptId id) {
    Run *run = NEW(Run);
    *run = (Run){.id = id,
                 .keeper = keeper,
                 .child = CHILD_NONE,
                 .kill_at = USEC_NEVER,
                 .poll_usec = POLL_FIRST_USEC,
                 .watched = NOT_WATCHED,
                 .end = {.id = id, .ended_at = clock_usec(CLOCK_MONOTONIC), .usage = USAGE_EMPTY}};
    /* The loop has its timer descriptor already, so only memory can be lacking. */
    sd_event_add_time(keeper->event, &run->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, run);
    must(run->timer);
    must(tsearch(run, &keeper->index, attempt_id_compare));
    list_append(&keeper->runs, &run->link);
    keeper->unended++;
    keeper->unended_errands += (id.number & ATTEMPT_ERRAND) != 0;
    return run;
}

static void check_output(void *userdata) {
    Run *run = userdata;
    if (run->watched == NOT_WATCHED || joblog_length(run->keeper->logs_fd, run->id.job) <= run->watched)
        return;
    run->watched = NOT_WATCHED;
    keeper_tell(run->keeper, message_new(MESSAGE_OUTPUT, run->id, 0));
}

static int start_process(Run *run, SpawnRequest request) {
    Keeper *keeper = run->keeper;
    CLEANUP(closep) int pipe_fd = -1;
    int r = 0;
    if (!request.stdio)
        r = output_new(keeper->event, keeper->logs_fd, &request, check_output, run, &run->output, &pipe_fd);
    if (r < 0)
        return r;
    const int logged[] = {keeper->null_fd, pipe_fd, pipe_fd};
    request.stdio = request.stdio ?: logged;
    r = child_start(&request, run->cgroup, &keeper->first_file_limit, &run->child);
    if (r < 0)
        return r;

    r = sd_event_add_io(keeper->event, &run->exit_source, run->child.pidfd, EPOLLIN, on_child_exit, run);
    if (r < 0) {
        /* Nothing would tell of its exit. */
        child_kill(&run->child);
        child_reap(&run->child, &run->end);
    }
    return r;
}

static int start(Run *run, const Packet *packet) {
    bool has_stdio = packet->message.spawn.has_stdio;
    if (packet->fd_count < (has_stdio ? 4 : 1))
        return -EMFILE;
    CLEANUP(received_spawn_clear) ReceivedSpawn spawn = {};
    int r = message_to_spawn(&packet->message, packet->fds[0], &spawn);
    if (r >= 0)
        r = cgroup_create(run->keeper->site.tree, &run->keeper->spares, &spawn.request, &run->cgroup);
    if (r >= 0 && spawn.request.delegate)
        r = subtree_create(run->cgroup, spawn.request.uid, spawn.request.gid);
    if (r < 0)
        return r;

    if (run->keeper->probes && !(run->id.number & ATTEMPT_ERRAND)) {
        r = probes_attach(run->keeper->probes);
        if (r >= 0)
            r = cgroup_start_probing(run->cgroup);
        if (r < 0)
            log_job_errno(run->id.job, r, "measured by cgroup counters, as the probes cannot take it");
    }
    run->uid = spawn.request.uid;
    spawn.request.stdio = has_stdio ? packet->fds + 1 : NULL;
    return start_process(run, spawn.request);
}

void run_spawn(Keeper *keeper, const Packet *packet) {
    Run *run = run_new(keeper, message_id(&packet->message));
    run->consent = packet->message.spawn.tentative ? CONSENT_AWAITED : CONSENT_GIVEN;
    int r = start(run, packet);
    if (r >= 0) {
        run_report(run);
        return;
    }
    run->end.ending = ENDING_NO_RESOURCES;
    run->end.code = -r;
    run->phase = RUN_EMPTYING;
    if (run->cgroup)
        wind_down(run);
    else
        finish(run);
}

void run_proceed(Run *run) {
    if (run->consent != CONSENT_AWAITED)
        return;
    run->consent = CONSENT_GIVEN;
    child_proceed(&run->child);
    run_report(run);
}

void run_discard_tentative(Keeper *keeper) {
    list_foreach (Run, run, &keeper->runs, link) {
        if (run->consent != CONSENT_AWAITED)
            continue;
        run->consent = CONSENT_REFUSED;
        child_kill(&run->child);
        if (run->phase == RUN_ENDED)
            run_free(run);
    }
}

static void adopt(Keeper *keeper, Tree *tree, AttemptId id) {
    Cgroup *cgroup;
    int r = cgroup_open(tree, id, &cgroup);
    if (r < 0) {
        log_job_errno(id.job, r, "cannot open the cgroup that an earlier keeper left");
        return;
    }
    Run *run = run_new(keeper, id);
    run->cgroup = cgroup;
    run->end.ending = ENDING_LOST;
    run->phase = RUN_EMPTYING;
    keeper->unended_lost++;
    cgroup_kill(cgroup);
    look_again(run);
}

static void adopt_folder(Keeper *keeper, Tree *tree, const char *folder) {
    struct dirent **entries = NULL;
    int count = scandirat(tree_fd(tree, HIERARCHY_V2), folder, &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        AttemptId id;
        if (attempt_name_parse(entries[i]->d_name, &id) >= 0 && !run_find(keeper, id))
            adopt(keeper, tree, id);
        free(entries[i]);
    }
    free(entries);
}

void run_adopt_all(Keeper *keeper, Tree *tree) {
    adopt_folder(keeper, tree, ".");
    CLEANUP(strv_clear) Strv groups = pool_groups_list(tree);
    for (size_t i = 0; i < groups.count; i++)
        adopt_folder(keeper, tree, groups.items[i]);
}

void run_stop(Run *run, usec_t grace_usec) {
    bool first = run->phase == RUN_ALIVE && !run->end.stopped;
    if (first) {
        run->end.stopped = true;
        cgroup_signal(run->cgroup, 0, 0, SIGTERM);
        cgroup_signal(run->cgroup, 0, 0, SIGCONT);
    }
    if (!run->end.stopped || run->phase > RUN_EMPTYING)
        return;
    cgroup_set_frozen(run->cgroup, false);
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    run->kill_at = MIN(run->kill_at, now + CLAMP(grace_usec, 0, USEC_NEVER - now));
    wake_at(run, run->phase == RUN_ALIVE ? run->kill_at : now);
}

/* A terminal or a stop sends these to a set-user-ID program too. */
static bool reaches_any_user(int signal) {
    return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM ||
           signal == SIGTSTP || signal == SIGCONT || signal == SIGWINCH;
}

void run_signal(Run *run, int signal) {
    if (run->phase == RUN_ALIVE)
        cgroup_signal(run->cgroup, run->child.pid, reaches_any_user(signal) ? 0 : run->uid, signal);
}

void run_watch_output(Run *run, uint64_t offset) {
    run->watched = MIN(run->watched, offset);
    check_output(run);
}
