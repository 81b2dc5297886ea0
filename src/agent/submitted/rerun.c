/* Rerun of a fleet's jobs. A copy has its original's user and origin, and goes to the fleet too. */
#include "agent/jobs/rerun.h"

#include <inttypes.h>

#include "agent/accept/acceptance.h"
#include "agent/fleet/users.h"
#include "agent/submitted/originals.h"
#include "agent/submitted/routes.h"
#include "agent/submitted/upload.h"

/* What is kept of an original beside its spec. */
#define ROW_BYTES 384

/* A job, or tasks of one array. Those become a new array, with the same indices and cap. */
typedef struct Part {
    JobId array; /* 0 for a job */
    uid_t uid;
    IndexSet indices;
    int64_t unsuccessful;
} Part;

typedef struct Rerun {
    Upload upload;
    Originals originals;
    Copies copies;
    bool alone, is_planned;

    Strv rows; /* as text, which is far smaller */
    size_t bytes;
    Part *parts;
    size_t part_count;

    size_t next_row, next_part, next_task;
    JobId new_array;
} Rerun;

static void rerun_free(void *state) {
    Rerun *self = state;
    upload_clear(&self->upload);
    originals_clear(&self->originals);
    copies_clear(&self->copies);
    strv_clear(&self->rows);
    for (size_t i = 0; i < self->part_count; i++)
        index_set_clear(&self->parts[i].indices);
    free(self->parts);
    free(self);
}

DEFINE_CLEANUP(Rerun *, rerun_free)

static Applicant applicant_of(const Original *job, uid_t uid) {
    return (Applicant){uid, job->user, job->origin};
}

static int plan_job(Rerun *self, Original *job, Error *error) {
    Call *call = self->upload.exchange.call;
    JobId array = (JobId)job->spec.array_id;
    if (self->part_count == 0 || array == 0 || self->parts[self->part_count - 1].array != array) {
        GROW(self->parts, self->part_count);
        self->parts[self->part_count++] = (Part){array, job->uid};
    }
    Part *part = &self->parts[self->part_count - 1];
    const IndexSet *indices = &part->indices;
    if (indices->count > 0 &&
        (part->uid != job->uid || index_set_at(indices, indices->count - 1) >= job->spec.array_index))
        return error_set(error, EBADMSG, "the fleet's database has mixed up the tasks of array %" PRIu64,
                         array);
    if (array > 0)
        index_set_push(&part->indices, job->spec.array_index);
    part->unsuccessful += (STATES_UNSUCCESSFUL >> job->state) & 1;
    strv_push_owned(&self->rows, json_print(job->row));
    self->bytes += json_string_length(json_object_get(job->row, "spec"));
    if (self->bytes > BATCH_BYTES_MAX)
        return error_set(error, E2BIG, "one call takes %zu MiB of jobs", BATCH_BYTES_MAX >> 20);
    if (call_charge(call, self->bytes + self->rows.count * ROW_BYTES, error) < 0)
        return -EDQUOT;
    Applicant applicant = applicant_of(job, job->uid);
    upload_expect_of(&self->upload, &applicant, 1);
    earlier_clear(&job->spec.after_each);
    int r = fleet_check_uid(call->agent, job->uid, error);
    return r < 0 || self->alone ? r : prerequisites_gather(&self->upload.prerequisites, &job->spec, error);
}

static int check_arrays(const Originals *originals, Error *error) {
    for (size_t i = 0; i < originals->named.count; i++) {
        StoredArray array = {};
        if (originals_find_array(originals, originals->named.items[i], &array) &&
            rerun_check_array(&array, error) < 0)
            return -EINVAL;
    }
    return 0;
}

/* 1 once every original is read. */
static int plan(Rerun *self, Error *error) {
    Exchange *exchange = &self->upload.exchange;
    Originals *originals = &self->originals;
    int r = originals_survey(originals, exchange, error);
    if (r <= 0 || (originals->loaded == 0 && (r = check_arrays(originals, error)) < 0))
        return r;
    while (!originals_are_over(originals)) {
        CLEANUP(original_clear) Original job = {};
        if ((r = originals_turn_page(originals, exchange, error)) <= 0 ||
            (r = originals_take(originals, exchange->call, &job, error)) <= 0 ||
            (r = plan_job(self, &job, error)) < 0)
            return r;
    }
    for (size_t i = 0; i < self->part_count; i++)
        upload_expect(&self->upload, NULL, self->parts[i].indices.count);
    const char *original;
    json_t *copy;
    json_object_foreach ((json_t *)self->copies.earlier, original, copy)
        job_ids_push(&self->upload.prerequisites.ids, (JobId)MAX(json_integer_value(copy), 0));
    self->is_planned = true;
    return 1;
}

