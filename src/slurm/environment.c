#include "slurm/environment.h"

#include <inttypes.h>
#include <pwd.h>

#include "base/paths.h"
#include "format/array.h"
#include "format/units.h"
#include "slurm/node.h"

#define PLAIN_PATH "/usr/local/bin:/usr/bin:/bin"

void variable_set(const char *name, const char *value) {
    if (value)
        setenv(name, value, true);
    else
        unsetenv(name);
}

void variable_set_number(const char *name, int64_t value) {
    CLEANUP(freep) char *text = string_format("%" PRId64, value);
    variable_set(name, text);
}

int64_t variable_number(const char *name, int64_t absent) {
    parse_integer(getenv(name) ?: "", 0, INT64_MAX, &absent, &(Error){});
    return absent;
}

static void set_number_if(bool applies, const char *name, int64_t value) {
    if (applies)
        variable_set_number(name, value);
    else
        unsetenv(name);
}

static bool begins_with_any(const char *text, const char *const *starts) {
    while (*starts && strncmp(text, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts;
}

/* Keeps only the variables that begin so, or else only the others. */
static void filter(const char *const *starts, bool keeps) {
    CLEANUP(strv_clear) Strv names = {};
    for (char **variable = environ; *variable; variable++)
        if (begins_with_any(*variable, starts) != keeps)
            strv_push_owned(&names, must(strndup(*variable, strcspn(*variable, "="))));
    for (size_t i = 0; i < names.count; i++)
        unsetenv(names.items[i]);
}

/* Quotes keep a comma inside a value. */
static Strv split_export(const char *list) {
    Strv items = {};
    CLEANUP(freep) char *item = must(malloc(strlen(list) + 1));
    for (const char *at = list; *at; at += *at == ',') {
        size_t length = 0;
        for (char quote = '\0'; *at && (quote || *at != ','); at++) {
            if (*at == quote)
                quote = '\0';
            else if (!quote && (*at == '"' || *at == '\'') && strchr(at + 1, *at))
                quote = *at;
            else
                item[length++] = *at;
        }
        if (length > 0)
            strv_push_owned(&items, must(strndup(item, length)));
    }
    return items;
}

/* What a login would set, and the way to these commands and to the agent. */
static void keep_little(void) {
    CLEANUP(freep) char *socket = client_default_socket(), *folder = path_beside_program("slurm");
    CLEANUP(freep) char *path = string_format("%s:" PLAIN_PATH, folder);
    filter(STRINGS("SLURM", "NIGH_", "CUDA_VISIBLE_DEVICES="), true);
    variable_set("NIGH_SOCKET", socket);
    variable_set("PATH", path);
    const struct passwd *user = getpwuid(geteuid());
    if (!user)
        return;
    variable_set("HOME", user->pw_dir);
    variable_set("SHELL", user->pw_shell);
    variable_set("USER", user->pw_name);
    variable_set("LOGNAME", user->pw_name);
}

int environment_export(const char *list, Error *error) {
    CLEANUP(strv_clear) Strv items = split_export(list ?: "ALL"), settings = {};
    bool all = false;
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        if (*item == '=')
            return error_set(error, EINVAL, "--export: \"%s\" has no name", format_excerpt(item).text);
        if (strcasecmp(item, "ALL") == 0)
            all = true;
        else if (strchr(item, '='))
            strv_push(&settings, item);
        else if (getenv(item))
            strv_push_owned(&settings, string_format("%s=%s", item, getenv(item)));
    }
    if (!all)
        keep_little();
    for (size_t i = 0; i < settings.count; i++) {
        char *value = settings.items[i];
        const char *name = strsep(&value, "=");
        variable_set(name, value);
    }
    return 0;
}

int environment_submit(const Given *options, const Shape *shape, Error *error) {
    CLEANUP(freep) char *directory = getcwd(NULL, 0);
    int r = environment_export(options->values[JOB_EXPORT], error);
    if (r < 0)
        return r;
    /* What is left of a job that submits this one. */
    filter(STRINGS("SLURM_STEP", "SLURM_ARRAY_", "SLURM_GPUS"), false);
    variable_set("SLURM_EXPORT_ENV", options->values[JOB_EXPORT]);
    variable_set("SLURM_SUBMIT_DIR", directory);
    variable_set("SLURM_SUBMIT_HOST", node_name());
    /* The agent would give each task a thread for every CPU of the job. */
    if (shape->tasks > 1 && !getenv("OMP_NUM_THREADS"))
        variable_set_number("OMP_NUM_THREADS", shape->cpus_per_task);
    return 0;
}

static void set_array(const char *text) {
    CLEANUP(index_set_clear) IndexSet indices = {};
    int64_t cap;
    if (!text || array_parse(text, &indices, &cap, &(Error){}) < 0 || indices.count == 0)
        return;
    variable_set("SLURM_ARRAY_JOB_ID", getenv("NIGH_ARRAY_ID"));
    variable_set("SLURM_ARRAY_TASK_ID", getenv("NIGH_ARRAY_INDEX"));
    variable_set_number("SLURM_ARRAY_TASK_COUNT", (int64_t)indices.count);
    variable_set_number("SLURM_ARRAY_TASK_MIN", index_set_at(&indices, 0));
    variable_set_number("SLURM_ARRAY_TASK_MAX", index_set_at(&indices, indices.count - 1));
    variable_set_number("SLURM_ARRAY_TASK_STEP",
                        indices.run_count == 1 && indices.count > 1 ? indices.runs->step : 1);
}

static void set_shape(const Given *options, const Shape *shape) {
    char *const *given = options->values;
    bool has_tasks = given[JOB_NTASKS] || given[JOB_NTASKS_PER_NODE];
    variable_set_number("SLURM_CPUS_ON_NODE", shape->cpus);
    variable_set_number("SLURM_JOB_CPUS_PER_NODE", shape->cpus);
    variable_set_number("SLURM_TASKS_PER_NODE",
                        has_tasks ? shape->tasks : shape->cpus / shape->cpus_per_task);
    set_number_if(has_tasks, "SLURM_NTASKS", shape->tasks);
    set_number_if(has_tasks, "SLURM_NPROCS", shape->tasks);
    set_number_if(given[JOB_MEM], "SLURM_MEM_PER_NODE", shape->memory_mib);
    set_number_if(given[JOB_MEM_PER_CPU], "SLURM_MEM_PER_CPU", shape->memory_mib / shape->cpus);
    set_number_if(given[JOB_MEM_PER_GPU], "SLURM_MEM_PER_GPU", shape->memory_mib / MAX(shape->gpus, 1));
    set_number_if(given[JOB_OVERCOMMIT], "SLURM_OVERCOMMIT", 1);
    set_number_if(shape->gpus > 0, "SLURM_GPUS_ON_NODE", shape->gpus);
    variable_set("SLURM_JOB_GPUS", shape->gpus > 0 ? getenv("NIGH_RESOURCE_GPU") : NULL);
}

void environment_set_job(const Given *options, const Shape *shape) {
    static const struct {
        const char *name;
        JobOption option;
    } copies[] = {
        {"SLURM_JOB_NAME", JOB_NAME},
        {"SLURM_JOB_ACCOUNT", JOB_ACCOUNT},
        {"SLURM_JOB_QOS", JOB_QOS},
        {"SLURM_JOB_DEPENDENCY", JOB_DEPENDENCY},
        {"SLURM_CPUS_PER_TASK", JOB_CPUS_PER_TASK},
        {"SLURM_NTASKS_PER_NODE", JOB_NTASKS_PER_NODE},
        {"SLURM_GPUS", JOB_GPUS},
        {"SLURM_GPUS_PER_NODE", JOB_GPUS_PER_NODE},
        {"SLURM_GPUS_PER_TASK", JOB_GPUS_PER_TASK},
        {"SLURM_CPUS_PER_GPU", JOB_CPUS_PER_GPU},
        {"SLURM_OPEN_MODE", JOB_OPEN_MODE},
    };
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        variable_set(copies[i].name, options->values[copies[i].option]);
    const struct passwd *user = getpwuid(geteuid());
    const char *const settings[][2] = {
        {"SLURM_JOB_ID", getenv("NIGH_JOB_ID")},
        {"SLURM_JOBID", getenv("NIGH_JOB_ID")},
        {"SLURM_JOB_USER", user ? user->pw_name : "nobody"},
        {"SLURM_CLUSTER_NAME", CLUSTER_NAME},
        {"SLURM_JOB_NODELIST", node_name()},
        {"SLURM_NODELIST", node_name()},
        {"SLURMD_NODENAME", node_name()},
        {"SLURM_JOB_NUM_NODES", "1"},
        {"SLURM_NNODES", "1"},
        {"SLURM_NODEID", "0"},
        {"SLURM_PROCID", "0"},
        {"SLURM_LOCALID", "0"},
        {"SLURM_GTIDS", "0"},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        variable_set(settings[i][0], settings[i][1]);
    /* Scripts count on it, as in `cd $TMPDIR`. */
    setenv("TMPDIR", "/tmp", false);
    variable_set_number("SLURM_JOB_UID", geteuid());
    variable_set_number("SLURM_JOB_GID", getegid());
    int64_t restarts = variable_number("NIGH_ATTEMPT", 1) - 1;
    set_number_if(restarts > 0, "SLURM_RESTART_COUNT", restarts);
    set_shape(options, shape);
    set_array(options->values[JOB_ARRAY]);
}
