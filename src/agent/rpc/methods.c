#include "agent/rpc/methods.h"

#include "agent/rpc/token_call.h"
#include "agent/state/module.h"
#include "agent/state/transaction.h"
#include "api/names.h"

#define REQUEST_BYTES_MAX ((size_t)4 << 20)
/* An open call with a token keeps its request in parsed form. */
#define TOKEN_REQUEST_VALUES_MAX 2000

typedef struct Methods {
    List awaiting_lock; /* the calls that write keep their order */
    bool is_resuming;
} Methods;

static int read_message(Call *call, const Method *entry, const char **ret_text) {
    sd_bus_message *message = call->request.message;
    int r = entry->keys
                ? sd_bus_message_read(message, "s", ret_text)
                : sd_bus_message_read(message, "ss", &call->arguments->lines, &call->arguments->origin);
    if (r >= 0 && entry->takes_stdio)
        r = sd_bus_message_read(message, "hhh", &call->arguments->stdio[0], &call->arguments->stdio[1],
                                &call->arguments->stdio[2]);
    return r;
}

static int read_frame(Call *call, const Method *entry, const char **ret_text) {
    const Frame *frame = &call->arguments->frame;
    if (entry->takes_token || entry->needs_bus)
        return -EPROTONOSUPPORT;
    /* The kernel drops those that the agent has no number for. */
    if (entry->takes_stdio && frame->fd_count < FRAME_FDS_MAX)
        return -EMFILE;
    memcpy(call->arguments->stdio, frame->fds, sizeof(call->arguments->stdio));
    *ret_text = frame_string(frame, 1);
    if (entry->keys)
        return *ret_text ? 0 : -EBADMSG;
    call->arguments->lines = TAKE(*ret_text);
    call->arguments->origin = frame_string(frame, 2);
    return call->arguments->lines && call->arguments->origin ? 0 : -EBADMSG;
}

static int read_request(Call *call, const Method *entry, Error *error) {
    json_t **request = &call->arguments->request;
    const char *text = NULL;
    int r = call->request.message ? read_message(call, entry, &text) : read_frame(call, entry, &text);
    if (r < 0)
        return error_errno(error, r, "cannot read the request");
    size_t size = strlen(text ?: call->arguments->lines ?: "") + strlen(call->arguments->origin ?: "");
    if (text && size > REQUEST_BYTES_MAX)
        return error_set(error, E2BIG, "the request is larger than %zu MiB", REQUEST_BYTES_MAX >> 20);
    /* On the system bus nothing has been charged yet. */
    if ((r = call_charge(call, size, error)) < 0 || !text)
        return r;
    r = request_check_values(text, size, entry->takes_token ? TOKEN_REQUEST_VALUES_MAX : REQUEST_VALUES_MAX,
                             error);
    if (r >= 0)
        r = json_parse_object(text, size, request, error);
    return r < 0 ? r : json_check_keys(*request, entry->keys, error);
}

const Method *method_find(const Agent *agent, const char *name) {
    modules_foreach (module, agent) {
        for (const Method *entry = module->methods; entry && entry->name; entry++)
            if (streq(entry->name, name))
                return entry;
    }
    return NULL;
}

static int route(Call *call, const Method *entry, const json_t *request, Error *error) {
    modules_foreach (module, call->agent) {
        for (const Route *row = module->routes; row && row->method; row++) {
            if (call->fleet.stays_here || !streq(row->method, entry->name))
                continue;
            int r = row->run(call, (json_t *)request, error);
            if (r != ROUTE_ON)
                return r;
        }
    }
    return ROUTE_ON;
}

static int run(Call *call, const Method *entry, const json_t *request, Error *error) {
    Methods *self = call->agent->methods;
    int r = entry->administers ? call_check_administrator(call, entry->administers, error) : 0;
    if (r < 0 || (call->agent->is_in_fleet && (r = route(call, entry, request, error)) != ROUTE_ON))
        return r;
    if (entry->writes && !self->is_resuming &&
        (self->awaiting_lock.count > 0 || !transaction_lock(call->agent, agent_now())))
        return call_postpone(call, &self->awaiting_lock);
    return entry->run(call, request, error);
}

int methods_run(Call *call, const char *name, const json_t *request, Error *error) {
    const Method *entry = method_find(call->agent, name);
    if (!entry)
        return error_set(error, ENOENT, "there is no method %s", name);
    int r = json_check_keys(request, entry->keys, error);
    return r < 0 ? r : run(call, entry, request, error);
}

