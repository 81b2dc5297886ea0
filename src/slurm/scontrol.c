/* scontrol, and those of its commands that steer jobs. */
#include "slurm/scontrol.h"

#include <signal.h>

#include "slurm/command.h"
#include "slurm/filter.h"
#include "slurm/node.h"

#define USAGE                                                                                                \
    "scontrol [OPTION...] show job [ID] | show partition|node|config|hostnames\n"                            \
    "       scontrol hold|release|suspend|resume|requeue|requeuehold ID...\n"                                \
    "       scontrol update JobId=ID KEY=VALUE..."

enum {
    ONE_LINE
};

static const Flag flags[] = {
    {"oneliner", 'o', NULL, ONE_LINE, "give each job one line"},
    {"help", 'h', NULL, FLAG_HELP},
    {"all", 'a', NULL, FLAG_IGNORED},
    {"clusters", 'M', "NAMES", FLAG_IGNORED},
    {"details", 'd', NULL, FLAG_IGNORED},
    {"quiet", 'Q', NULL, FLAG_IGNORED},
    {"json", 0, NULL, FLAG_REFUSED, "use `nigh show --json`"},
    {},
};

typedef struct Action {
    const char *name;
    const char *method;
    unsigned least;      /* of the name's letters */
    unsigned states;     /* of the jobs that it changes */
    const char *refusal; /* if none is in those; NULL if that is fine */
    bool holds;
} Action;

#define STARTED (1U << STATE_RUNNING | 1U << STATE_SUSPENDED)

static const Action actions[] = {
    {"hold", "Pause", 4, 1U << STATE_PENDING},
    {"uhold", "Pause", 5, 1U << STATE_PENDING},
    {"release", "Resume", 3, 1U << STATE_PENDING},
    {"suspend", "Pause", 2, 1U << STATE_RUNNING, "Job is not running"},
    {"resume", "Resume", 3, 1U << STATE_SUSPENDED, "Job is not suspended"},
    {"requeue", "Requeue", 3, STARTED | 1U << STATE_COMPLETING, "Job is pending execution"},
    {"requeuehold", "Requeue", 8, STARTED | 1U << STATE_COMPLETING, "Job is pending execution", true},
};

static int load(Client *client, const char *word, Jobs *jobs, Error *error) {
    const char *value = strchr(word, '=') ? strchr(word, '=') + 1 : word;
    if (strncasecmp(word, "name=", strlen("name=")) != 0 &&
        strncasecmp(word, "jobname=", strlen("jobname=")) != 0) {
        jobs->skims = true;
        return jobs_load_named(client, value, jobs, error);
    }
    int r = jobs_load_current(client, STATES_UNFINISHED, jobs, error);
    return r < 0 ? r : jobs_filter(jobs, &(Filter){STATES_ALL, .names = value}, error);
}

static int act(Client *client, const Action *action, const char *word, Error *error) {
    CLEANUP(jobs_clear) Jobs jobs = {};
    bool requeues = streq(action->method, "Requeue");
    int r = load(client, word, &jobs, error);
    if (r < 0 || jobs.count == 0)
        return r < 0 ? r : error_set(error, ENOENT, "Invalid job id specified");
    jobs_filter(&jobs, &(Filter){STATES_UNFINISHED}, error);
    if (jobs.count == 0)
        return error_set(error, EINVAL, "Job has already finished%s",
                         requeues ? "; `nigh rerun` queues a copy" : "");
    jobs_filter(&jobs, &(Filter){action->states}, error);
    if (jobs.count == 0 && action->refusal)
        return error_set(error, EINVAL, "%s", action->refusal);
    json_auto_t *request = must(json_object());
    if (requeues) {
        if (jobs.items->options.values[JOB_NO_REQUEUE])
            return error_set(error, EPERM, "it was submitted with --no-requeue");
        json_object_set_new(request, "hold", json_boolean(action->holds));
        /* A job that requeues itself is stopped at once, and this process with it. */
        signal(SIGTERM, SIG_IGN);
    }
    return jobs_call(client, &jobs, action->method, request, error);
}

static int act_on_each(Client *client, const Action *action, char **words) {
    int status = *words ? EXIT_SUCCESS : say_error("%s needs a job id", action->name);
    for (Error error; *words; words++)
        if (act(client, action, *words, &error) < 0)
            status = say_error("%s for job %s", error.message, *words);
    return status;
}

static int ping(Client *client) {
    Error error;
    int r = client_call(client, "Status", NULL, NULL, &error);
    printf("Slurmctld(primary) at %s is %s\n", node_name(), r < 0 ? "DOWN" : "UP");
    return r < 0 ? say_failure(&error) : EXIT_SUCCESS;
}

int scontrol_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    Error error;
    int r = flags_parse(&(Syntax){USAGE, {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    if (given.words.count == 0)
        return say_error("give a command; `scontrol --help` lists them");
    const char *command = given.words.items[0];
    char **rest = given.words.items + 1;
    if (abbreviates(command, "show", 2))
        return scontrol_show(client, rest, given.values[ONE_LINE]);
    if (abbreviates(command, "update", 1))
        return scontrol_update(client, rest);
    if (abbreviates(command, "ping", 3))
        return ping(client);
    if (abbreviates(command, "version", 4))
        return puts("slurm " SLURM_RELEASE) < 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (abbreviates(command, actions[i].name, actions[i].least))
            return act_on_each(client, &actions[i], rest);
    return say_error("%s is not supported; `scontrol --help` lists what is", command);
}
