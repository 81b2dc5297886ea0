/* scontrol update, for jobs. */
#include <inttypes.h>

#include "format/spec.h"
#include "slurm/command.h"
#include "slurm/filter.h"
#include "slurm/reply.h"
#include "slurm/scontrol.h"
#include "slurm/values.h"

typedef struct Update {
    const char *names;
    json_t *set, *unset;
    int64_t more_seconds; /* than each job's limit */
} Update;

static int set_limit(Update *update, const char *value, int sign, Error *error) {
    int64_t seconds;
    if (sign == 0 && (*value == '+' || (*value == '-' && !streq(value, "-1"))))
        sign = *value++ == '+' ? 1 : -1;
    if (time_limit_parse(value, &seconds, error) < 0)
        return -EINVAL;
    if (sign != 0)
        update->more_seconds = sign * seconds;
    else if (seconds > 0)
        json_object_set_new(update->set, "timeout", json_integer(seconds));
    else
        json_array_append_new(update->unset, json_string("timeout"));
    return 0;
}

static int set_begin(Update *update, const char *value, Error *error) {
    time_t now = time(NULL), begin;
    if (date_parse(value, now, TENSE_FUTURE, &begin, error) < 0)
        return -EINVAL;
    if (begin > now)
        json_object_set_new(update->set, "begin", json_sprintf("@%lld", (long long)begin));
    else
        json_array_append_new(update->unset, json_string("begin"));
    return 0;
}

/* A key may end in + or -, as in TimeLimit+=10. */
static int read_setting(Update *update, char *key, const char *value, Error *error) {
    char *last = key + strlen(key) - (*key != '\0');
    int sign = *last == '+' ? 1 : *last == '-' ? -1 : 0;
    if (sign != 0 && strncasecmp(key, "TimeLimit", (size_t)(last - key)) == 0)
        return set_limit(update, value, sign, error);
    int64_t number = 0;
    int r = 0;
    if (abbreviates(key, "JobId", 3)) {
        update->names = value;
    } else if (abbreviates(key, "TimeLimit", 4)) {
        r = set_limit(update, value, 0, error);
    } else if (abbreviates(key, "StartTime", 5) || abbreviates(key, "EligibleTime", 4)) {
        r = set_begin(update, value, error);
    } else if (abbreviates(key, "JobName", 4) || abbreviates(key, "Name", 2)) {
        json_put_bytes(update->set, "name", value);
    } else if (abbreviates(key, "Account", 3)) {
        json_put_bytes(update->set, "account", value);
    } else if (abbreviates(key, "Partition", 4)) {
        json_put_bytes(update->set, "pool", value);
    } else if (abbreviates(key, "Nice", 2)) {
        r = parse_integer(value, INT32_MIN, INT32_MAX, &number, error);
        json_object_set_new(update->set, "priority",
                            json_integer(CLAMP(-number, -SPEC_PRIORITY_MAX, SPEC_PRIORITY_MAX)));
    } else if (abbreviates(key, "MinMemoryNode", 10)) {
        r = memory_parse(value, &number, error);
        json_object_set_new(update->set, "memory", json_integer(number << 20));
    } else if (abbreviates(key, "ArrayTaskThrottle", 10)) {
        r = parse_integer(value, 0, INT32_MAX, &number, error);
        json_object_set_new(update->set, "array", json_sprintf("%%%" PRId64, number));
    } else {
        r = error_set(error, ENOTSUP,
                      "updating this is not supported; a job's JobName, TimeLimit, StartTime, Account, "
                      "Partition, Nice, MinMemoryNode and ArrayTaskThrottle can change");
    }
    return r;
}

static int move_limits(Client *client, const Update *update, const Jobs *jobs, json_t *request,
                       Error *error) {
    int r = 0;
    for (SlurmJob *job = jobs->items; r >= 0 && job < jobs->items + jobs->count; job++) {
        int64_t limit = number_at(job->record, "timeout_s");
        if (limit == 0 || limit + update->more_seconds <= 0)
            return error_set(error, EINVAL, "job %" PRIu64 " has no time limit that could change by so much",
                             job->id);
        json_object_set_new(update->set, "timeout", json_integer(limit + update->more_seconds));
        r = jobs_call(client, &(Jobs){job, 1}, "Set", request, error);
    }
    return r;
}

static int apply(Client *client, const Update *update, Error *error) {
    CLEANUP(jobs_clear) Jobs jobs = {.skims = update->more_seconds == 0};
    int r = jobs_load_named(client, update->names, &jobs, error);
    if (r < 0 || jobs.count == 0)
        return r < 0 ? r : error_set(error, ENOENT, "Invalid job id specified");
    JobId array = jobs.items->array;
    jobs_filter(&jobs, &(Filter){STATES_UNFINISHED}, error);
    if (jobs.count == 0)
        return error_set(error, EINVAL, "Job has already finished");
    json_auto_t *request = must(json_pack("{sO sO}", "set", update->set, "unset", update->unset));
    /* The cap is the array's own. */
    if (json_object_get(update->set, "array") && array > 0)
        return jobs_call(client, &(Jobs){&(SlurmJob){.id = array}, 1}, "Set", request, error);
    return update->more_seconds != 0 ? move_limits(client, update, &jobs, request, error)
                                     : jobs_call(client, &jobs, "Set", request, error);
}

int scontrol_update(Client *client, char **words) {
    json_auto_t *set = must(json_object()), *unset = must(json_array());
    Update update = {.set = set, .unset = unset};
    Error error;
    for (; *words; words++) {
        char *value = *words, *key = strsep(&value, "=");
        if (!value && !(value = *++words))
            return say_error("%s needs a value", key);
        if (read_setting(&update, key, value, &error) < 0)
            return say_error("%s: %s", key, error.message);
    }
    if (!update.names)
        return say_error("update needs JobId=ID; only jobs can be updated");
    return apply(client, &update, &error) < 0 ? say_error("%s for job %s", error.message, update.names)
                                              : EXIT_SUCCESS;
}
