/* Puts together the keeper's request for a job, from the store. */
#include "agent/run.h"
#include "base/paths.h"
#include "format/origin.h"
#include "host/joblog.h"

static int compare_names(const void *first, const void *second) {
    const char *a = first, *b = second;
    for (; *a == *b && *a && *a != '='; a++)
        b++;
    return COMPARE(*a, *b);
}

static void keep(void *item) {
}

/* A variable's last setting wins. */
static void add_unset(Strv *environment, Index *names, const Strv *variables) {
    for (size_t i = variables->count; i-- > 0;) {
        if (index_find(names, variables->items[i]))
            continue;
        index_add(names, variables->items[i]);
        strv_push(environment, variables->items[i]);
    }
}

static Strv environment_of(const Spec *spec, const Origin *origin, const char *directory) {
    CLEANUP(freep) char *pwd = string_format("PWD=%s", directory);
    Strv environment = {};
    Index names = {.compare = compare_names};
    add_unset(&environment, &names, &spec->env);
    add_unset(&environment, &names, &(Strv){&pwd, spec->chdir ? 1 : 0});
    add_unset(&environment, &names, &origin->environment);
    index_clear(&names, keep);
    for (size_t i = 0; i < environment.count / 2; i++) {
        char *other = environment.items[environment.count - 1 - i];
        environment.items[environment.count - 1 - i] = environment.items[i];
        environment.items[i] = other;
    }
    return environment;
}

static int send_request(Run *run, const Spec *spec, const Origin *origin, const Identity *identity) {
    CLEANUP(freep) char *directory = path_resolve(origin->directory, spec->chdir);
    CLEANUP(strv_clear) Strv environment = environment_of(spec, origin, directory);
    const UserLimits *limits = agent_limits(run->agent, identity->uid);
    SpawnRequest request = {
        .id = run_attempt(run),
        .uid = identity->uid,
        .gid = identity->gid,
        .groups = identity->groups,
        .group_count = identity->group_count,
        .argv = spec->argv,
        .environment = environment,
        .directory = directory,
        .umask = origin->umask,
        .weight = run->job->weight,
        .memory_max_bytes = spec->memory_bytes,
        .tasks_max = limits->tasks_max,
        .log_max_bytes = limits->log_max_bytes,
        .stdio = run->attached ? run->stdio : NULL,
    };
    return keeper_link_spawn(run->agent->keeper, &request);
}

int run_spawn(Run *run) {
    Agent *agent = run->agent;
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(origin_clear) Origin origin = {};
    CLEANUP(freep) char *origin_text = NULL;
    Identity identity = {};
    Error error;

    /* A store put back from a backup can give out an id whose log, perhaps another user's, is still there. */
    if (run->job->progress.attempt == 1)
        joblog_remove(agent->logs_fd, run->job->id);
    int r = store_get_job(agent->store, run->job->id, &job);
    if (r >= 0)
        r = store_get_origin(agent->store, job.origin, &identity, &origin_text);
    if (r >= 0)
        r = spec_parse(&spec, job.spec, strlen(job.spec), &error);
    if (r >= 0)
        r = origin_parse(origin_text, &origin, &error);
    if (r >= 0)
        r = send_request(run, &spec, &origin, &identity);
    free(identity.groups);
    return r;
}
