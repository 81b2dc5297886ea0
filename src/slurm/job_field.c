#include "slurm/job_field.h"

#include <grp.h>
#include <inttypes.h>
#include <pwd.h>

#include "base/paths.h"
#include "format/membership.h"
#include "format/spec.h"
#include "slurm/node.h"
#include "slurm/shape.h"
#include "slurm/values.h"

#define FLEET_ID_WIDTH_MAX 27    /* a list of indices can be of any length */
#define OUT_OF_MEMORY_SIGNAL 125 /* what Slurm reports in a signal's place */

typedef struct Owner {
    int64_t uid, gid;
    char name[64], group[64];
} Owner;

/* A name service may be slow, and a listing has many jobs of one user in a row. */
static const Owner *owner_of(const SlurmJob *job) {
    static Owner owner = {.uid = -1};
    int64_t uid = number_at(job->record, "uid");
    if (owner.uid == uid)
        return &owner;
    const struct passwd *user = getpwuid((uid_t)uid);
    const struct group *group = user ? getgrgid(user->pw_gid) : NULL;
    owner = (Owner){uid, user ? user->pw_gid : uid};
    snprintf(owner.name, sizeof(owner.name), "%s", user ? user->pw_name : "nobody");
    snprintf(owner.group, sizeof(owner.group), "%s", group ? group->gr_name : "nobody");
    return &owner;
}

bool job_has_started(const SlurmJob *job) {
    return job->state != STATE_PENDING &&
           (job->state < STATE_COMPLETED || text_at(job->record, "started_at"));
}

static char *number(int64_t value) {
    return string_format("%" PRId64, value);
}

static char *date(time_t moment) {
    return moment > 0 ? string_copy(date_text(moment).text) : NULL;
}

static char *id_text(const SlurmJob *job, bool raw) {
    CLEANUP(freep)
    char *id = job->array == 0 || raw ? number((int64_t)(job->indices ? job->array : job->id))
               : job->indices
                   ? string_format("%" PRIu64 "_[%s]", job->array, job->indices)
                   : string_format("%" PRIu64 "_%" PRId64, job->array, number_at(job->record, "array_index"));
    return job->step ? string_format("%s.%s", id, job->step) : TAKE(id);
}

static char *name_text(const SlurmJob *job) {
    const Strv *words = &job->options.words;
    if (job->step && job->sort == SORT_BATCH)
        return string_copy(job->step);
    return string_copy(text_at(job->record, "name") ?: words->count > 0 ? basename(words->items[0]) : NULL);
}

static char *host_text(const SlurmJob *job) {
    return job_has_started(job) ? string_copy(text_at(job->record, "host")
                                                  ?: id_is_fleets(job->id) ? NULL
                                                                           : node_name())
                                : NULL;
}

/* A step that is stopped, for whatever reason, counts as cancelled. */
static char *state_and_who(const SlurmJob *job) {
    if (job->step &&
        (job->state == STATE_TIMEOUT || (job->state == STATE_FAILED && number_at(job->record, "signal") > 0)))
        return string_copy(state_name(STATE_CANCELLED));
    if (job->state == STATE_CANCELLED && !job->step &&
        strstr(text_at(job->record, "reason") ?: "", "by hand"))
        return string_format("CANCELLED by %" PRId64, number_at(job->record, "uid"));
    return string_copy(state_name(job->state == STATE_COMPLETING ? STATE_RUNNING : job->state));
}

static char *exit_code(const SlurmJob *job) {
    if (job->state == STATE_OUT_OF_MEMORY)
        return string_format("0:%d", OUT_OF_MEMORY_SIGNAL);
    bool was_stopped = job->state == STATE_CANCELLED || job->state == STATE_TIMEOUT;
    if (job->state < STATE_COMPLETED || (was_stopped && !job->step))
        return string_copy("0:0");
    return string_format("%" PRId64 ":%" PRId64, number_at(job->record, "exit_code"),
                         number_at(job->record, "signal"));
}

static char *dependency(const SlurmJob *job) {
    const char *text = job->options.values[JOB_DEPENDENCY], *reason = state_reason(job->record, job->state);
    bool waits = streq(reason, "Dependency") || streq(reason, "JobHeldUser");
    return text && *text && waits ? string_format("%s(unfulfilled)", text) : NULL;
}

static int64_t memory_mib(const SlurmJob *job) {
    return number_at(job->record, "memory_bytes") >> 20;
}

static char *shape_text(const SlurmJob *job, JobField field) {
    CLEANUP(shape_clear) Shape shape = {};
    int64_t cpus = number_at(job->record, "cpus");
    if (job->sort == SORT_NATIVE || shape_read(&job->options, 0, &shape, &(Error){}) < 0)
        shape = (Shape){.tasks = 1, .cpus_per_task = cpus};
    if (field == FIELD_MEMORY_ASKED)
        return string_copy(
            memory_text(memory_mib(job) / (job->options.values[JOB_MEM_PER_CPU] ? MAX(cpus, 1) : 1)).text);
    return number(field == FIELD_CPUS_PER_TASK           ? shape.cpus_per_task
                  : job->step && job->sort == SORT_BATCH ? 1
                                                         : shape.tasks);
}

