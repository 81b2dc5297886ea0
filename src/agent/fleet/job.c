#include "agent/fleet/job.h"

#include <inttypes.h>

#include "agent/fleet/link.h"
#include "agent/fleet/users.h"

static const char *text_of(const json_t *row, const char *key) {
    return json_string_value(json_object_get(row, key));
}

int64_t fleet_row_number(const json_t *row, const char *key, int64_t max) {
    int64_t number = json_integer_value(json_object_get(row, key));
    return number >= 0 && number <= max ? number : 0;
}

int fleet_job_read(const json_t *row, FleetJob *ret, Error *error) {
    JobId id = (JobId)fleet_row_number(row, "id", JOB_ID_MAX);
    int state = name_index(job_state_names, text_of(row, "state") ?: "");
    if (!id_is_fleets(id) || state < 0)
        return error_set(error, EBADMSG, "the fleet's database has a job that cannot be read");
    *ret = (FleetJob){.row = row,
                      .id = id,
                      .state = (JobState)state,
                      .user = text_of(row, "user") ?: "",
                      .spec = text_of(row, "spec") ?: "",
                      .seal = text_of(row, "seal") ?: "",
                      .origin = text_of(row, "origin") ?: "",
                      .host = text_of(row, "host"),
                      .is_unreachable = json_is_true(json_object_get(row, "unreachable"))};
    return 0;
}

void fleet_put_label(json_t *body, const char *key, const char *label) {
    CLEANUP(freep) char *encoded = label ? base64_encode(label, strlen(label)) : NULL;
    if (encoded)
        json_object_set_new(body, key, json_string(encoded));
}

int call_begin_question(Call *call, uid_t uid, json_t **ret_body, Error *error) {
    const char *name = NULL;
    int r = uid == EVERY_USER ? 1 : fleet_user_name(call->agent, uid, &name, error);
    if (r <= 0)
        return r ?: fleet_users_await(call);
    /* Leaving it out would ask for every user's jobs. */
    json_t *user = name ? json_string(name) : json_null();
    if (!user)
        return error_set(error, ENOENT, "the name of user %u is not UTF-8", uid);
    *ret_body = must(json_pack("{s:o}", "user", user));
    fleet_put_label(*ret_body, "confined", call->client->subject);
    return 1;
}

JobId request_fleet_id(const json_t *request) {
    JobId id = (JobId)fleet_row_number(request, "id", JOB_ID_MAX);
    return id_is_fleets(id) ? id : 0;
}

int call_lacks_job(const Call *call, JobId id, Error *error) {
    return error_set(error, ENOENT, "no job %" PRIu64 "%s; `nigh list` shows those that are kept", id,
                     client_is_root(call->client) ? "" : " of yours");
}

int call_find_fleet_row(Call *call, JobId id, const json_t **ret, Error *error) {
    json_t *body = NULL, *reply = NULL;
    int r = call_begin_question(call, client_scope(call->client), &body, error);
    if (r <= 0)
        return r == -ENOENT ? call_lacks_job(call, id, error) : r;
    json_object_set_new(body, "id", json_integer((json_int_t)id));
    if ((r = fleet_ask(call, "job", body, &reply, error)) <= 0)
        return r;
    const json_t *row = json_object_get(reply, "row");
    if ((JobId)fleet_row_number(row, "id", JOB_ID_MAX) != id)
        return call_lacks_job(call, id, error);
    *ret = row;
    return 1;
}

int call_find_fleet_job(Call *call, JobId id, FleetJob *ret, Error *error) {
    const json_t *row = NULL;
    int r = call_find_fleet_row(call, id, &row, error);
    if (r <= 0)
        return r;
    if (json_object_get(row, "tasks"))
        return error_set(error, EINVAL,
                         "%" PRIu64 " is an array; name one of the tasks that `nigh list --array %" PRIu64
                         "` shows",
                         id, id);
    return fleet_job_read(row, ret, error) ?: 1;
}
