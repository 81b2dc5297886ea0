/* Submit on a host that is in a fleet. The lines are read twice: first to see where they go and what they
 * need, and then, with ids, to check and seal them. */
#include <inttypes.h>

#include "agent/accept/acceptance.h"
#include "agent/accept/submitted_text.h"
#include "agent/fleet/users.h"
#include "agent/fleet/venue.h"
#include "agent/helpers/output_files.h"
#include "agent/jobs/keys.h"
#include "agent/submitted/routes.h"
#include "agent/submitted/upload.h"
#include "base/paths.h"
#include "format/batch_order.h"

/* What a line stands for in the first reading. */
#define UNKNOWN_ID (JOB_ID_MAX + 1)

typedef enum Reading {
    READING_FIRST,
    READING_OVER,
    READING_SECOND,
    READING_LOCAL, /* the call is not the fleet's */
} Reading;

typedef struct Submission {
    Upload upload;
    Call *call;
    Origin origin;
    Applicant applicant;
    Reading reading;
    BatchSteps *batch;

    size_t jobs;         /* that go to the fleet */
    bool asks_for_host;  /* one of them does */
    char *obstacle;      /* of the first that stays */
    json_t *local_keys;  /* the local jobs that have them */
    json_t *sought_keys; /* of the lines that stay without having asked to */
    size_t lines;

    Tasks *tasks; /* NULL between arrays */
    json_t *files;
} Submission;

static void submission_free(void *state) {
    Submission *self = state;
    upload_clear(&self->upload);
    origin_clear(&self->origin);
    batch_steps_free(self->batch);
    tasks_free(self->tasks);
    json_decref(self->local_keys);
    json_decref(self->sought_keys);
    json_decref(self->files);
    free(self->obstacle);
    free(self);
}

static char *encode_key(const Spec *spec) {
    return spec->key ? base64_encode(spec->key, strlen(spec->key)) : NULL;
}

static int read_lines(Submission *self, int (*accept)(Spec *, void *, JobId *, Error *), Error *error) {
    BatchReader reader = {BATCH_JOBS_MAX, DEPENDENCIES_MAX, submitted_check_text, accept, self};
    batch_steps_free(TAKE(self->batch));
    return batch_steps_new(&reader, self->call->arguments->lines, &self->batch, error);
}

static int expect_line(Submission *self, const Spec *spec, const char *key, Error *error) {
    CLEANUP(index_set_clear) IndexSet indices = {};
    if (spec->array && array_parse(spec->array, &indices, &(int64_t){0}, error) < 0)
        return -EINVAL;
    self->jobs += MAX(indices.count, 1);
    if (self->jobs > BATCH_JOBS_MAX)
        return error_set(error, E2BIG, "one call takes at most %d jobs", BATCH_JOBS_MAX);
    self->asks_for_host |= venue_is_elsewhere(self->call->agent, spec);
    upload_expect(&self->upload, key, indices.count);
    return prerequisites_gather(&self->upload.prerequisites, spec, error);
}

static int survey_line(Spec *spec, void *userdata, JobId *ret, Error *error) {
    Submission *self = userdata;
    Agent *agent = self->call->agent;
    CLEANUP(freep) char *key = encode_key(spec);
    JobId holder = key ? store_find_key(agent->store, self->applicant.uid, spec->key) : 0;
    *ret = UNKNOWN_ID;
    self->lines++;
    if (submitted_check_keys(spec, error) < 0)
        return -EINVAL;
    if (key_is_kept_by(agent, holder))
        return json_object_set_new(self->local_keys, key, json_integer((json_int_t)(*ret = holder)));
    if (key && json_object_get(self->upload.key_places, key))
        return 0;
    CLEANUP(freep) char *obstacle = venue_obstacle(agent, self->applicant.uid, spec, &self->origin);
    if (obstacle && venue_check_stay(agent, spec, obstacle, error) < 0)
        return -EINVAL;
    if (obstacle && key && !spec->local)
        json_array_append_new(self->sought_keys, json_string(key));
    int r = obstacle ? 0 : expect_line(self, spec, key, error);
    self->obstacle = self->obstacle ?: TAKE(obstacle);
    if (r >= 0 && self->obstacle && self->jobs > 0)
        return error_set(error, EINVAL,
                         "a batch goes to the fleet or stays here as a whole, and only some of these lines "
                         "can go (one stays because %s); "
                         "split the batch, or give --local",
                         self->obstacle);
    return r;
}

/* 1 once all lines are read. */
static int survey(Submission *self, Error *error) {
    Slice slice = slice_begin();
    int r;
    while ((r = batch_step(self->batch, &self->call->ids, error)) > 0)
        if (slice_is_over(&slice))
            return exchange_yield(self->call);
    job_ids_clear(&self->call->ids);
    self->reading = self->jobs > 0 ? READING_OVER : READING_LOCAL;
    return r < 0 ? r : 1;
}

static int add_job(Submission *self, Spec *spec, const char *key, JobId *ret, Error *error) {
    int r;
    if ((r = submitted_check_input(spec, self->origin.input.bytes, error)) < 0 ||
        (r = upload_add_job(&self->upload, &self->applicant, spec, key, ret, error)) < 0 ||
        (!spec->output && !spec->error))
        return r;
    CLEANUP(freep) char *directory = path_resolve(self->origin.directory, spec->chdir);
    return output_files_claim(self->files, *ret, spec, directory, error);
}

static int add_task(Submission *self, Error *error) {
    CLEANUP(spec_clear) Spec task = SPEC_INIT;
    int r;
    if ((r = tasks_take(self->tasks, self->call->agent, &task, error)) < 0 ||
        (r = add_job(self, &task, NULL, &(JobId){0}, error)) < 0 ||
        (r = tasks_check_size(self->tasks, &self->upload.accepted, error)) < 0)
        return r;
    if (tasks_left(self->tasks) == 0)
        self->tasks = tasks_free(self->tasks);
    return 1;
}

