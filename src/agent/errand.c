#include "agent/errand.h"

#include <fcntl.h>
#include <sys/random.h>

#include "agent/outbox.h"

#define WEIGHT 100
#define MEMORY_MAX_BYTES (INT64_C(1) << 30)
#define ORPHAN_USEC USEC_PER_MINUTE

struct Errand {
    Agent *agent;
    AttemptId id;
    uid_t uid;
    bool once;
    sd_event_source *timer;
    void (*done)(void *userdata, const AttemptEnd *end);
    void *userdata;
    Link link;
};

static Errand *errand_find(const Agent *agent, AttemptId id) {
    list_foreach (Errand, errand, &agent->errands, link) {
        if (attempt_id_compare(&errand->id, &id) == 0)
            return errand;
    }
    return NULL;
}

static void stop(const Errand *errand) {
    if (errand->agent->keeper)
        keeper_link_stop(errand->agent->keeper, errand->id, errand->agent->config.stop_grace_usec, 0);
}

static int on_timeout(sd_event_source *source, uint64_t now, void *errand) {
    stop(errand);
    return 0;
}

static Errand *errand_new(Agent *agent, AttemptId id, uid_t uid, usec_t timeout_usec) {
    Errand *errand = NEW(Errand);
    *errand = (Errand){agent, id, uid};
    list_append(&agent->errands, &errand->link);
    /* A relative timer would count from the start of this pass of the loop, which may have held a commit. */
    if (timeout_usec > 0)
        sd_event_add_time(agent->event, &errand->timer, CLOCK_MONOTONIC,
                          (uint64_t)(agent_now() + timeout_usec), 0, on_timeout, errand);
    return errand;
}

static void errand_finish(Errand *errand, const AttemptEnd *end) {
    list_remove(&errand->agent->errands, &errand->link);
    if (end && errand->done)
        errand->done(errand->userdata, end);
    sd_event_source_disable_unref(errand->timer);
    free(errand);
}

static size_t count_errands(const Agent *agent, uid_t uid) {
    size_t count = 0;
    list_foreach (Errand, errand, &agent->errands, link) {
        count += errand->uid == uid;
    }
    return count;
}

int errand_start(Agent *agent, const ErrandRequest *request, Errand **ret) {
    const Identity *identity = request->identity;
    if (!agent->keeper)
        return -ENOTCONN;
    if (!request->once && !request->is_bounded && count_errands(agent, identity->uid) >= ERRANDS_PER_USER_MAX)
        return -EDQUOT;
    /* Random, so that it is not that of an earlier agent's errand. */
    AttemptId id = {request->job};
    if (getrandom(&id.number, sizeof(id.number), 0) < 0)
        return -errno;
    id.number |= ATTEMPT_ERRAND | 1;
    if (request->once)
        id = errand_once_id(request->job, request->once);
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
    Errand *errand = errand_new(agent, id, identity->uid, request->timeout_usec);
    errand->once = request->once != ONCE_NOT;
    errand->done = request->done;
    errand->userdata = request->userdata;
    if (ret)
        *ret = errand;
    return 0;
}

int errand_start_script(Agent *agent, Launch *launch, char *script, bool silent, ErrandRequest request) {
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
    return errand_start(agent, &request, NULL);
}

void errand_abandon(Errand *errand) {
    if (!errand)
        return;
    errand->done = NULL;
    stop(errand);
}

void errand_started(Agent *agent, AttemptId id) {
    if (!errand_find(agent, id))
        errand_new(agent, id, EVERY_USER, ORPHAN_USEC);
}

void errand_ended(Agent *agent, const AttemptEnd *end) {
    Errand *errand = errand_find(agent, end->id);
    if (!errand || !errand->once)
        keeper_link_release(agent->keeper, end->id);
    if (errand)
        errand_finish(errand, end);
}

void errands_lose(Agent *agent) {
    for (Errand *errand; (errand = list_first(&agent->errands, Errand, link));)
        errand_finish(errand, &(AttemptEnd){errand->id, ENDING_LOST, .usage = USAGE_EMPTY});
}

bool errands_have_work(const Agent *agent) {
    list_foreach (Errand, errand, &agent->errands, link) {
        if (errand->timer)
            return true;
    }
    return false;
}

void errands_free(Agent *agent) {
    list_foreach (Errand, errand, &agent->errands, link) {
        errand_finish(errand, NULL);
    }
}
