#include "agent/helpers/launch.h"

#include <inttypes.h>

#include "agent/helpers/share.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "base/paths.h"
#include "store/notifications.h"

typedef struct Launches {
    OriginMemo memo;
} Launches;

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

static const char *const task_names[] = {"NIGH_ARRAY_ID=", "NIGH_ARRAY_INDEX=", NULL};

static Strv task_variables(const Spec *spec) {
    Strv variables = {};
    if (spec->array_id == 0)
        return variables;
    strv_push_owned(&variables, string_format("%s%" PRId64, task_names[0], spec->array_id));
    strv_push_owned(&variables, string_format("%s%" PRId64, task_names[1], spec->array_index));
    return variables;
}

static Strv environment_of(const Spec *spec, const Origin *origin, const char *directory) {
    CLEANUP(freep) char *pwd = string_format("PWD=%s", directory);
    Strv environment = {};
    Index names = {.compare = compare_names};
    CLEANUP(strv_clear) Strv of_task = task_variables(spec);
    add_unset(&environment, &names, &of_task);
    add_unset(&environment, &names, &spec->env);
    /* A job that a task has submitted is not that task. */
    for (const char *const *name = task_names; *name; name++)
        if (!index_find(&names, *name))
            index_add(&names, (char *)*name);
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

Origin launch_surroundings(const Launch *launch) {
    char *directory = path_resolve(launch->origin.directory, launch->spec.chdir);
    return (Origin){environment_of(&launch->spec, &launch->origin, directory), directory,
                    launch->origin.umask};
}

void launch_clear(Launch *launch) {
    spec_clear(&launch->spec);
    origin_clear(&launch->origin);
    free(launch->identity.groups);
}

int launch_load(Agent *agent, JobId id, Launch *launch) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(freep) char *origin_text = NULL;
    Error error;
    int r = store_get_job_or_orphan(agent->store, id, &job);
    if (r >= 0)
        r = store_get_origin(agent->store, job.origin, &launch->identity, &origin_text);
    if (r >= 0)
        r = job_read_spec(agent, &job, &launch->spec);
    if (r >= 0)
        r = launch_parse_origin(agent, origin_text, &launch->origin, &error);
    share_drop_inherited(&launch->origin.environment);
    return r;
}

int launch_parse_origin(Agent *agent, const char *text, Origin *ret, Error *error) {
    return origin_recall(&agent->launches->memo, text, ret, error);
}

char *job_directory(Agent *agent, const StoredJob *job, const Spec *spec) {
    CLEANUP(freep) char *base = store_origin_directory(agent->store, job->origin);
    return path_resolve(base, spec->chdir);
}

static void launches_free(Agent *agent) {
    origin_memo_clear(&agent->launches->memo);
}

const Module launches_module = {
    .state = {offsetof(Agent, launches), sizeof(Launches)},
    .free = launches_free,
};
