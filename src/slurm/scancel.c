/* scancel. */
#include "format/signal.h"
#include "slurm/command.h"
#include "slurm/filter.h"
#include "slurm/job_field.h"
#include "slurm/relay.h"

enum {
    SIGNAL = FILTER_KEY_COUNT,
    BATCH,
    FULL,
    QUIET
};

static const Flag flags[] = {
    {"user", 'u', "USER", USERS, "only that user's jobs"},
    {"me", 0, NULL, ME, "only your own"},
    {"name", 'n', "NAME", NAMES, "only those with that name"},
    {"jobname", 0, "NAME", NAMES},
    {"state", 't', "STATE", STATES, "only those that are PENDING, RUNNING or SUSPENDED"},
    {"partition", 'p', "POOL", PARTITIONS, "only those in that pool"},
    {"account", 'A', "NAME", ACCOUNTS, "only those under that account"},
    {"qos", 'q', "NAME", QOS},
    {"nodelist", 'w', "HOSTS", HOSTS},
    {"signal", 's', "SIGNAL", SIGNAL, "only send this signal, to the steps that srun started"},
    {"batch", 'b', NULL, BATCH, "send it to the script instead"},
    {"full", 'f', NULL, FULL, "send it to every process"},
    {"quiet", 'Q', NULL, QUIET, "say nothing of jobs that have ended"},
    {"clusters", 'M', "NAMES", FLAG_IGNORED},
    {"ctld", 0, NULL, FLAG_IGNORED},
    {"hurry", 'H', NULL, FLAG_IGNORED},
    {"interactive", 'i', NULL, FLAG_REFUSED, "look with squeue first"},
    {},
};

static bool is_native(const SlurmJob *job, const void *wanted) {
    return (job->sort == SORT_NATIVE) == *(const bool *)wanted;
}

static int load(Client *client, const Given *given, Jobs *jobs, Error *error) {
    char *const *values = given->values;
    CLEANUP(freep) char *names = strv_join(&given->words, ",");
    Filter filter;
    if (names && strchr(names, '.'))
        return error_set(error, ENOTSUP, "a single step is not supported: signal its srun, or name the job");
    /* One task may have been given another name, account or pool than the rest. */
    jobs->skims = !values[NAMES] && !values[ACCOUNTS] && !values[PARTITIONS];
    int r;
    if ((r = filter_read(values, STATES_UNFINISHED, &filter, error)) < 0 ||
        (r = names ? jobs_load_named(client, names, jobs, error)
                   : jobs_load_current(client, STATES_UNFINISHED, jobs, error)) < 0)
        return r;
    filter.states &= STATES_UNFINISHED;
    return jobs_filter(jobs, &filter, error);
}

static int send_signal(Client *client, const Jobs *jobs, const char *scope, int number, Error *error) {
    CLEANUP(freep) char *text = string_format("%s:%d", scope, number);
    json_auto_t *request = must(json_pack("{ss}", "signal", text));
    return jobs_call(client, jobs, "SignalJobs", request, error);
}

/* A job of `nigh submit` has no launcher to pass a signal on, so it gets the signal itself. */
static int signal_jobs(Client *client, const Given *given, Relay relay, Jobs *jobs, Error *error) {
    CLEANUP(jobs_clear) Jobs native = {};
    int code = relay_encode(relay, error), r;
    if (code < 0)
        return code;
    if ((r = load(client, given, &native, error)) < 0)
        return r;
    jobs_keep(&native, is_native, &(bool){true});
    jobs_keep(jobs, is_native, &(bool){false});
    if ((r = send_signal(client, jobs, "main", code, error)) < 0)
        return r;
    return send_signal(client, &native, relay.audience == AUDIENCE_SCRIPT ? "main" : "all", relay.signal,
                       error);
}

static int check_others(Client *client, const Given *given, Error *error) {
    CLEANUP(jobs_clear) Jobs others = {};
    CLEANUP(freep) char *names = strv_join(&given->words, ",");
    int r = names ? jobs_load_others(client, &others, error) : 0;
    for (size_t i = 0; r >= 0 && i < others.count; i++) {
        CLEANUP(freep)
        char *id = job_field(&others.items[i], FIELD_ID),
             *whole = job_field(&others.items[i], FIELD_ARRAY_OR_ID);
        if (list_has(names, id) || list_has(names, whole))
            r = error_set(error, EPERM, "Kill job error on job id %s: Access/permission denied", id);
    }
    return r;
}

int scancel_main(Client *client, char **arguments) {
    CLEANUP(given_clear) Given given = {};
    CLEANUP(jobs_clear) Jobs jobs = {};
    char *const *values = given.values;
    Error error;
    int r = flags_parse(&(Syntax){"scancel [OPTION...] [ID...]", {flags}}, arguments, &given, &error);
    if (r != 0)
        return r > 0 ? EXIT_SUCCESS : say_failure(&error);
    /* An empty filter, as from an unset variable, matches no job. */
    bool has_filter = false;
    for (int key = 0; key < FILTER_KEY_COUNT; key++)
        has_filter |= values[key] != NULL;
    if (!has_filter && given.words.count == 0)
        return say_error("No job identification provided");
    Relay relay = {SIGKILL, values[FULL] ? AUDIENCE_ALL : values[BATCH] ? AUDIENCE_SCRIPT : AUDIENCE_STEPS};
    if ((values[SIGNAL] && signal_parse(values[SIGNAL], &relay.signal, &error) < 0) ||
        load(client, &given, &jobs, &error) < 0)
        return say_failure(&error);

    json_auto_t *request = must(json_object());
    if (relay.signal == SIGKILL)
        r = jobs_call(client, &jobs, "Cancel", request, &error);
    else if (jobs.count == 0 && !has_filter && !values[QUIET])
        return say_error("Kill job error on job id %s: Invalid job id specified", given.words.items[0]);
    else
        r = signal_jobs(client, &given, relay, &jobs, &error);
    return r < 0 || check_others(client, &given, &error) < 0 ? say_failure(&error) : EXIT_SUCCESS;
}
