#include "agent/jobs/change.h"

#include <inttypes.h>

#include "agent/exec/job_lookup.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/timing.h"
#include "format/array.h"
#include "format/units.h"
#include "store/workflows.h"

/* Two batch lines, as spec_to_json() writes them. */
typedef struct Change {
    json_t *from, *to;
} Change;

static bool same_value(const Change *change, const char *key) {
    const json_t *from = json_object_get(change->from, key), *to = json_object_get(change->to, key);
    return from == to || json_equal(from, to);
}

static bool changes(const Change *change, const char *option) {
    char encoded[64];
    stpcpy(mempcpy(encoded, option, strnlen(option, sizeof(encoded) - sizeof(BASE64_SUFFIX))), BASE64_SUFFIX);
    return !same_value(change, option) || !same_value(change, encoded);
}

static const char *first_changed(const Change *change, const char *const *options) {
    while (*options && !changes(change, *options))
        options++;
    return *options;
}

static int check_option(const JobToChange *job, const SpecOption *option, Error *error) {
    /* A service reads these at each start, and the core knows nothing of them. */
    bool is_for_next_start =
        job->is_service && (option->type == SPEC_TYPE_ENV || streq(option->name, "chdir"));
    if (job->is_service && (option->fixed || streq(option->name, "for") || streq(option->name, "name") ||
                            (job->is_started && !option->while_started && !is_for_next_start)))
        return error_set(error, EINVAL, "a service's %s cannot change; remove it, and add it again",
                         option->name);
    if (streq(option->name, "array"))
        return error_set(error, EINVAL, "give the cap as \"array\", in lower case");
    if (option->fixed)
        return error_set(error, EINVAL, "%s cannot change; cancel the job, and submit another", option->name);
    if (job->is_started && !option->while_started && !is_for_next_start)
        return error_set(error, EINVAL, "it has started, so its --%s cannot change", option->name);
    if (option->planned && job->stored && store_workflow_of_job(job->call->agent->store, job->stored->id) > 0)
        return error_set(error, EINVAL, "its workflow's plan counts on its --%s", option->name);
    if (option->uses_groups && job->stored && !call_has_groups_of(job->call, job->stored))
        return error_set(error, EPERM, "it has a group that you now lack, so you cannot change its --%s",
                         option->name);
    return 0;
}

static int check_change(const JobToChange *job, const Change *change, ChangedJob *changed, Error *error) {
    int r = changes(change, "argv") ? check_option(job, &(SpecOption){"argv", .fixed = true}, error) : 0;
    for (size_t i = 0; r >= 0 && spec_option(i); i++) {
        if (!changes(change, spec_option(i)->name))
            continue;
        r = check_option(job, spec_option(i), error);
        changed->is_for_queued |= !spec_option(i)->while_started && !job->is_service;
    }
    return r;
}

static int drop_option(json_t *line, const char *option, Error *error) {
    if (!spec_has_option(option))
        return error_set(error, EINVAL, "unset: a job has no option \"%s\"", format_excerpt(option).text);
    CLEANUP(freep) char *encoded = string_format("%s" BASE64_SUFFIX, option);
    json_object_del(line, option);
    json_object_del(line, encoded);
    return 0;
}

static int edit_spec(const json_t *line, const json_t *request, Spec *spec, Error *error) {
    CLEANUP(strv_clear) Strv unset = {};
    json_auto_t *rest = must(json_copy((json_t *)line));
    const json_t *set = json_object_get(request, "set");
    if (set && !json_is_object(set))
        return error_set(error, EINVAL, "\"set\" must be an object");
    if (timing_is_set_by(request))
        json_object_del(rest, "begin");
    int r = json_get_strv(request, "unset", &unset, error);
    for (size_t i = 0; r >= 0 && i < unset.count; i++)
        r = drop_option(rest, unset.items[i], error);
    if (r < 0 || (r = spec_read(spec, rest, error)) < 0)
        return r;
    /* That subject came with the conditions, and goes with them. */
    if (json_object_get(line, "when") && spec->when.count == 0 &&
        streq(spec->subject ?: "", SPEC_OWN_SUBJECT))
        free(TAKE(spec->subject));
    return set ? spec_read(spec, set, error) : 0;
}

