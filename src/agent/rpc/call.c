#include "agent/rpc/call.h"

#include "agent/exec/run.h"
#include "agent/helpers/helper.h"
#include "agent/jobs/record.h"
#include "agent/rpc/deferral.h"
#include "agent/rpc/frame_connection.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/token_call.h"
#include "agent/units/adopted.h"
#include "api/names.h"
#include "base/text.h"

#define KERNEL_PATIENCE_USEC (2 * USEC_PER_SEC)

Call *call_new(Client *client, Request request) {
    Call *call = NEW(Call);
    *call = (Call){.agent = client->agent, .client = client, .request = request};
    sd_bus_message_ref(request.message);
    list_append(&client->calls, &call->of_client);
    call->connection = client;
    client->open_bytes += request.bytes;
    return call;
}

void call_free(Call *call) {
    if (call->queue)
        list_remove(call->queue, &call->of_queue);
    list_remove(&call->connection->calls, &call->of_client);
    call->connection->open_bytes -= call->request.bytes;
    client_note_reply(call->connection, call->token_call ? call->client->identity.uid : EVERY_USER);
    token_call_free(call->token_call);
    deferral_free(call->deferral);
    helper_abandon(call->trial);
    free(call->secret);
    sd_bus_message_unref(call->request.message);
    frame_clear(&call->request.frame);
    json_decref(call->arguments);
    job_ids_clear(&call->ids);
    waiting_free(call->waiting);
    free(call->subject);
    free(call);
}

int call_charge(Call *call, size_t bytes, Error *error) {
    size_t more = MAX(bytes, call->request.bytes) - call->request.bytes;
    call->request.bytes += more;
    call->connection->open_bytes += more;
    return client_check_memory(call->connection, 0, error);
}