/* Follows a prerequisite that is rerun too, keeps one that is unfinished, and drops one that is over. */
static int renew_dependencies(const Rerun *self, Original *later, Dependency kind, Error *error) {
    const Prerequisites *known = &self->upload.prerequisites;
    JobIds *ids = &later->spec.after[kind].ids;
    size_t kept = 0;
    for (size_t i = 0; i < ids->count && !self->alone; i++) {
        JobId id = ids->items[i], copy = copies_find(&self->copies, id);
        JobState end = job_ids_find(&known->unsuccessful, id) ? JOB_FAILED : JOB_DONE;
        if (copy > 0 || job_ids_find(&known->unfinished, id))
            ids->items[kept++] = copy ?: id;
        else if (rerun_check_end(kind, id, job_ids_find(&known->missing, id) ? NULL : &end, later->has_run,
                                 error) < 0)
            return -EINVAL;
    }
    ids->count = kept;
    return 0;
}

static void begin_array(Rerun *self, const Part *part, const Applicant *applicant) {
    StoredArray array = {};
    originals_find_array(&self->originals, part->array, &array);
    self->new_array = upload_add_array(&self->upload, applicant, &part->indices, array.running_max, NULL);
    if (array.jobs[JOB_QUEUED] == 0 && array.dropped_failures == 0 &&
        part->unsuccessful >= array.jobs[JOB_FAILED])
        copies_note(&self->copies, part->array, self->new_array);
}

static int copy_job(Rerun *self, const Part *part, Original *job, Error *error) {
    Applicant applicant = applicant_of(job, part->uid);
    if (part->array > 0 && self->next_task == 0)
        begin_array(self, part, &applicant);
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        if (renew_dependencies(self, job, kind, error) < 0)
            return -EINVAL;
    rerun_renew_spec(&job->spec, part->array > 0 ? self->new_array : 0);
    JobId id = 0;
    int r = upload_add_job(&self->upload, &applicant, &job->spec, NULL, &id, error);
    copies_note(&self->copies, job->id, id);
    return r;
}

static int copy_next(Upload *upload, Error *error) {
    Rerun *self = CONTAINER_OF(upload, Rerun, upload);
    if (self->next_part == self->part_count)
        return 0;
    const Part *part = &self->parts[self->next_part];
    CLEANUP(original_clear) Original job = {};
    json_auto_t *row = must(json_loads(self->rows.items[self->next_row++], 0, NULL));
    int r = original_open(upload->exchange.call->agent, row, &job, error);
    if (r < 0 || (r = copy_job(self, part, &job, error)) < 0)
        return error_prefix(error, r, "job %" PRIu64, job.id);
    if (++self->next_task >= part->indices.count) {
        self->next_part++;
        self->next_task = 0;
    }
    return 1;
}

static int begin_copying(Upload *upload, Error *error) {
    Rerun *self = CONTAINER_OF(upload, Rerun, upload);
    copies_clear(&self->copies);
    self->next_row = self->next_part = self->next_task = 0;
    return 0;
}

static int rerun_begin(Call *call, const json_t *request, Error *error) {
    static const UploadSteps steps = {begin_copying, copy_next};
    CLEANUP(rerun_freep) Rerun *self = NEW(Rerun);
    *self = (Rerun){
        .originals.is_for_rerun = true,
        .copies.earlier = json_object_get(request, "copies"),
    };
    upload_init(&self->upload, call, &steps);
    int r = originals_init(&self->originals, call, request, error);
    if (r != 1 || (r = json_get_boolean(request, "alone", &self->alone, error)) < 0 ||
        (r = agent_check_staying(call->agent, error)) < 0)
        return r;
    self->upload.user = string_copy(self->originals.user);
    self->upload.prerequisites.wants_ends = true;
    call->fleet.state = TAKE(self);
    call->fleet.free_state = rerun_free;
    return 1;
}

int route_rerun(Call *call, json_t *request, Error *error) {
    int r = call->fleet.state ? 1 : rerun_begin(call, request, error);
    if (r != 1)
        return r;
    Rerun *self = call->fleet.state;
    if ((!self->is_planned && (r = plan(self, error)) <= 0) ||
        (r = upload_proceed(&self->upload, error)) <= 0)
        return r;
    for (size_t i = 0; i < self->originals.named.count; i++)
        job_ids_push(&call->ids, copies_find(&self->copies, self->originals.named.items[i]));
    return call_reply(call, call_answer_ids(call));
}
