/* From requests to methods. */
#include "agent/rpc/methods.h"

#include "agent/helpers/trial.h"
#include "agent/state/transaction.h"
#include "api/names.h"

#define REQUEST_BYTES_MAX ((size_t)4 << 20)
/* An open call with a token keeps its request in parsed form. */
#define TOKEN_REQUEST_VALUES_MAX 2000

typedef struct MethodEntry {
    const char *name;
    Method *method;
    const char *const *keys; /* of its request; NULL if it takes jobs and their origin instead */
    bool takes_stdio, takes_token, gives_file;
    bool writes; /* to the store, and not only by way of the core */
} MethodEntry;

static const MethodEntry methods[] = {
    {"Submit", method_submit, NULL, .writes = true},
    {"Run", method_run, NULL, .takes_stdio = true, .writes = true},
    {"Attach", method_attach, STRINGS("id"), .takes_stdio = true},
    {"Signal", method_signal, STRINGS("id", "signal")},
    {"Show", method_show, STRINGS("id")},
    {"Why", method_why, STRINGS("id")},
    {"List", method_list, STRINGS("after", "through", "mine", "ids", "keys")},
    {"Select", method_select,
     STRINGS("for", "name", "kind", "account", "states", "uid", "all_users", "after", "through")},
    {"Latest", method_latest, STRINGS(NULL)},
    {"Set", method_set, STRINGS("ids", "set", "unset"), .writes = true},
    {"Rerun", method_rerun, STRINGS("ids", "alone", "groups", "copies"), .writes = true},
    {"Clean", method_clean, STRINGS("ids", "states"), .writes = true},
    {"Overview", method_overview, STRINGS("subject", "uid", "offset", "limit")},
    {"ReadLog", method_read_log, STRINGS("id", "offset", "wait")},
    {"Wait", method_wait, STRINGS("ids", "all", "skip_missing")},
    {"WaitProgress", method_wait_progress, STRINGS(NULL)},
    {"MarkWaited", method_mark_waited, STRINGS("through"), .writes = true},
    {"Pause", method_pause, STRINGS("ids", "states")},
    {"Resume", method_resume, STRINGS("ids", "states")},
    {"Cancel", method_cancel, STRINGS("ids", "states")},
    {"SetContext", method_set_context, STRINGS("subject", "context", "uid", "at", "expires"), .writes = true},
    {"GetContextHistory", method_get_context_history, STRINGS("subject", "uid")},
    {"EraseContextHistory", method_erase_context_history, STRINGS("subject", "uid"), .writes = true},
    {"GetContext", method_get_context, STRINGS("subject", "uid")},
    {"AddTemplate", method_add_template, STRINGS("name", "job", "parameters", "origin", "replace"),
     .writes = true},
    {"RemoveTemplate", method_remove_template, STRINGS("name"), .writes = true},
    {"ListTemplates", method_list_templates, STRINGS(NULL)},
    {"ShowTemplate", method_show_template, STRINGS("name")},
    {"StartTemplate", method_start_template, STRINGS("name", "parameters", "for", "key"), .writes = true},
    {"AddTrigger", method_add_trigger,
     STRINGS("name", "template", "for", "on", "calendar", "before", "when", "parameters"), .writes = true},
    {"RemoveTrigger", method_remove_trigger, STRINGS("name"), .writes = true},
    {"ListTriggers", method_list_triggers, STRINGS(NULL)},
    {"SubmitWorkflow", method_submit_workflow,
     STRINGS("workflow", "budget", "deadline", "for", "when", "origin"), .writes = true},
    {"ShowWorkflow", method_show_workflow, STRINGS("id", "wait")},
    {"ListWorkflows", method_list_workflows, STRINGS("after")},
    {"CancelWorkflow", method_cancel_workflow, STRINGS("id"), .writes = true},
    {"Adopt", method_adopt, STRINGS("unit", "subject", "uid", "stop", "user")},
    {"Release", method_release, STRINGS("unit", "user")},
    {"ListUnits", method_list_units, STRINGS(NULL)},
    {"Events", method_events, STRINGS("after", "wait")},
    {"Subscribe", method_subscribe, STRINGS(NULL)},
    {"Unsubscribe", method_unsubscribe, STRINGS(NULL)},
    {"CreateToken", method_create_token, STRINGS("name", "scopes", "subject", "templates", "expires"),
     .writes = true},
    {"ListTokens", method_list_tokens, STRINGS(NULL)},
    {"RevokeToken", method_revoke_token, STRINGS("name", "uid"), .writes = true},
    {"WithToken", method_with_token, STRINGS("token", "method", "request"), .takes_token = true},
    {"OpenResult", method_open_result, STRINGS("id", "token"), .takes_token = true, .gives_file = true},
    {"Bill", method_bill, STRINGS("from", "to", "by")},
    {"Metrics", method_metrics, STRINGS(NULL)},
    {"Status", method_status, STRINGS(NULL)},
    {"TryStart", method_try_start, STRINGS(NULL)},
    {"ListPools", method_list_pools, STRINGS(NULL)},
    {"ListResources", method_list_resources, STRINGS(NULL)},
    {"SetAccount", method_set_account, STRINGS("name", "weight", "running_max"), .writes = true},
    {"ListAccounts", method_list_accounts, STRINGS(NULL)},
    {"GetPolicy", method_get_policy, STRINGS(NULL)},
    {"UsePolicy", method_use_policy, STRINGS("name", "text"), .writes = true},
    {"Reload", method_reload, STRINGS(NULL)},
    {"Drain", method_drain, STRINGS("off", "wait"), .writes = true},
    {"Shutdown", method_shutdown, STRINGS("keep_queued"), .writes = true},
};