int request_check_values(const char *text, size_t size, size_t values_max, Error *error) {
    size_t values = 0;
    bool quoted = false;
    for (size_t i = 0; size > values_max && i < size; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            quoted = !quoted;
        else if (!quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{') && ++values > values_max)
            return error_set(error, E2BIG, "the JSON has more than %zu values", values_max);
    }
    return 0;
}

/* One that is no larger than its request always fits, so the ids of a batch are never lost. */
static int check_reply(const Call *call, size_t bytes, Error *error) {
    int r = bytes > call->request.bytes
                ? client_check_memory(call->connection, bytes - call->request.bytes, error)
                : 0;
    return r < 0 && call->answer ? error_prefix(error, r, "it is done, but there is no room for the reply")
                                 : r;
}

int call_reply(Call *call, json_t *reply) {
    token_call_trim(call->token_call, reply);
    CLEANUP(freep) char *text = json_print(reply);
    json_decref(reply);
    Error error;
    int r = check_reply(call, strlen(text), &error);
    if (r < 0)
        return call_fail(call, r, &error);
    if (call->request.message) {
        sd_bus_reply_method_return(call->request.message, "s", text);
        call->connection->unsent_bytes += call->connection->name ? 0 : strlen(text);
    } else {
        frame_connection_reply(call->connection, call->request.frame.head.serial, "", text);
    }
    call_free(call);
    return 0;
}

static const char *error_name(int r) {
    switch (-r) {
    case EINVAL:
    case ERANGE:
        return API_ERROR_INVALID;
    case ENOENT:
        return API_ERROR_NOT_FOUND;
    case EPERM:
        return API_ERROR_DENIED;
    case EKEYREJECTED:
        return API_ERROR_UNAUTHENTICATED;
    case E2BIG:
    case EDQUOT:
        return API_ERROR_LIMIT;
    default:
        return API_ERROR_FAILED;
    }
}

void request_fail(Client *connection, const Request *request, int r, const Error *error) {
    CLEANUP(freep) char *text = text_printable(error->message);
    if (request->message)
        sd_bus_reply_method_error(request->message, &SD_BUS_ERROR_MAKE_CONST(error_name(r), text));
    else
        frame_connection_reply(connection, request->frame.head.serial, error_name(r), text);
}

int call_fail(Call *call, int r, const Error *error) {
    request_fail(call->connection, &call->request, r, error);
    call_free(call);
    return 0;
}

int call_defer(Call *call, CallQueue queue) {
    if (call->queue == &call->agent->calls[queue])
        return 0;
    if (call->queue)
        list_remove(call->queue, &call->of_queue);
    call->queue = &call->agent->calls[queue];
    list_append(call->queue, &call->of_queue);
    return 0;
}

int call_reply_when_stored(Call *call, Answer answer) {
    call->answer = answer;
    return call_defer(call, QUEUE_COMMIT);
}

int call_reply_when_applied(Call *call, Answer answer) {
    call->takes_effect = true;
    return call_reply_when_stored(call, answer);
}

void calls_committed(Agent *agent, const Error *failure) {
    list_foreach (Call, call, &agent->calls[QUEUE_COMMIT], of_queue) {
        if (failure) {
            Error error;
            error_format(&error, "%s; %s", failure->message,
                         call->takes_effect
                             ? "the change is in force, but a restart of the agent would undo it"
                             : "nothing was accepted; try again when that is mended");
            call_fail(call, -EIO, &error);
        } else if (call->takes_effect) {
            call->flush = agent->flush_count;
            call->deadline = agent_now() + KERNEL_PATIENCE_USEC;
            call_defer(call, QUEUE_KERNEL);
        } else {
            call_reply(call, call->answer(call));
        }
    }
}

usec_t calls_confirm(Agent *agent) {
    usec_t next = USEC_NEVER;
    list_foreach (Call, call, &agent->calls[QUEUE_KERNEL], of_queue) {
        if (call->deadline > agent_now() &&
            (runs_unconfirmed(agent, call->flush) || adopted_unconfirmed(call)))
            next = MIN(next, call->deadline);
        else
            call_reply(call, call->answer(call));
    }
    return next;
}

bool client_may_see_job(const Client *client, const StoredJob *job) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (client->subject)
        spec_parse(&spec, job->spec, strlen(job->spec), &(Error){});
    return client_may_see_subject(client, job->uid, spec.subject);
}

int call_find_job(const Call *call, JobId id, StoredJob *ret, Error *error) {
    StoredJob job = {};
    int r = job_load(call->agent, id, &job);
    if (r >= 0 && client_may_see_job(call->client, &job)) {
        *ret = job;
        return 0;
    }
    stored_job_clear(&job);
    if (r < 0 && r != -ENOENT)
        return store_read_error(call->agent->store, error);
    return error_set(error, ENOENT, "no job %" PRIu64 "%s; `nigh list` shows those that are kept", id,
                     client_is_root(call->client) ? "" : " of yours");
}

int call_load_job(const Call *call, const json_t *request, StoredJob *ret, Error *error) {
    int64_t id = 0;
    int r = json_get_integer(request, "id", 0, JOB_ID_MAX, &id, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs an \"id\"");
    return call_find_job(call, (JobId)id, ret, error);
}

static bool is_in_group(const Identity *identity, gid_t gid) {
    for (size_t i = 0; i < identity->group_count; i++)
        if (identity->groups[i] == gid)
            return true;
    return identity->gid == gid;
}

bool call_has_groups_of(const Call *call, const StoredJob *job) {
    if (client_is_root(call->client))
        return true;
    const Identity *caller = &call->client->identity;
    CLEANUP(freep) char *text = NULL;
    Identity then = {};
    bool has =
        store_get_origin(call->agent->store, job->origin, &then, &text) >= 0 && is_in_group(caller, then.gid);
    for (size_t i = 0; has && i < then.group_count; i++)
        has = is_in_group(caller, then.groups[i]);
    free(then.groups);
    return has;
}

int call_read_ids(Call *call, const json_t *request, size_t count_max, Error *error) {
    const json_t *list = json_object_get(request, "ids");
    if (json_array_size(list) == 0)
        return error_set(error, EINVAL, "the request needs \"ids\", a list of job ids");
    if (json_array_size(list) > count_max)
        return error_set(error, E2BIG, "at most %zu ids can be given at once", count_max);
    JobIds *ids = &call->ids;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *id = json_array_get(list, i);
        if (!json_is_integer(id) || json_integer_value(id) < 0)
            return error_set(error, EINVAL, "\"ids\" must hold only job ids");
        job_ids_push(ids, (JobId)json_integer_value(id));
    }
    job_ids_sort(ids);
    return call_charge(call, call->request.bytes + json_array_size(list) * sizeof(JobId), error);
}

const JobId *call_find_id(const Call *call, JobId id) {
    return job_ids_find(&call->ids, id);
}

json_t *call_answer_nothing(Call *call) {
    return json_object();
}

json_t *call_answer_ids(Call *call) {
    return json_pack("{s:o}", "ids", job_ids_to_json(&call->ids));
}

json_t *call_answer_outcomes(Call *call) {
    json_t *outcomes = json_array();
    for (size_t i = 0; i < call->ids.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        if (job_load(call->agent, call->ids.items[i], &job) >= 0)
            json_array_append_new(outcomes, job_outcome(call->agent, &job));
    }
    return json_pack("{s:o}", "jobs", outcomes);
}
