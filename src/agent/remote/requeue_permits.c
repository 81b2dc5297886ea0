#include "agent/remote/requeue_permits.h"

#include <inttypes.h>

#include "agent/fleet/job.h"
#include "agent/fleet/link.h"
#include "agent/fleet/permits.h"

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static json_int_t last_id(const json_t *permits) {
    return json_integer_value(json_array_get(json_array_get(permits, json_array_size(permits) - 1), 0));
}

/* The database must not get a permit for a job that the caller did not name, or has no right to. */
static int add_permit(const SealKey *key, const char *user, const JobIds *ids, const json_t *row,
                      json_t *permits, Error *error) {
    SealedJob job = {(JobId)fleet_row_number(row, "id", JOB_ID_MAX), text_of(row, "user"),
                     text_of(row, "spec"), text_of(row, "origin")};
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    int r = sealed_job_open(key, &job, text_of(row, "seal"), &spec, error);
    if (r < 0)
        return r;
    bool is_named = job_ids_find(ids, job.id) || job_ids_find(ids, (JobId)spec.array_id);
    if (!is_named || (user && !streq(user, job.user)) || (json_int_t)job.id <= last_id(permits))
        return error_set(error, EBADMSG,
                         "the fleet's database has answered with job %" PRIu64 ", which was not asked for",
                         job.id);
    json_t *permit = NULL;
    if ((r = permit_requeue(key, &job, row, &permit, error)) < 0)
        return r;
    json_array_append_new(permits, must(json_pack("[Io]", (json_int_t)job.id, permit)));
    return 0;
}

int requeue_permits_gather(Call *call, const json_t *question, const JobIds *ids, json_t *permits,
                           Error *error) {
    for (;;) {
        json_t *body = must(json_copy((json_t *)question)), *answer = NULL;
        json_object_set_new(body, "after", json_integer(last_id(permits)));
        int r = fleet_ask(call, "bound_jobs", body, &answer, error);
        if (r <= 0)
            return r;
        const json_t *rows = json_object_get(answer, "rows");
        for (size_t i = 0; i < json_array_size(rows); i++)
            if ((r = add_permit(&fleet_membership(call->agent)->key, text_of(question, "user"), ids,
                                json_array_get(rows, i), permits, error)) < 0)
                return r;
        bool has_more = json_array_size(rows) > 0 && json_is_true(json_object_get(answer, "more"));
        fleet_forget_answer(call, "bound_jobs");
        if (!has_more)
            return 1;
    }
}