static int add_line(Spec *spec, void *userdata, JobId *ret, Error *error) {
    Submission *self = userdata;
    CLEANUP(freep) char *key = encode_key(spec);
    *ret = key ? (JobId)json_integer_value(json_object_get(self->local_keys, key))
                     ?: upload_key_holder(&self->upload, key)
               : 0;
    if (*ret > 0)
        return 0;
    if (!spec->array)
        return add_job(self, spec, key, ret, error);
    int r = tasks_new(&self->upload.prerequisites.submitter, spec, &self->tasks, error);
    if (r < 0)
        return r;
    *ret = upload_add_array(&self->upload, &self->applicant, &self->tasks->indices, self->tasks->cap, key);
    self->tasks->spec.array_id = (int64_t)*ret;
    return 0;
}

static int begin_adding(Upload *upload, Error *error) {
    Submission *self = CONTAINER_OF(upload, Submission, upload);
    self->tasks = tasks_free(self->tasks);
    json_object_clear(self->files);
    job_ids_clear(&self->call->ids);
    return read_lines(self, add_line, error);
}

static int add_next(Upload *upload, Error *error) {
    Submission *self = CONTAINER_OF(upload, Submission, upload);
    return self->tasks ? batch_blame(self->batch, add_task(self, error), error)
                       : batch_step(self->batch, &self->call->ids, error);
}

/* 1 once it is known where the call goes. */
static int name_caller(Submission *self, Error *error) {
    const char *name = NULL;
    int r = fleet_caller_name(self->call, &name, error);
    if (r == -ENOENT && !self->asks_for_host) {
        self->reading = READING_LOCAL;
        return 1;
    }
    if (r <= 0)
        return r;
    self->applicant.user = self->upload.user = string_copy(name);
    upload_bring_origin(&self->upload, self->call->arguments->origin, self->origin.directory);
    self->applicant.origin = self->upload.origin.text;
    upload_expect_of(&self->upload, &self->applicant, self->jobs);
    self->reading = READING_SECOND;
    return 1;
}

/* For lines that stay. Puts in the call's ids the fleet's jobs that have their keys, and returns 1. A local
 * job must not depend on the fleet, so there are none if that cannot be asked. */
static int find_key_holders(Submission *self, Error *error) {
    Call *call = self->call;
    const char *name = NULL;
    json_t *reply = NULL;
    Error ignored;
    if (json_array_size(self->sought_keys) == 0 ||
        fleet_check_uid(call->agent, self->applicant.uid, &ignored) < 0)
        return 1;
    int r = fleet_caller_name(call, &name, &ignored);
    if (r > 0)
        r = fleet_ask(call, "find_keys", json_pack("{s:s, s:O}", "caller", name, "keys", self->sought_keys),
                      &reply, &ignored);
    if (r == 0)
        return 0;
    json_array_clear(self->sought_keys);
    const json_t *holders = r > 0 ? json_object_get(reply, "holders") : NULL;
    for (size_t i = 0; i < json_array_size(holders); i++) {
        json_int_t id = json_integer_value(json_array_get(holders, i));
        if (id >= (json_int_t)FLEET_FIRST_ID)
            job_ids_push(&call->ids, (JobId)id);
    }
    if (call->ids.count > 0 && call->ids.count != self->lines)
        return error_set(error, EINVAL,
                         "job %" PRIu64
                         " of the fleet has one of these keys, but the batch stays on this host "
                         "because %s; leave that line out, or give --local to run it again",
                         call->ids.items[0], self->obstacle);
    return 1;
}

static int submission_begin(Call *call, Error *error) {
    static const UploadSteps steps = {begin_adding, add_next};
    Submission *self = call->fleet.state = NEW(Submission);
    call->fleet.free_state = submission_free;
    *self = (Submission){.call = call,
                         .applicant.uid = call->client->identity.uid,
                         .local_keys = must(json_object()),
                         .sought_keys = must(json_array()),
                         .files = must(json_object())};
    upload_init(&self->upload, call, &steps);
    int r;
    if ((r = agent_check_staying(call->agent, error)) < 0 ||
        (r = submitted_read_origin(call, &self->origin, error)) < 0)
        return r;
    return read_lines(self, survey_line, error);
}

static int advise_local(int r, Error *error) {
    if (r != -ENOTCONN && r != -EAGAIN && r != -EIO)
        return r;
    Error cause = *error;
    return error_set(error, -r, "%.400s; nothing was submitted, and --local would run it on this host",
                     cause.message);
}

int route_submit(Call *call, json_t *request, Error *error) {
    int r = call->fleet.state ? 0 : submission_begin(call, error);
    Submission *self = call->fleet.state;
    if (r < 0 || (self->reading == READING_FIRST && (r = survey(self, error)) <= 0))
        return r;
    if (self->reading == READING_OVER && (r = name_caller(self, error)) <= 0)
        return advise_local(r, error);
    if (self->reading == READING_LOCAL) {
        bool has_keys = json_array_size(self->sought_keys) > 0;
        if ((r = find_key_holders(self, error)) <= 0)
            return r;
        if (has_keys && call->ids.count > 0)
            return call_reply(call, call_answer_ids(call));
        batch_steps_free(TAKE(self->batch));
        origin_clear(&self->origin);
        return ROUTE_ON;
    }
    r = upload_proceed(&self->upload, error);
    return r <= 0 ? advise_local(r, error) : call_reply(call, call_answer_ids(call));
}