void call_resume(Call *call) {
    CLEANUP(call_arguments_clear) CallArguments arguments = call->kept;
    call->kept = (CallArguments){};
    call->arguments = &arguments;
    call->is_postponed = false;
    list_remove(TAKE(call->queue), &call->of_queue);
    /* Its token is checked again. */
    token_call_free(TAKE(call->token_call));
    call->client = call->connection;
    Error error;
    int r = run(call, call->method, arguments.request, &error);
    if (r < 0)
        call_fail(call, r, &error);
}

void calls_resume(List *queue) {
    for (size_t count = queue->count; count > 0 && queue->count > 0; count--)
        call_resume(list_first(queue, Call, of_queue));
}

static void methods_advance(Agent *agent, usec_t now) {
    Methods *self = agent->methods;
    if (self->awaiting_lock.count == 0 || !transaction_may_write(agent))
        return;
    self->is_resuming = true;
    calls_resume(&self->awaiting_lock);
    self->is_resuming = false;
}

/* Calls with tokens are counted for the tokens' owners instead. */
static int check_caller(const Call *call, const Method *entry, const json_t *request, Error *error) {
    const Client *client = call->client;
    if (client->is_fleet && !streq(entry->name, FLEET_LINE_METHOD))
        return error_set(error, EPERM, "the fleet's account can only run nigh-fleet");
    if (entry->takes_token && (client->is_gateway || json_object_get(request, "token")))
        return 0;
    if (client->is_gateway)
        return error_set(error, EPERM, "the gateway's account can call only WithToken and OpenResult");
    if (client->calls.count > OPEN_CALLS_MAX)
        return error_set(error, EDQUOT, OPEN_CALLS_REFUSAL, OPEN_CALLS_MAX);
    return 0;
}

void methods_call(Client *client, Request whole) {
    const char *name =
        whole.message ? sd_bus_message_get_member(whole.message) : frame_string(&whole.frame, 0);
    const Method *entry = method_find(client->agent, name ?: "");
    /* Unless it is put off, a call that waits keeps neither the strings nor the descriptors of its frame. */
    CLEANUP(call_arguments_clear) CallArguments arguments = {whole.frame};
    Call *call = call_new(client, (Request){whole.message, {whole.frame.head}, whole.bytes});
    call->method = entry;
    call->arguments = &arguments;
    Error error;
    int r = entry ? read_request(call, entry, &error)
                  : error_set(&error, EINVAL, "the agent is older than this command; restart it");
    if (!entry || r < 0 || (r = check_caller(call, entry, arguments.request, &error)) < 0 ||
        (r = run(call, entry, arguments.request, &error)) < 0)
        call_fail(call, r, &error);
}

static sd_bus_vtable describe(const Method *entry, sd_bus_message_handler_t on_call) {
    static const char *const signatures[2][2] = {{"ss", "sshhh"}, {"s", "shhh"}};
    static const char *const names[2][2] = {
        {"jobs\0origin\0reply\0", "jobs\0origin\0stdin\0stdout\0stderr\0reply\0"},
        {"request\0reply\0", "request\0stdin\0stdout\0stderr\0reply\0"},
    };
    bool json = entry->keys;
    sd_bus_vtable method = SD_BUS_METHOD(entry->name, signatures[json][entry->takes_stdio], "s", on_call,
                                         SD_BUS_VTABLE_UNPRIVILEGED);
    method.x.method.names = names[json][entry->takes_stdio];
    if (entry->gives_file) {
        method.x.method.result = "sh";
        method.x.method.names = "request\0reply\0file\0";
    }
    return method;
}

sd_bus_vtable *methods_describe(const Agent *agent, sd_bus_message_handler_t on_call) {
    size_t count = 0;
    modules_foreach (module, agent) {
        for (const Method *entry = module->methods; entry && entry->name; entry++)
            count++;
    }
    sd_bus_vtable *vtable = NEW_ARRAY(sd_bus_vtable, count + 3), *next = vtable;
    *next++ = (sd_bus_vtable)SD_BUS_VTABLE_START(0);
    modules_foreach (module, agent) {
        for (const Method *entry = module->methods; entry && entry->name; entry++)
            *next++ = describe(entry, on_call);
    }
    *next++ = (sd_bus_vtable)SD_BUS_SIGNAL_WITH_NAMES(API_SIGNAL, "s", SD_BUS_PARAM(event), 0);
    *next = (sd_bus_vtable)SD_BUS_VTABLE_END;
    return vtable;
}

const Module methods_module = {
    .state = {offsetof(Agent, methods), sizeof(Methods)},
    .advance = methods_advance,
};