static int read_message(Call *call, const MethodEntry *entry, const char **ret_text) {
    sd_bus_message *message = call->request.message;
    int r = entry->keys ? sd_bus_message_read(message, "s", ret_text)
                        : sd_bus_message_read(message, "ss", &call->lines, &call->origin);
    if (r >= 0 && entry->takes_stdio)
        r = sd_bus_message_read(message, "hhh", &call->stdio[0], &call->stdio[1], &call->stdio[2]);
    return r;
}

static int read_frame(Call *call, const Frame *frame, const MethodEntry *entry, const char **ret_text) {
    if (entry->takes_token || entry->method == method_subscribe)
        return -EPROTONOSUPPORT;
    /* The kernel drops those that the agent has no number for. */
    if (entry->takes_stdio && frame->fd_count < FRAME_FDS_MAX)
        return -EMFILE;
    memcpy(call->stdio, frame->fds, sizeof(call->stdio));
    const char *first = *(entry->keys ? ret_text : &call->lines) = frame_string(frame, 1);
    call->origin = frame_string(frame, 2);
    return first && (entry->keys || call->origin) ? 0 : -EBADMSG;
}

static int read_request(Call *call, const Frame *frame, const MethodEntry *entry, json_t **ret,
                        Error *error) {
    const char *text = NULL;
    int r = call->request.message ? read_message(call, entry, &text) : read_frame(call, frame, entry, &text);
    if (r < 0)
        return error_errno(error, r, "cannot read the request");
    size_t size = text ? strlen(text) : strlen(call->lines) + strlen(call->origin);
    if (text && size > REQUEST_BYTES_MAX)
        return error_set(error, E2BIG, "the request is larger than %zu MiB", REQUEST_BYTES_MAX >> 20);
    /* On the system bus nothing has been charged yet. */
    if ((r = call_charge(call, size, error)) < 0 || !text)
        return r;
    r = request_check_values(text, size, entry->takes_token ? TOKEN_REQUEST_VALUES_MAX : REQUEST_VALUES_MAX,
                             error);
    if (r >= 0)
        r = json_parse_object(text, size, ret, error);
    return r < 0 ? r : json_check_keys(*ret, entry->keys, error);
}

static const MethodEntry *find_method(const char *name) {
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (streq(methods[i].name, name))
            return &methods[i];
    return NULL;
}

static bool must_wait(const Call *call, const MethodEntry *entry) {
    return entry->writes &&
           (call->agent->calls[QUEUE_STORE_LOCK].count > 0 || !agent_lock_store(call->agent));
}

static int postpone(Call *call, const MethodEntry *entry, const json_t *request) {
    call->method = entry->name;
    call->arguments = json_incref((json_t *)request);
    return call_defer(call, QUEUE_STORE_LOCK);
}

void methods_resume(Agent *agent) {
    List *queue = &agent->calls[QUEUE_STORE_LOCK];
    for (Call *call; (call = list_first(queue, Call, of_queue));) {
        list_remove(TAKE(call->queue), &call->of_queue);
        CLEANUP(frame_clear) Frame frame = call->request.frame;
        call->request.frame = (Frame){frame.head};
        json_auto_t *request = TAKE(call->arguments);
        Error error;
        int r = find_method(call->method)->method(call, request, &error);
        if (r < 0)
            call_fail(call, r, &error);
    }
}

int methods_run(Call *call, const char *name, const json_t *request, Error *error) {
    const MethodEntry *entry = find_method(name);
    if (!entry)
        return error_set(error, ENOENT, "there is no method %s", name);
    int r = json_check_keys(request, entry->keys, error);
    if (r < 0)
        return r;
    return must_wait(call, entry) ? postpone(call, entry, request) : entry->method(call, request, error);
}

/* Calls with tokens are counted for the tokens' owners instead. */
static int check_caller(const Call *call, const MethodEntry *entry, const json_t *request, Error *error) {
    const Client *client = call->client;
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
    const MethodEntry *entry = find_method(name ?: "");
    /* A call that waits keeps neither the strings nor the descriptors of its frame. */
    CLEANUP(frame_clear) Frame frame = whole.frame;
    Call *call = call_new(client, (Request){whole.message, {frame.head}, whole.bytes});
    json_auto_t *request = NULL;
    Error error;
    if (!entry) {
        call_fail(call, error_set(&error, EINVAL, "the agent is older than this command; restart it"),
                  &error);
        return;
    }
    int r = read_request(call, &frame, entry, &request, &error);
    if (r >= 0)
        r = check_caller(call, entry, request, &error);
    if (r >= 0 && must_wait(call, entry)) {
        call->request.frame = frame;
        frame = (Frame){};
        r = postpone(call, entry, request);
    } else if (r >= 0) {
        r = entry->method(call, request, &error);
    }
    if (r < 0)
        call_fail(call, r, &error);
}

static sd_bus_vtable describe(const MethodEntry *entry, sd_bus_message_handler_t on_call) {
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

sd_bus_vtable *methods_describe(sd_bus_message_handler_t on_call) {
    sd_bus_vtable *vtable = NEW_ARRAY(sd_bus_vtable, COUNT_OF(methods) + 3), *next = vtable;
    *next++ = (sd_bus_vtable)SD_BUS_VTABLE_START(0);
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        *next++ = describe(&methods[i], on_call);
    *next++ = (sd_bus_vtable)SD_BUS_SIGNAL_WITH_NAMES(API_SIGNAL, "s", SD_BUS_PARAM(event), 0);
    *next = (sd_bus_vtable)SD_BUS_VTABLE_END;
    return vtable;
}
