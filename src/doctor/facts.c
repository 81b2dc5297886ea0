#include "doctor/facts.h"

#include <fcntl.h>
#include <ftw.h>
#include <paths.h>
#include <signal.h>

#include "api/client.h"
#include "doctor/cpuset.h"
#include "host/cgroupfs.h"
#include "host/keeper_link.h"
#include "host/trial.h"

#define PATIENCE_USEC USEC_PER_MINUTE
#define TRIAL_WEIGHT 100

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
    CLEANUP(freep) char *v1 = cgroupfs_find_mount("memory");
    facts->peak = v1 ? has_file(v1, "memory.max_usage_in_bytes") : has_file(tree, "memory.peak");
    facts->reclaim = v1 ? has_file(v1, "memory.force_empty") : has_file(tree, "memory.reclaim");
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

typedef struct Trial {
    Facts *facts;
    sd_event *event;
    KeeperLink *link;
} Trial;

static void on_started(void *trial, AttemptId id, pid_t pid) {
}

static void on_ended(void *userdata, const AttemptEnd *end) {
    const Trial *trial = userdata;
    CLEANUP(freep) char *failure = trial_failure(end);
    error_format(&trial->facts->start_error, "%s", failure ?: "");
    keeper_link_quit(trial->link);
}

static void on_keeper_gone(void *trial) {
    sd_event_exit(((Trial *)trial)->event, 0);
}

static int spawn_trial(KeeperLink *link) {
    CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    int group_count = getgroups(0, NULL);
    if (null_fd < 0 || group_count < 0)
        return -errno;
    CLEANUP(freep) gid_t *groups = NEW_ARRAY(gid_t, (size_t)group_count);
    if (getgroups(group_count, groups) < 0)
        return -errno;
    return keeper_link_spawn(link, &(SpawnRequest){.id = {0, ATTEMPT_HELPER | 1},
                                                   .uid = geteuid(),
                                                   .gid = getegid(),
                                                   .groups = groups,
                                                   .group_count = (size_t)group_count,
                                                   .argv = trial_argv(),
                                                   .directory = "/",
                                                   .weight = TRIAL_WEIGHT,
                                                   .stdio = (int[]){null_fd, null_fd, null_fd}});
}

static int try_keeper(Facts *facts, const char *folder, Error *error) {
    static const KeeperHandlers handlers = {.started = on_started, .ended = on_ended, .gone = on_keeper_gone};
    CLEANUP(sd_event_unrefp) sd_event *event = NULL;
    int r = sd_event_new(&event);
    if (r < 0)
        return error_errno(error, r, "cannot make an event loop");

    Trial trial = {facts, event};
    r = keeper_link_open(event, &(KeeperOptions){.state_dir = folder, .probes = true}, &handlers, &trial,
                         &trial.link, error);
    if (r < 0)
        return r;
    set_host(facts, describe_keeper(keeper_link_info(trial.link)), keeper_link_info(trial.link)->pid);
    error_format(&facts->start_error, "the keeper did not report its end");
    if ((r = spawn_trial(trial.link)) < 0) {
        error_errno(&facts->start_error, r, "cannot ask the keeper for it");
        keeper_link_quit(trial.link);
    }
    if (sd_event_add_time_relative(event, NULL, CLOCK_MONOTONIC, PATIENCE_USEC, 0, NULL, NULL) >= 0)
        sd_event_loop(event);
    keeper_link_free(trial.link);
    return 0;
}

static void ask_for_trial(Facts *facts, Client *client) {
    json_auto_t *reply = NULL;
    if (client_call(client, "TryStart", NULL, &reply, &facts->start_error) >= 0)
        error_format(&facts->start_error, "%s", json_string_value(json_object_get(reply, "failure")) ?: "");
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
        ask_for_trial(ret, &client);
        client_call(&client, "ListResources", NULL, &ret->resources, &(Error){});
        client_call(&client, "ShowFleet", NULL, &ret->fleet, &(Error){});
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
    json_decref(facts->resources);
    json_decref(facts->fleet);
}