static void add_resources(const SlurmJob *job, const char *prefix, char divider, Strv *items) {
    const char *name;
    json_t *count;
    json_object_foreach (json_object_get(job->record, "resources"), name, count)
        strv_push_owned(items, string_format("%s%s%c%lld", prefix, name, divider, json_integer_value(count)));
}

static char *resources(const SlurmJob *job, JobField field) {
    CLEANUP(strv_clear) Strv items = {};
    if (field == FIELD_GRES) {
        add_resources(job, "gres:", ':', &items);
        return strv_join(&items, ",");
    }
    strv_push_owned(&items, string_format("cpu=%" PRId64, number_at(job->record, "cpus")));
    add_resources(job, "gres/", '=', &items);
    if (memory_mib(job) > 0)
        strv_push_owned(&items, string_format("mem=%s", memory_text(memory_mib(job)).text));
    strv_push(&items, "node=1");
    return field == FIELD_TRES || job_has_started(job) ? strv_join(&items, ",") : NULL;
}

/* 01:02.345 under an hour. */
static char *cpu_used(const SlurmJob *job) {
    int64_t msec =
        (int64_t)(json_number_value(json_object_get(json_object_get(job->record, "usage"), "cpu_s")) * 1000);
    ShortText whole = duration_full(msec / 1000);
    return msec == 0 || msec >= USEC_PER_HOUR / USEC_PER_MSEC
               ? string_copy(whole.text)
               : string_format("%s.%03d", whole.text + strlen("00:"), (int)(msec % 1000));
}

static char *time_field(const SlurmJob *job, JobField field) {
    const json_t *record = job->record;
    int64_t elapsed = number_at(record, "run_s"), limit = number_at(record, "timeout_s"),
            cpus = number_at(record, "cpus");
    time_t submitted = moment_at(record, "submitted_at"), begin = moment_at(record, "begin_at");
    time_t started = job_has_started(job) ? moment_at(record, "started_at") : 0,
           ended = moment_at(record, "ended_at");
    switch (field) {
    case FIELD_SUBMITTED:
        return date(submitted);
    case FIELD_ELIGIBLE:
        return date(job->state == STATE_PENDING && flag_at(record, "paused") ? 0 : MAX(submitted, begin));
    case FIELD_STARTED:
        return date(started ?: ended);
    case FIELD_START_EXPECTED:
        return date(started ?: ended ?: begin > time(NULL) ? begin : 0);
    case FIELD_ENDED:
        return date(ended);
    case FIELD_END_EXPECTED:
        return date(ended ?: started && limit ? started + limit + number_at(record, "frozen_s") : 0);
    case FIELD_ELAPSED:
        return string_copy(duration_full(elapsed).text);
    case FIELD_ELAPSED_BRIEF:
        return string_copy(duration_brief(elapsed).text);
    case FIELD_ELAPSED_SECONDS:
        return number(elapsed);
    case FIELD_LIMIT:
        return limit > 0 ? string_copy(duration_full(limit).text) : NULL;
    case FIELD_LIMIT_BRIEF:
        return limit > 0 ? string_copy(duration_brief(limit).text) : NULL;
    case FIELD_LIMIT_MINUTES:
        return limit > 0 ? number((limit + 59) / 60) : NULL;
    case FIELD_TIME_LEFT:
        return limit > 0 ? string_copy(duration_brief(MAX(limit - elapsed, 0)).text) : NULL;
    case FIELD_SUSPENDED:
        return string_copy(duration_full(number_at(record, "frozen_s")).text);
    case FIELD_WAITED:
        return string_copy(duration_full(MAX((started ?: ended ?: time(NULL)) - MAX(submitted, begin), 0)).text);
    case FIELD_CPU_USED:
        return cpu_used(job);
    case FIELD_CPU_HELD:
        return string_copy(duration_full(elapsed * cpus).text);
    default:
        return number(elapsed * cpus);
    }
}

static char *size_field(const SlurmJob *job, JobField field) {
    int64_t peak = number_at(json_object_get(job->record, "usage"), "memory_peak_bytes");
    switch (field) {
    case FIELD_CPUS:
        return number(number_at(job->record, "cpus"));
    case FIELD_MEMORY:
        return string_copy(memory_text(memory_mib(job)).text);
    case FIELD_MEMORY_PEAK:
        return peak > 0 ? string_format("%" PRId64 "K", peak >> 10) : NULL;
    case FIELD_GRES:
    case FIELD_TRES:
    case FIELD_TRES_HELD:
        return resources(job, field);
    default:
        return shape_text(job, field);
    }
}

