/* Set: new options for unfinished jobs, all of a call's or none. */
#include <inttypes.h>

#include "agent/arrays/arrays.h"
#include "agent/context/moves.h"
#include "agent/context/watch.h"
#include "agent/exec/job_lookup.h"
#include "agent/helpers/launch.h"
#include "agent/helpers/output_files.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/record.h"
#include "agent/jobs/submit.h"
#include "agent/jobs/timing.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/sliced_call.h"
#include "agent/services/services.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "api/names.h"
#include "format/kind.h"
#include "format/units.h"
#include "store/workflows.h"

typedef struct Revision {
    JobId id;
    Spec spec;
    char *line;
    Renewal renewal;
    bool is_for_queued; /* a job that has started could not take it */
    Link link;
} Revision;

static void revision_free(List *revisions, Revision *revision) {
    list_remove(revisions, &revision->link);
    spec_clear(&revision->spec);
    free(revision->line);
    free(revision);
}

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

static int check_option(const Call *call, const StoredJob *stored, const Job *job, const SpecOption *option,
                        Error *error) {
    /* A service reads these at each start, and the core knows nothing of them. */
    bool is_for_next_start =
        job->terms.service && (option->type == SPEC_TYPE_ENV || streq(option->name, "chdir"));
    if (job->terms.service && (option->fixed || streq(option->name, "for") || streq(option->name, "name") ||
                               (job_is_started(job) && !option->while_started && !is_for_next_start)))
        return error_set(error, EINVAL, "a service's %s cannot change; remove it, and add it again",
                         option->name);
    if (streq(option->name, "array"))
        return error_set(error, EINVAL, "give the cap as \"array\", in lower case");
    if (option->fixed)
        return error_set(error, EINVAL, "%s cannot change; cancel the job, and submit another", option->name);
    if (job_is_started(job) && !option->while_started && !is_for_next_start)
        return error_set(error, EINVAL, "it has started, so its --%s cannot change", option->name);
    if (option->planned && store_workflow_of_job(call->agent->store, job->id) > 0)
        return error_set(error, EINVAL, "its workflow's plan counts on its --%s", option->name);
    if (option->uses_groups && !call_has_groups_of(call, stored))
        return error_set(error, EPERM, "it has a group that you now lack, so you cannot change its --%s",
                         option->name);
    return 0;
}

