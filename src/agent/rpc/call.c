#include "agent/rpc/call.h"

#include "agent/rpc/frame_connection.h"
#include "agent/rpc/token_call.h"
#include "agent/state/backlog.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "base/text.h"
#include "format/spec.h"
#include "store/arrays.h"

#define KERNEL_PATIENCE_USEC (2 * USEC_PER_SEC)

typedef struct Calls {
    List committing, applying;
} Calls;

Call *call_new(Client *client, Request request) {
    Call *call = NEW(Call);
    *call = (Call){.agent = client->agent, .client = client, .request = request};
    sd_bus_message_ref(request.message);
    list_append(&client->calls, &call->of_client);
    call->connection = client;
    client->open_bytes += request.bytes;
    return call;
}

void call_arguments_clear(CallArguments *arguments) {
    frame_clear(&arguments->frame);
    json_decref(arguments->request);
}

void *call_set_userdata(Call *call, void *userdata, void (*free_userdata)(void *userdata)) {
    if (call->userdata)
        call->free_userdata(call->userdata);
    call->free_userdata = free_userdata;
    return call->userdata = userdata;
}

void call_free(Call *call) {
    if (call->queue)
        list_remove(call->queue, &call->of_queue);
    list_remove(&call->connection->calls, &call->of_client);
    call->connection->open_bytes -= call->request.bytes;
    client_note_reply(call->connection, call->token_call ? call->client->identity.uid : EVERY_USER);
    token_call_free(call->token_call);
    call_set_userdata(call, NULL, NULL);
    if (call->fleet.state)
        call->fleet.free_state(call->fleet.state);
    json_decref(call->fleet.answers);
    sd_bus_message_unref(call->request.message);
    call_arguments_clear(&call->kept);
    job_ids_clear(&call->ids);
    job_ids_clear(&call->arrays);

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
    if (call->fleet.amend)
        call->fleet.amend(call, reply);
    if (call->fleet.deliver) {
        call->fleet.deliver(call, reply, 0, NULL);
        call_free(call);
        return 0;
    }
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
    if (call->fleet.deliver)
        call->fleet.deliver(call, NULL, r, error);
    else
        request_fail(call->connection, &call->request, r, error);
    call_free(call);
    return 0;
}

int call_defer(Call *call, List *queue) {
    if (call->queue && call->queue != queue)
        list_remove(call->queue, &call->of_queue);
    call->queue = queue;
    list_append(queue, &call->of_queue);
    return 0;
}

int call_poll(Call *call, List *queue) {
    call->is_polling = true;
    return call_defer(call, queue);
}

int call_postpone(Call *call, List *queue) {
    call->is_postponed = true;
    call->kept = *call->arguments;
    *call->arguments = (CallArguments){};
    return call_defer(call, queue);
}

void calls_fail(List *queue, int r, const Error *error) {
    list_foreach (Call, call, queue, of_queue) {
        call_fail(call, r, error);
    }
}

int call_reply_when_stored(Call *call, Answer answer) {
    call->answer = answer;
    return call_defer(call, &call->agent->calls->committing);
}

int call_reply_when_applied(Call *call, Answer answer) {
    call->takes_effect = true;
    return call_reply_when_stored(call, answer);
}

bool calls_await_commit(const Agent *agent) {
    return agent->calls->committing.count > 0;
}

bool calls_can_wait(const Agent *agent) {
    list_foreach (Call, call, &agent->calls->committing, of_queue) {
        if (!call->takes_effect)
            return false;
    }
    return true;
}

static void calls_committed(Agent *agent, const Commit *commit, usec_t now) {
    const Error *failure = commit->failure;
    if (!commit->succeeded && !failure)
        return;
    list_foreach (Call, call, &agent->calls->committing, of_queue) {
        if (failure) {
            Error error;
            error_format(&error, "%s; %s", failure->message,
                         call->takes_effect
                             ? "the change is in force, but a restart of the agent would undo it"
                             : "nothing was accepted; try again when that is mended");
            call_fail(call, -EIO, &error);
        } else if (call->takes_effect) {
            call->flush = agent->flush_count;
            call->ticket = backlog_commit_ticket(agent);
            call->deadline = now + KERNEL_PATIENCE_USEC;
            call_defer(call, &agent->calls->applying);
        } else {
            call_reply(call, call->answer(call));
        }
    }
}