static char *state_field(const SlurmJob *job, JobField field) {
    const char *reason = state_reason(job->record, job->state);
    int64_t priority = number_at(job->record, "priority");
    switch (field) {
    case FIELD_STATE:
        return string_copy(state_name(job->state));
    case FIELD_STATE_CODE:
        return string_copy(state_code(job->state));
    case FIELD_STATE_AND_WHO:
        return state_and_who(job);
    case FIELD_REASON:
        return string_copy(reason);
    case FIELD_HOST_OR_REASON:
        return job->state != STATE_PENDING && streq(reason, "None") ? host_text(job)
                                                                    : string_format("(%s)", reason);
    case FIELD_EXIT_CODE:
        return exit_code(job);
    case FIELD_WAIT_STATUS:
        return number(number_at(job->record, "exit_code") << 8 | number_at(job->record, "signal"));
    case FIELD_PRIORITY: /* 0 means that it is held */
        return number(streq(reason, "JobHeldUser") ? 0 : priority + SPEC_PRIORITY_MAX + 1);
    case FIELD_NICE:
        return number(-priority);
    case FIELD_RESTARTS:
        return number(MAX(number_at(job->record, "attempt") - (job->state != STATE_PENDING), 0));
    case FIELD_IS_BATCH:
        return number(job->sort != SORT_TASKS);
    default:
        return number(job->sort != SORT_TASKS && !job->options.values[JOB_NO_REQUEUE]);
    }
}

static char *owner_field(const Owner *owner, JobField field) {
    bool of_user = field < FIELD_GROUP;
    const char *name = of_user ? owner->name : owner->group;
    int64_t id = of_user ? owner->uid : owner->gid;
    return field == FIELD_USER || field == FIELD_GROUP ? string_copy(name)
           : field == FIELD_UID || field == FIELD_GID  ? number(id)
                                                       : string_format("%s(%" PRId64 ")", name, id);
}

char *job_field(const void *object, int field) {
    const SlurmJob *job = object;
    const json_t *record = job->record;
    char *const *given = job->options.values;
    switch (field) {
    case FIELD_NOTHING:
        return NULL;
    case FIELD_ONE:
        return number(1);
    case FIELD_ID:
    case FIELD_RAW_ID:
        return id_text(job, field == FIELD_RAW_ID);
    case FIELD_ARRAY_ID:
        return number_at(record, "array") > 0 ? number(number_at(record, "array")) : NULL;
    case FIELD_ARRAY_OR_ID:
        return number(number_at(record, "array") ?: (int64_t)job->id);
    case FIELD_ARRAY_INDEX:
        return job->array == 0 ? NULL : string_copy(job->indices) ?: number(number_at(record, "array_index"));
    case FIELD_NAME:
        return name_text(job);
    case FIELD_USER ... FIELD_GROUP_AND_GID:
        return owner_field(owner_of(job), (JobField)field);
    case FIELD_ACCOUNT:
        return string_copy(text_at(record, "account"));
    case FIELD_PARTITION:
        return string_copy(job->partition);
    case FIELD_CLUSTER:
        return string_copy(CLUSTER_NAME);
    case FIELD_QOS:
        return string_copy(given[JOB_QOS] ?: "normal");
    case FIELD_COMMENT:
        return string_copy(given[JOB_COMMENT]);
    case FIELD_COMMAND:
        return strv_join(&job->options.words, " ");
    case FIELD_DEPENDENCY:
        return dependency(job);
    case FIELD_DIRECTORY:
        return string_copy(text_at(record, "chdir"));
    case FIELD_INPUT:
        return path_resolve(text_at(record, "chdir") ?: "/", given[JOB_INPUT] ?: "/dev/null");
    case FIELD_OUTPUT:
        return string_copy(text_at(record, "output"));
    case FIELD_ERROR:
        return string_copy(text_at(record, "error") ?: text_at(record, "output"));
    case FIELD_HOST:
        return host_text(job);
    case FIELD_HOST_ASKED:
        return string_copy(text_at(record, "only_on"));
    case FIELD_STATE ... FIELD_MAY_REQUEUE:
        return state_field(job, (JobField)field);
    case FIELD_CPUS ... FIELD_TRES_HELD:
        return size_field(job, (JobField)field);
    default:
        return time_field(job, (JobField)field);
    }
}

int job_widen_id(const SlurmJob *job, int field, int width) {
    if (width == 0 || field < FIELD_ID || field > FIELD_ARRAY_OR_ID || !id_is_fleets(job->id))
        return width;
    CLEANUP(freep) char *id = job_field(job, field);
    return MAX(width, (int)strnlen(id ?: "", FLEET_ID_WIDTH_MAX));
}