/* What does not change is not given today's defaults, nor refused because its time has passed. */
static int admit_change(const JobToChange *job, const Change *change, Spec *spec, Error *error) {
    const Agent *agent = job->call->agent;
    const Spec asked = *spec;
    bool keeps_window = !changes(change, "when") && !changes(change, "for");
    if (keeps_window)
        spec->when = (Strv){};
    int r = job->stored ? (spec->service ? admit_service : admit_spec)(agent, job->uid, spec, error)
                        : admit_for_fleet(agent, job->uid, spec, job->memory_bytes, error);
    if (keeps_window)
        spec->when = asked.when;
    if (!changes(change, "memory"))
        spec->memory_bytes = asked.memory_bytes;
    if (!changes(change, "timeout"))
        spec->timeout_usec = asked.timeout_usec;
    return r;
}

int change_prepare(const JobToChange *job, const json_t *request, ChangedJob *changed, Error *error) {
    Spec *spec = &changed->spec;
    int r = edit_spec(job->line, request, spec, error);
    if (r < 0)
        return r;
    if (job->stored && job->stored->attached && (spec->retries > 0 || spec->preempt == PREEMPT_REQUEUE))
        return error_set(error, EINVAL, "a job of `nigh run` runs once: it takes no retries or requeue");
    json_auto_t *asked = spec_to_json(spec);
    Change change = {job->line, asked};
    if ((r = check_change(job, &change, changed, error)) < 0 ||
        (r = admit_change(job, &change, spec, error)) < 0 ||
        (r = timing_admit(spec, changes(&change, "begin"), error)) < 0)
        return r;

    json_auto_t *admitted = change.to = spec_to_json(spec);
    /* A calendar's file may be relative to the directory. */
    changed->renewal.window =
        first_changed(&change, STRINGS("for", "when")) || (spec->when.count > 0 && changes(&change, "chdir"));
    changed->renewal.start = timing_is_set_by(request);
    changed->renewal.place = first_changed(&change, STRINGS("pool", "cpus", "memory"));
    changed->needs_other_host = first_changed(&change, STRINGS("host", "pool", "cpus", "memory", "resource",
                                                               "when", "chdir", "output", "error", "result"));
    return 0;
}

bool change_names_files(const json_t *request) {
    return first_changed(&(Change){NULL, json_object_get(request, "set")},
                         STRINGS("output", "error", "chdir"));
}

int change_take_cap(const json_t *request, int64_t *ret, Error *error) {
    json_t *set = json_object_get(request, "set"), *unset = json_object_get(request, "unset");
    CLEANUP(freep) char *text = NULL;
    int r = json_is_object(set) ? json_get_bytes(set, "array", &text, error) : 0;
    json_object_del(set, "array");
    for (size_t i = json_array_size(unset); r >= 0 && i-- > 0;)
        if (streq(json_string_value(json_array_get(unset, i)) ?: "", "array"))
            r = json_array_remove(unset, i) + 1;
    CLEANUP(index_set_clear) IndexSet indices = {};
    if (r <= 0 || (text && array_parse(text, &indices, ret, error) < 0))
        return r ? -EINVAL : 0;
    if (indices.count > 0)
        return error_set(error, EINVAL, "an array's indices cannot change; give only a cap, such as %%4");
    return 1;
}

bool change_is_empty(const json_t *request) {
    return json_object_size(json_object_get(request, "set")) == 0 &&
           json_array_size(json_object_get(request, "unset")) == 0;
}

int change_check_capped(const Call *call, JobId id, const StoredArray *array, Error *error) {
    if (!array)
        return error_set(error, EINVAL, "%" PRIu64 " is not an array%s, so it has no cap", id,
                         client_is_root(call->client) ? "" : " of yours");
    return array->jobs[JOB_QUEUED] > 0 ? 0
                                       : error_set(error, EINVAL, "array %" PRIu64 " has already ended", id);
}