static bool is_being_applied(const Call *call) {
    modules_foreach (module, call->agent) {
        if (module->is_applying && module->is_applying(call))
            return true;
    }
    return false;
}

/* If the store fails meanwhile, it still has the backlog's notes. */
static bool is_being_stored(const Call *call) {
    return call->ticket > 0 && !transaction_failure(call->agent) &&
           (backlog_holds(call->agent, call->ticket) || history_is_trimming(call->agent, call->ticket));
}

static usec_t calls_settle(Agent *agent, usec_t now) {
    usec_t next = USEC_NEVER;
    list_foreach (Call, call, &agent->calls->applying, of_queue) {
        if (call->deadline > now && is_being_applied(call))
            next = MIN(next, call->deadline);
        else if (!is_being_stored(call))
            call_reply(call, call->answer(call));
    }
    return next;
}

int call_read_named_ids(Call *call, const json_t *request, size_t count_max, Error *error) {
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

static int add_tasks(Call *call, const StoredArray *array, unsigned states, Error *error) {
    Store *store = call->agent->store;
    size_t before = call->ids.count;
    job_ids_push(&call->arrays, array->id);
    if (store_list_tasks(store, array, states, &call->ids) < 0)
        return store_read_error(store, error);
    if (call->ids.count == before)
        job_ids_push(&call->ids, store_last_task(store, array));
    if (call->ids.count > BATCH_JOBS_MAX)
        return error_set(error, E2BIG, "one call takes at most %d jobs, tasks included; name fewer arrays",
                         BATCH_JOBS_MAX);
    return 0;
}

int call_expand_arrays(Call *call, unsigned states, Error *error) {
    Store *store = call->agent->store;
    CLEANUP(job_ids_clear) JobIds named = call->ids;
    call->ids = (JobIds){};
    JobId next = 0; /* array, so that most ids need no query */
    for (size_t i = 0; i < named.count; i++) {
        JobId id = named.items[i];
        StoredArray array = {};
        if (next < id)
            next = store_next_array(store, id - 1) ?: UINT64_MAX;
        int r = 0;
        if (id == next && store_get_array(store, id, &array) >= 0 &&
            client_may_see_array(call->client, array.uid))
            r = add_tasks(call, &array, states, error);
        else
            job_ids_push(&call->ids, id);
        if (r < 0)
            return r;
    }
    if (call->arrays.count == 0)
        return 0;
    job_ids_sort(&call->ids);
    return call_charge(call, call->request.bytes + call->ids.count * sizeof(JobId), error);
}

int call_read_ids(Call *call, const json_t *request, size_t count_max, Error *error) {
    int r = call_read_named_ids(call, request, count_max, error);
    return r < 0 ? r : call_expand_arrays(call, STATES_UNFINISHED, error);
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

int call_check_administrator(const Call *call, const char *deed, Error *error) {
    if (!client_may_see(call->client, geteuid()))
        return error_set(error, EPERM, "only root and the agent's own user can %s", deed);
    return 0;
}

int call_read_subject(Call *call, const json_t *request, uid_t default_uid, Error *error) {
    int64_t uid = default_uid;
    int r = json_get_integer(request, "uid", 0, EVERY_USER - 1, &uid, error);
    if (r < 0 || (r = json_get_bytes(request, "subject", &call->subject, error)) < 0)
        return r;
    if (!client_may_see(call->client, (uid_t)uid))
        return error_set(error, EPERM, "only root can reach another user's subjects");
    if ((r = client_confine_subject(call->client, &call->subject, error)) < 0)
        return r;
    call->uid = (uid_t)uid;
    r = call->subject ? label_check(call->subject, error) : 0;
    return r < 0 ? error_prefix(error, r, "subject") : 0;
}

const Module calls_module = {
    .state = {offsetof(Agent, calls), sizeof(Calls)},
    .committed = calls_committed,
    .settle = calls_settle,
};