static int check_change(const Call *call, const StoredJob *stored, const Job *job, const Change *change,
                        Revision *revision, Error *error) {
    int r = changes(change, "argv")
                ? check_option(call, stored, job, &(SpecOption){"argv", .fixed = true}, error)
                : 0;
    for (size_t i = 0; r >= 0 && spec_option(i); i++) {
        if (!changes(change, spec_option(i)->name))
            continue;
        r = check_option(call, stored, job, spec_option(i), error);
        revision->is_for_queued |= !spec_option(i)->while_started && !job->terms.service;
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
static int admit_change(const Agent *agent, uid_t uid, const Change *change, Spec *spec, Error *error) {
    const Spec asked = *spec;
    bool keeps_window = !changes(change, "when") && !changes(change, "for");
    if (keeps_window)
        spec->when = (Strv){};
    int r = (spec->service ? admit_service : admit_spec)(agent, uid, spec, error);
    if (keeps_window)
        spec->when = asked.when;
    if (!changes(change, "memory"))
        spec->memory_bytes = asked.memory_bytes;
    if (!changes(change, "timeout"))
        spec->timeout_usec = asked.timeout_usec;
    return r;
}

static int prepare(const Call *call, const json_t *request, const StoredJob *stored, Revision *revision,
                   Error *error) {
    const Job *job = core_find_job(call->agent->core, stored->id);
    if (!job || job_is_ended(job))
        return error_set(error, EINVAL, "it has already ended (%s); `nigh rerun` queues it again",
                         job_state_names[stored->progress.state]);
    if (job->progress.stop != STOP_NONE)
        return error_set(error, EINVAL, "it is being stopped");
    Spec *spec = &revision->spec;
    json_auto_t *from = NULL;
    int r;
    if ((r = json_parse_object(stored->spec, strlen(stored->spec), &from, error)) < 0 ||
        (r = edit_spec(from, request, spec, error)) < 0)
        return r;
    if (stored->attached && (spec->retries > 0 || spec->preempt == PREEMPT_REQUEUE))
        return error_set(error, EINVAL, "a job of `nigh run` runs once: it takes no retries or requeue");
    json_auto_t *asked = spec_to_json(spec);
    Change change = {from, asked};
    if ((r = check_change(call, stored, job, &change, revision, error)) < 0 ||
        (r = admit_change(call->agent, stored->uid, &change, spec, error)) < 0 ||
        (r = timing_admit(spec, changes(&change, "begin"), error)) < 0)
        return r;

    json_auto_t *admitted = change.to = spec_to_json(spec);
    /* A calendar's file may be relative to the directory. */
    revision->renewal.window =
        first_changed(&change, STRINGS("for", "when")) || (spec->when.count > 0 && changes(&change, "chdir"));
    revision->renewal.start = timing_is_set_by(request);
    revision->renewal.place = first_changed(&change, STRINGS("pool", "cpus", "memory"));
    return admitted_line(spec, &revision->line, error);
}

static void apply(Agent *agent, Job *job, const Revision *revision) {
    if (revision->renewal.window)
        moves_note_new_window(agent, job);
    store_redo_begin(agent->store);
    store_revise_job(agent->store, revision->id, revision->line, revision->renewal.window,
                     revision->renewal.place);
    store_redo_end(agent->store);
    backlog_note_revision(job, revision->renewal.window);
    spec_cache_add(agent, revision->id, revision->line, &revision->spec);
    if (revision->renewal.window && job->window && job->window->watch)
        watch_free(agent, job->window->watch);
    CLEANUP(freep) char *kind = kind_of(&revision->spec);
    JobRequest request =
        job_request(agent->core, job->id, job->user->uid, &revision->spec, kind, job->terms.submitted_at);
    core_revise(agent->core, job, &request, revision->renewal, agent_now());
    service_follow(agent, job, &revision->spec);
    if (revision->renewal.window)
        watch_open(agent, job, &revision->spec);
    else if (job->window && job->window->watch)
        watch_judge(agent, job->window->watch);
}

/* Only where the call names a file: jobs that shared one already were given it one by one. */
static int claim_files(Agent *agent, const json_t *request, json_t *claims, const StoredJob *job,
                       const Spec *spec, Error *error) {
    const Change named = {NULL, json_object_get(request, "set")};
    if (!first_changed(&named, STRINGS("output", "error", "chdir")))
        return 0;
    CLEANUP(freep) char *directory = job_directory(agent, job, spec);
    return output_files_claim(claims, job->id, spec, directory, error);
}

/* Takes "array" out of the request, since that is no option of a task. Returns 1 if it was there. */
static int take_cap(const Call *call, const json_t *request, int64_t *ret, Error *error) {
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
    for (size_t i = 0; i < call->ids.count; i++) {
        StoredArray array = {};
        if (call_find_array(call, call->ids.items[i], &array) < 0)
            return error_set(error, EINVAL, "%" PRIu64 " is not an array%s, so it has no cap",
                             call->ids.items[i], client_is_root(call->client) ? "" : " of yours");
        if (array.jobs[JOB_QUEUED] == 0)
            return error_set(error, EINVAL, "array %" PRIu64 " has already ended", array.id);
    }
    return 1;
}

/* Every job is checked before the first is changed. */
typedef struct Setting {
    SlicedCall work;
    json_t *request, *files;
    JobIds named; /* before arrays gave way to their tasks */
    size_t checked, bytes;
    List revisions;
    JobIds for_queued; /* those whose revisions are */
    JobIds capped;     /* arrays */
    int64_t cap;
    JobIds missed; /* they started before their turn */
} Setting;

static int check_next(Setting *self, Error *error) {
    const Call *call = self->work.call;
    JobId id = call->ids.items[self->checked++];
    const Job *live = core_find_job(call->agent->core, id);
    /* As if it had ended before the call. */
    if (call->ids.count > BACKLOG_SPARED_JOBS && (!live || job_is_ended(live)) &&
        !job_ids_find(&self->named, id))
        return STEP_MORE;
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = call_find_job(call, id, &job, error);
    if (r < 0)
        return r;
    Revision *revision = NEW(Revision);
    *revision = (Revision){id, SPEC_INIT};
    list_append(&self->revisions, &revision->link);
    if ((r = prepare(call, self->request, &job, revision, error)) < 0 ||
        (r = claim_files(call->agent, self->request, self->files, &job, &revision->spec, error)) < 0)
        return error_prefix(error, r, "job %" PRIu64, id);
    if (revision->is_for_queued)
        job_ids_push(&self->for_queued, id);
    self->bytes += strlen(job.spec) + strlen(revision->line);
    return self->bytes > BATCH_BYTES_MAX
               ? error_set(error, E2BIG, "these jobs are too large to change at once; name fewer")
               : STEP_MORE;
}

static int begin_changes(Setting *self, Error *error) {
    Agent *agent = self->work.agent;
    list_foreach (Job, job, &agent->core->started, started) {
        if (job_ids_find(&self->for_queued, job->id))
            return error_set(error, EINVAL,
                             "job %" PRIu64 " has just started, and so cannot take this change", job->id);
    }
    self->work.must_finish = true;
    return STEP_MORE;
}

/* The lowest ids come first, as they do in the queue, so it is rare that a job starts before its turn. */
static void apply_next(Setting *self, Revision *revision) {
    Job *job = core_find_job(self->work.agent->core, revision->id);
    /* The change to an earlier job may have cancelled it, and with it this one. */
    bool is_over = !job || job_is_ended(job);
    if (!is_over && job_is_started(job) && revision->is_for_queued)
        job_ids_push(&self->missed, revision->id);
    else if (!is_over)
        apply(self->work.agent, job, revision);
    revision_free(&self->revisions, revision);
}

static int setting_step(SlicedCall *work, Error *error) {
    Setting *self = CONTAINER_OF(work, Setting, work);
    if (!work->must_finish)
        return self->checked < work->call->ids.count ? check_next(self, error) : begin_changes(self, error);
    Revision *revision = list_first(&self->revisions, Revision, link);
    if (revision) {
        apply_next(self, revision);
        return STEP_MORE;
    }
    for (size_t i = 0; i < self->capped.count; i++)
        array_set_cap(work->agent, self->capped.items[i], self->cap);
    return STEP_DONE;
}

static int setting_finish(SlicedCall *work, Call *call, Error *error) {
    const JobIds *missed = &CONTAINER_OF(work, Setting, work)->missed;
    if (missed->count > 0)
        return error_set(error, EINVAL,
                         "%zu of the jobs, first job %" PRIu64
                         ", started before the change reached them; the others have it",
                         missed->count, missed->items[0]);
    return call_reply_when_applied(call, call_answer_outcomes);
}

static void setting_free(SlicedCall *work) {
    Setting *self = CONTAINER_OF(work, Setting, work);
    list_foreach (Revision, revision, &self->revisions, link) {
        revision_free(&self->revisions, revision);
    }
    json_decref(self->request);
    json_decref(self->files);
    job_ids_clear(&self->named);
    job_ids_clear(&self->for_queued);
    job_ids_clear(&self->capped);
    job_ids_clear(&self->missed);
    free(self);
}

static JobIds copy_ids(const JobIds *ids) {
    JobIds copy = {};
    for (size_t i = 0; i < ids->count; i++)
        job_ids_push(&copy, ids->items[i]);
    return copy;
}

static int method_set(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    /* The store may then lack an earlier change, which this one would undo. */
    if (transaction_failure(agent))
        return error_set(error, EIO, "%s; nothing was changed", transaction_failure(agent)->message);
    int64_t cap = 0;
    int r = call_read_named_ids(call, request, API_PAGE_MAX, error);
    int sets_cap = r < 0 ? r : take_cap(call, request, &cap, error);
    CLEANUP(job_ids_clear) JobIds named = copy_ids(&call->ids);
    if ((r = sets_cap) < 0 || (r = call_expand_arrays(call, STATES_UNFINISHED, error)) < 0)
        return r;
    bool only_cap = sets_cap && json_object_size(json_object_get(request, "set")) == 0 &&
                    json_array_size(json_object_get(request, "unset")) == 0;
    Setting *self = NEW(Setting);
    *self = (Setting){{setting_step, setting_finish, setting_free, "nothing was changed"},
                      .request = json_incref((json_t *)request),
                      .files = must(json_object()),
                      .checked = only_cap ? call->ids.count : 0,
                      .named = copy_ids(&named),
                      .capped = sets_cap ? copy_ids(&call->arrays) : (JobIds){},
                      .cap = cap};
    return call_in_slices(call, &self->work, error);
}

static const Method methods[] = {
    {"Set", method_set, STRINGS("ids", "set", "unset"), .writes = true},
    {},
};

const Module revise_module = {.methods = methods};
