#include "doctor/facts.h"

#include <ftw.h>
#include <paths.h>
#include <signal.h>

#include "api/client.h"
#include "doctor/cpuset.h"
#include "host/keeper_link.h"

#define QUIT_PATIENCE_USEC (30 * USEC_PER_SEC)

static bool has_file(const char *folder, const char *name) {
    CLEANUP(freep) char *path = string_format("%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

/* Takes the reference. */
static void set_host(Facts *facts, json_t *host, pid_t keeper) {
    const char *tree = json_string_value(json_object_get(host, "cgroup")) ?: "";
    facts->host = host;
    facts->freeze = has_file(tree, "cgroup.freeze");
    facts->kill = has_file(tree, "cgroup.kill");
    facts->cpuset = cpuset_is_usable(tree, keeper);
}

static json_t *describe_keeper(const KeeperInfo *keeper) {
    const TreeInfo *tree = tree_info(keeper->tree);
    json_t *host = must(json_pack("{sb sb sb sb ss}", "hybrid", tree->hybrid, "weights", tree->weights,
                                  "memory", tree->memory, "tasks", tree->tasks, "usage_source",
                                  keeper->probes_error ? "cgroup" : "ebpf"));
    json_put_bytes(host, "cgroup", tree->path);
    json_put_bytes(host, "probes_error", keeper->probes_error);
    return host;
}

static void on_keeper_gone(void *event) {
    sd_event_exit(event, 0);
}

static int try_keeper(Facts *facts, const char *folder, Error *error) {
    /* A keeper that is given no job has nothing else to report. */
    static const KeeperHandlers handlers = {.gone = on_keeper_gone};
    CLEANUP(sd_event_unrefp) sd_event *event = NULL;
    int r = sd_event_new(&event);
    if (r < 0)
        return error_errno(error, r, "cannot make an event loop");

    KeeperLink *link;
    r = keeper_link_open(event, &(KeeperOptions){.state_dir = folder, .probes = true}, &handlers, event,
                         &link, error);
    if (r < 0)
        return r;
    set_host(facts, describe_keeper(keeper_link_info(link)), keeper_link_info(link)->pid);
    keeper_link_quit(link);
    if (sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, QUIT_PATIENCE_USEC, 0, NULL, NULL) >= 0)
        sd_event_loop(event);
    keeper_link_free(link);
    return 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
    return remove(path);
}

static int try_in_scratch_folder(Facts *facts, Error *error) {
    const char *parent = getenv("TMPDIR");
    CLEANUP(freep)
    char *folder = string_format("%s/nigh-doctor.XXXXXX", parent && parent[0] == '/' ? parent : _PATH_TMP);
    if (!mkdtemp(folder))
        return error_errno(error, -errno, "cannot make %s (TMPDIR chooses the place)", folder);
    int r = try_keeper(facts, folder, error);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return r;
}

void facts_gather(Facts *ret) {
    CLEANUP(client_clear) Client client = {};
    *ret = (Facts){};
    if (client_call(&client, "Status", NULL, &ret->status, &ret->agent_error) >= 0) {
        pid_t keeper = (pid_t)json_integer_value(json_object_get(ret->status, "keeper_pid"));
        set_host(ret, json_incref(json_object_get(ret->status, "host")), keeper);
        return;
    }

    /* A keeper outlives whoever started it, so Ctrl-C waits until this one has been told to quit. */
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigprocmask(SIG_BLOCK, &held, &before);
    try_in_scratch_folder(ret, &ret->cgroup_error);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

void facts_clear(Facts *facts) {
    json_decref(facts->status);
    json_decref(facts->host);
}
