/* Set: new options for unfinished jobs, all of a call's or none. */
#include <inttypes.h>

#include "agent/arrays/arrays.h"
#include "agent/context/moves.h"
#include "agent/context/watch.h"
#include "agent/exec/job_lookup.h"
#include "agent/helpers/launch.h"
#include "agent/helpers/output_files.h"
#include "agent/jobs/admit.h"
#include "agent/jobs/change.h"
#include "agent/jobs/record.h"
#include "agent/jobs/submit.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/sliced_call.h"
#include "agent/services/services.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "api/names.h"
#include "format/kind.h"

typedef struct Revision {
    JobId id;
    ChangedJob to;
    char *line;
    Link link;
} Revision;

static void revision_free(List *revisions, Revision *revision) {
    list_remove(revisions, &revision->link);
    spec_clear(&revision->to.spec);
    free(revision->line);
    free(revision);
}

static int prepare(const Call *call, const json_t *request, const StoredJob *stored, Revision *revision,
                   Error *error) {
    const Job *job = core_find_job(call->agent->core, stored->id);
    if (!job || job_is_ended(job))
        return error_set(error, EINVAL, "it has already ended (%s); `nigh rerun` queues it again",
                         job_state_names[stored->progress.state]);
    if (job->progress.stop != STOP_NONE)
        return error_set(error, EINVAL, "it is being stopped");
    json_auto_t *line = NULL;
    int r = json_parse_object(stored->spec, strlen(stored->spec), &line, error);
    JobToChange before = {call, stored->uid, line, job_is_started(job), job->terms.service, stored};
    if (r < 0 || (r = change_prepare(&before, request, &revision->to, error)) < 0)
        return r;
    return admitted_line(&revision->to.spec, &revision->line, error);
}

static void apply(Agent *agent, Job *job, const Revision *revision) {
    if (revision->to.renewal.window)
        moves_note_new_window(agent, job);
    store_redo_begin(agent->store);
    store_revise_job(agent->store, revision->id, revision->line, revision->to.renewal.window,
                     revision->to.renewal.place);
    store_redo_end(agent->store);
    backlog_note_revision(job, revision->to.renewal.window);
    spec_cache_add(agent, revision->id, revision->line, &revision->to.spec);
    if (revision->to.renewal.window && job->window && job->window->watch)
        watch_free(agent, job->window->watch);
    CLEANUP(freep) char *kind = kind_of(&revision->to.spec);
    JobRequest request =
        job_request(agent->core, job->id, job->user->uid, &revision->to.spec, kind, job->terms.submitted_at);
    core_revise(agent->core, job, &request, revision->to.renewal, agent_now());
    service_follow(agent, job, &revision->to.spec);
    if (revision->to.renewal.window)
        watch_open(agent, job, &revision->to.spec);
    else if (job->window && job->window->watch)
        watch_judge(agent, job->window->watch);
}

static int claim_files(Agent *agent, const json_t *request, json_t *claims, const StoredJob *job,
                       const Spec *spec, Error *error) {
    if (!change_names_files(request))
        return 0;
    CLEANUP(freep) char *directory = job_directory(agent, job, spec);
    return output_files_claim(claims, job->id, spec, directory, error);
}

static int take_cap(const Call *call, const json_t *request, int64_t *ret, Error *error) {
    int r = change_take_cap(request, ret, error);
    for (size_t i = 0; r > 0 && i < call->ids.count; i++) {
        StoredArray array = {};
        bool is_array = call_find_array(call, call->ids.items[i], &array) >= 0;
        if (change_check_capped(call, call->ids.items[i], is_array ? &array : NULL, error) < 0)
            return -EINVAL;
    }
    return r;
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
    *revision = (Revision){id, {SPEC_INIT}};
    list_append(&self->revisions, &revision->link);
    if ((r = prepare(call, self->request, &job, revision, error)) < 0 ||
        (r = claim_files(call->agent, self->request, self->files, &job, &revision->to.spec, error)) < 0)
        return error_prefix(error, r, "job %" PRIu64, id);
    if (revision->to.is_for_queued)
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
    if (!is_over && job_is_started(job) && revision->to.is_for_queued)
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
    bool only_cap = sets_cap && change_is_empty(request);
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
