/* The three ways in which the keeper comes to hold an attempt. */
#include <dirent.h>

#include "base/log.h"
#include "base/memory.h"
#include "host/cgroup_owner.h"
#include "host/pool_group.h"
#include "keeper/followers.h"
#include "keeper/ports.h"
#include "keeper/run_private.h"
#include "keeper/subtree.h"

static int open_output(Run *run, const SpawnRequest *request, int *ret_fd) {
    OutputState state;
    int r = output_make_pipe(request, &state, ret_fd);
    if (r >= 0)
        r = run_open_output(run, &state);
    if (r >= 0 && request->log_is_followed)
        output_follow(run->output, FOLLOWER_EXPECTED, joblog_length(run->keeper->logs_fd, run->id.job));
    return r;
}

static int start_process(Run *run, const ReceivedSpawn *spawn) {
    Keeper *keeper = run->keeper;
    CLEANUP(closep) int pipe_fd = -1;
    int r = spawn->stdio_fd < 0 ? open_output(run, &spawn->request, &pipe_fd) : 0;
    if (r < 0)
        return r;
    ChildPlan plan = {spawn, run->cgroup, keeper->first_file_limit, {keeper->null_fd, pipe_fd, pipe_fd}};
    r = spawn->request.listen.count > 0 ? ports_lend(keeper, &spawn->request, &plan.sockets) : 0;
    if (r < 0)
        return r;
    CLEANUP(closep) int return_fd = plan.sockets.held ? plan.sockets.return_fd : -1;
    CLEANUP(freep) char *report_path = report_pipe_open(run);
    plan.report_path = report_path;
    r = child_start(&plan, &run->child);
    if (r >= 0 && run->is_leased)
        tripwire_arm(&run->tripwire, run->child.pid);
    return r < 0 ? r : run_watch_child(run);
}

static void start_probing(const Run *run) {
    if (!probes_are_loaded(&run->keeper->probes) || run->id.number & ATTEMPT_HELPER)
        return;
    int r = probes_attach(&run->keeper->probes);
    if (r >= 0)
        r = cgroup_start_probing(run->cgroup);
    if (r < 0)
        log_job_errno(run->id.job, r, "measured by cgroup counters, as the probes cannot take it");
}

static int start(Run *run, const Packet *packet) {
    CLEANUP(received_spawn_clear) ReceivedSpawn spawn = {};
    const SpawnRequest *request = &spawn.request;
    int r = spawn_unpack(packet, &spawn);
    run->is_leased = request->leased;
    if (r >= 0 && fence_holds(run))
        r = -START_IS_FENCED;
    if (r >= 0 && run->is_leased)
        r = tripwire_open(&run->tripwire);
    if (r >= 0)
        r = cgroup_create(run->keeper->root.tree, &run->keeper->spares, request, &run->cgroup);
    run->units = string_copy(request->units);
    if (r >= 0)
        r = devices_confine(run);
    if (r >= 0 && request->delegate)
        r = subtree_create(run->cgroup, request->uid, request->gid);
    if (r < 0)
        return r;
    start_probing(run);
    run->uid = request->uid;
    run->has_terminal = request->terminal;
    run->timeout_usec = request->timeout_usec;
    run->warning = request->warning;
    run->stop_grace_usec = request->stop_grace_usec;
    return start_process(run, &spawn);
}

void run_spawn(Keeper *keeper, const Packet *packet) {
    Run state = run_blank(keeper, message_id(&packet->message));
    state.consent = packet->message.value ? CONSENT_AWAITED : CONSENT_GIVEN;
    Run *run = run_hold(keeper, &state);
    int r = start(run, packet);
    if (r < 0)
        run_abort(run, ENDING_NO_RESOURCES, -r);
    else
        run_report(run);
}

static void adopt(Keeper *keeper, Tree *tree, AttemptId id) {
    Run state = run_blank(keeper, id);
    int r = cgroup_open(tree, id, &state.cgroup);
    if (r < 0) {
        log_job_errno(id.job, r, "cannot open the cgroup that an earlier keeper left");
        return;
    }
    state.end.ending = ENDING_LOST;
    state.phase = RUN_EMPTYING;
    state.kill_at = 0;
    cgroup_kill(state.cgroup);
    run_wake(run_hold(keeper, &state));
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

static int reopen_cgroup(Run *run) {
    int r = cgroup_open(run->keeper->root.tree, run->id, &run->cgroup);
    Tree *former = run->keeper->former_root.tree;
    return r == -ENOENT && former ? cgroup_open(former, run->id, &run->cgroup) : r;
}

void run_resume(Keeper *keeper, const Run *saved, const OutputState *output) {
    Run *run = run_hold(keeper, saved);
    if (run->phase == RUN_ENDED)
        return;
    report_pipe_resume(run);
    int r = output->pipe_fd > 0 ? run_open_output(run, output) : 0;
    if (r < 0)
        log_job_errno(run->id.job, r, "cannot go on logging its output");
    r = reopen_cgroup(run);
    if (r >= 0 && run->phase <= RUN_LINGERING)
        r = run_watch_child(run);
    if (r >= 0) {
        run_wake(run);
        return;
    }
    log_job_errno(run->id.job, r, "cannot take it over");
    child_kill(&run->child);
    keeper->unended_lost += run->end.ending != ENDING_LOST;
    run_abort(run, ENDING_LOST, 0);
}
