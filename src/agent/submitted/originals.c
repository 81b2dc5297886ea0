#include "agent/submitted/originals.h"

#include <inttypes.h>

#include "agent/fleet/job.h"
#include "agent/fleet/sealed_job.h"
#include "agent/fleet/users.h"
#include "agent/submitted/prerequisites.h"
#include "api/names.h"

/* About a slice's work. */
#define PAGE_JOBS 256

int originals_init(Originals *self, Call *call, const json_t *request, Error *error) {
    const json_t *ids = json_object_get(request, "ids");
    size_t fleets = 0;
    for (size_t i = 0; i < json_array_size(ids); i++)
        fleets += json_integer_value(json_array_get(ids, i)) >= (json_int_t)FLEET_FIRST_ID;
    if (fleets == 0)
        return ROUTE_ON;
    const char *name = NULL;
    int r = fleet_caller_name(call, &name, error);
    if (r <= 0 || (r = call_read_named_ids(call, request, API_PAGE_MAX, error)) < 0)
        return r;
    if (fleets < json_array_size(ids))
        return error_set(error, EINVAL,
                         "one call cannot name both the fleet's jobs and this host's; make one for each");
    self->user = string_copy(name);
    self->named = call->ids;
    call->ids = (JobIds){};
    return 1;
}

void originals_rewind(Originals *self) {
    json_decref(TAKE(self->overview));
    json_decref(TAKE(self->page));
    job_ids_clear(&self->ids);
    self->loaded = self->next_row = 0;
}

void originals_clear(Originals *self) {
    originals_rewind(self);
    job_ids_clear(&self->named);
    free(self->user);
}

static json_t *question_about(const Originals *self, const Call *call, const JobIds *ids) {
    return must(json_pack("{s:s?, s:o}", "user", client_is_root(call->client) ? NULL : self->user, "ids",
                          job_ids_to_json(ids)));
}

int originals_survey(Originals *self, Exchange *exchange, Error *error) {
    if (self->overview)
        return 1;
    if (!exchange->name) {
        json_t *question = question_about(self, exchange->call, &self->named);
        json_object_update_new(
            question, json_pack("{s:b, s:i}", "is_for_rerun", self->is_for_rerun, "most", BATCH_JOBS_MAX));
        exchange_pose(exchange, "find_originals", question);
    }
    int r = exchange_await(exchange, error);
    if (r <= 0)
        return r;
    self->overview = json_incref(exchange->reply);
    JobId missing = (JobId)fleet_row_number(self->overview, "missing", JOB_ID_MAX);
    if (missing > 0)
        return call_lacks_job(exchange->call, missing, error);
    job_ids_read(&self->ids, json_object_get(self->overview, "ids"));
    json_object_del(self->overview, "ids");
    if (call_charge(exchange->call, self->ids.count * sizeof(JobId), error) < 0)
        return -EDQUOT;
    if (self->ids.count > BATCH_JOBS_MAX)
        return error_set(error, E2BIG, "one call takes at most %d jobs, tasks included; name fewer arrays",
                         BATCH_JOBS_MAX);
    return 1;
}

int originals_turn_page(Originals *self, Exchange *exchange, Error *error) {
    if (originals_have_row(self) || originals_are_over(self))
        return 1;
    JobIds asked = {self->ids.items + self->loaded, MIN(self->ids.count - self->loaded, PAGE_JOBS)};
    if (!exchange->name)
        exchange_pose(exchange, "read_originals", question_about(self, exchange->call, &asked));
    int r = exchange_await(exchange, error);
    if (r <= 0)
        return r;
    json_decref(self->page);
    self->page = json_incref(json_object_get(exchange->reply, "rows"));
    self->next_row = 0;
    /* One that has been forgotten meanwhile leaves a gap. */
    for (size_t i = 0; i < MAX(json_array_size(self->page), 1); i++)
        if (i == asked.count ||
            (JobId)fleet_row_number(json_array_get(self->page, i), "id", JOB_ID_MAX) != asked.items[i])
            return call_lacks_job(exchange->call, asked.items[MIN(i, asked.count - 1)], error);
    self->loaded += json_array_size(self->page);
    return 1;
}

int original_open(const Agent *agent, json_t *row, Original *ret, Error *error) {
    FleetJob job = {};
    *ret = (Original){row, .spec = SPEC_INIT};
    int r = fleet_job_read(row, &job, error);
    if (r < 0)
        return r;
    *ret = (Original){row,
                      job.id,
                      EVERY_USER,
                      job.user,
                      job.seal,
                      job.origin,
                      job.state,
                      json_is_true(json_object_get(row, "is_bound")),
                      fleet_row_number(row, "attempt", INT32_MAX) > 0,
                      SPEC_INIT};
    return sealed_job_open(&fleet_membership(agent)->key,
                           &(SealedJob){job.id, job.user, job.spec, job.origin}, job.seal, &ret->spec, error);
}

void original_clear(Original *original) {
    spec_clear(&original->spec);
}

static int find_owner(const Originals *self, Call *call, Original *job, Error *error) {
    job->uid = call->client->identity.uid;
    if (streq(job->user, self->user))
        return 1;
    if (!client_is_root(call->client))
        return call_lacks_job(call, job->id, error);
    const Identity *owner = NULL;
    int r = fleet_user_find(call->agent, job->user, &owner, error);
    if (r <= 0)
        return r < 0 ? error_prefix(error, r, "job %" PRIu64, job->id) : fleet_users_await(call);
    job->uid = owner->uid;
    return 1;
}

int originals_take(Originals *self, Call *call, Original *ret, Error *error) {
    int r = original_open(call->agent, json_array_get(self->page, self->next_row), ret, error);
    if (r < 0 || (r = find_owner(self, call, ret, error)) <= 0)
        return r;
    if (!job_ids_find(&self->named, ret->id) &&
        (ret->spec.array_id == 0 || !job_ids_find(&self->named, (JobId)ret->spec.array_id)))
        return error_set(error, EBADMSG,
                         "the fleet's database has answered with job %" PRIu64 ", which was not named",
                         ret->id);
    self->next_row++;
    return 1;
}

bool originals_find_array(const Originals *self, JobId id, StoredArray *ret) {
    CLEANUP(freep) char *key = string_format("%" PRIu64, id);
    const json_t *row = json_object_get(json_object_get(self->overview, "arrays"), key);
    *ret = (StoredArray){
        .id = id,
        .running_max = fleet_row_number(row, "running_max", INT32_MAX),
        .jobs[JOB_QUEUED] = fleet_row_number(row, "unfinished", INT32_MAX),
        .jobs[JOB_FAILED] = fleet_row_number(row, "unsuccessful", INT32_MAX),
        .dropped = fleet_row_number(row, "forgotten", INT32_MAX),
        .dropped_failures = fleet_row_number(row, "forgotten_failures", INT32_MAX),
    };
    /* Only whether there is one counts here. */
    ret->first_failure = ret->jobs[JOB_FAILED] + ret->dropped_failures > 0 ? id + 1 : 0;
    return row;
}
