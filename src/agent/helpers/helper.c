#include "agent/helpers/helper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>

#include "agent/state/module.h"
#include "agent/state/outbox.h"

#define WEIGHT 100
#define MEMORY_MAX_BYTES (INT64_C(1) << 30)
#define ORPHAN_USEC USEC_PER_MINUTE

typedef struct Helpers {
    List all;
} Helpers;

struct Helper {
    Agent *agent;
    AttemptId id;
    uid_t uid;
    bool once;
    sd_event_source *timer;
    void (*done)(void *userdata, const AttemptEnd *end);
    void *userdata;
    Link link;
};

static Helper *helper_find(const Agent *agent, AttemptId id) {
    list_foreach (Helper, helper, &agent->helpers->all, link) {
        if (attempt_id_compare(&helper->id, &id) == 0)
            return helper;
    }
    return NULL;
}

static void stop(const Helper *helper) {
    if (helper->agent->keeper)
        keeper_link_stop(helper->agent->keeper, helper->id, helper->agent->config.stop_grace_usec, 0);
}

static int on_timeout(sd_event_source *source, uint64_t now, void *helper) {
    stop(helper);
    return 0;
}

static Helper *helper_new(Agent *agent, AttemptId id, uid_t uid, usec_t timeout_usec) {
    Helper *helper = NEW(Helper);
    *helper = (Helper){agent, id, uid};
    list_append(&agent->helpers->all, &helper->link);
    /* A relative timer would count from the start of this pass of the loop, which may have held a commit. */
    if (timeout_usec > 0)
        sd_event_add_time(agent->event, &helper->timer, CLOCK_MONOTONIC,
                          (uint64_t)(agent_now() + timeout_usec), 0, on_timeout, helper);
    return helper;
}

static void helper_finish(Helper *helper, const AttemptEnd *end) {
    list_remove(&helper->agent->helpers->all, &helper->link);
    if (end && helper->done)
        helper->done(helper->userdata, end);
    sd_event_source_disable_unref(helper->timer);
    free(helper);
}

static size_t count_helpers(const Agent *agent, uid_t uid) {
    size_t count = 0;
    list_foreach (Helper, helper, &agent->helpers->all, link) {
        count += helper->uid == uid;
    }
    return count;
}

int helper_start(Agent *agent, const HelperRequest *request, Helper **ret) {
    const Identity *identity = request->identity;
    if (!agent->keeper)
        return -ENOTCONN;
    if (!request->once && !request->is_bounded && count_helpers(agent, identity->uid) >= HELPERS_PER_USER_MAX)
        return -EDQUOT;
    /* Random, so that it is not that of an earlier agent's helper. */
    AttemptId id = {request->job};
    if (getrandom(&id.number, sizeof(id.number), 0) < 0)
        return -errno;
    id.number |= ATTEMPT_HELPER | 1;
    if (request->once)
        id = helper_once_id(request->job, request->once);
    const UserLimits *limits = agent_limits(agent, identity->uid);
    int r = keeper_link_spawn(agent->keeper,
                              &(SpawnRequest){
                                  .id = id,
                                  .uid = identity->uid,
                                  .gid = identity->gid,
                                  .groups = identity->groups,
                                  .group_count = identity->group_count,
                                  .argv = request->argv,
                                  .environment = request->origin->environment,
                                  .directory = request->origin->directory,
                                  .umask = request->origin->umask,
                                  .units = request->units,
                                  .weight = WEIGHT,
                                  .memory_max_bytes = tree_info(keeper_link_info(agent->keeper)->tree)->memory
                                                          ? MEMORY_MAX_BYTES
                                                          : 0,
                                  .tasks_max = limits->tasks_max,
                                  .limits = request->limits,
                                  .timeout_usec = request->timeout_usec,
                                  .stop_grace_usec = agent->config.stop_grace_usec,
                                  .log_max_bytes = limits->log_max_bytes ?: limits->history_logs_bytes / 2,
                                  .log_is_shared = limits->log_max_bytes == LOG_MAX_AUTO,
                                  .stdio = request->stdio,
                              });
    if (r < 0)
        return r;
    Helper *helper = helper_new(agent, id, identity->uid, request->timeout_usec);
    helper->once = request->once != ONCE_NOT;
    helper->done = request->done;
    helper->userdata = request->userdata;
    if (ret)
        *ret = helper;
    return 0;
}

int helper_start_script(Agent *agent, Launch *launch, char *script, bool silent, HelperRequest request) {
    Spec *spec = &launch->spec;
    strv_push_owned(&spec->env, string_format("NIGH_JOB_NAME=%s", spec->name ?: spec->argv.items[0]));
    /* The file has been moved by now, and one that was inherited is another job's. */
    strv_push(&spec->env, OUTBOX_VARIABLE "=");
    CLEANUP(origin_clear) Origin origin = launch_surroundings(launch);
    CLEANUP(closep) int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null_fd < 0)
        return -errno;
    int nowhere[] = {null_fd, null_fd, null_fd};
    char *argv[] = {"/bin/sh", "-c", script, NULL};
    request.identity = &launch->identity;
    request.origin = &origin;
    request.limits = launch->origin.limits;
    request.argv = (Strv){argv, COUNT_OF(argv) - 1};
    request.stdio = silent ? nowhere : NULL;
    return helper_start(agent, &request, NULL);
}

static void add_status(Strv *env, const char *name, int status) {
    strv_push_owned(env,
                    status == NO_STATUS ? string_format("%s=", name) : string_format("%s=%d", name, status));
}

void helper_add_outcome(Launch *launch, const StoredJob *job) {
    Strv *env = &launch->spec.env;
    strv_push_owned(env, string_format("NIGH_JOB_STATE=%s", job_state_names[job->progress.state]));
    strv_push_owned(env, string_format("NIGH_JOB_REASON=%s", job->reason ?: ""));
    strv_push_owned(env, string_format("NIGH_JOB_ATTEMPTS=%" PRIu32, job->progress.attempt));
    add_status(env, "NIGH_JOB_EXIT_CODE", job->exit_code);
    add_status(env, "NIGH_JOB_SIGNAL", job->signal);
}

void helper_abandon(Helper *helper) {
    if (!helper)
        return;
    helper->done = NULL;
    stop(helper);
}

void helper_started(Agent *agent, AttemptId id) {
    if (!helper_find(agent, id))
        helper_new(agent, id, EVERY_USER, ORPHAN_USEC);
}

void helper_ended(Agent *agent, const AttemptEnd *end) {
    Helper *helper = helper_find(agent, end->id);
    if (!helper || !helper->once)
        keeper_link_release(agent->keeper, end->id);
    if (helper)
        helper_finish(helper, end);
}

void helpers_lose(Agent *agent) {
    for (Helper *helper; (helper = list_first(&agent->helpers->all, Helper, link));)
        helper_finish(helper, &(AttemptEnd){helper->id, ENDING_LOST, .usage = USAGE_EMPTY});
}

bool helpers_have_work(const Agent *agent) {
    list_foreach (Helper, helper, &agent->helpers->all, link) {
        if (helper->timer)
            return true;
    }
    return false;
}

static void helpers_free(Agent *agent) {
    list_foreach (Helper, helper, &agent->helpers->all, link) {
        helper_finish(helper, NULL);
    }
}

const Module helpers_module = {
    .state = {offsetof(Agent, helpers), sizeof(Helpers)},
    .free = helpers_free,
};
