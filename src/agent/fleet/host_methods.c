/* The methods that show a fleet and its hosts, and that drain and remove those. */
#include "agent/fleet/link.h"
#include "agent/state/module.h"
#include "format/invitation.h"

/* What cannot be reached is part of the answer, not a failure. */
static int method_show_fleet(Call *call, const json_t *request, Error *error) {
    const Membership *membership = fleet_membership(call->agent);
    if (!membership)
        return call_reply(call, must(json_pack("{s:n}", "host")));
    json_t *connection = NULL, *status = NULL;
    int r = fleet_ask(call, "connection_facts", must(json_object()), &connection, error);
    if (r > 0)
        r = fleet_ask(call, "fleet_status", must(json_object()), &status, error);
    if (r == 0)
        return 0;
    json_t *reply = must(status ? json_copy(status) : json_object());
    json_object_update(reply, connection);
    json_put_bytes(reply, "host", membership->host);
    json_put_bytes(reply, "fleet", membership->fleet);
    json_object_set_new(reply, "linked", json_boolean(fleet_is_linked(call->agent)));
    json_put_strv(reply, "shared_directories", &call->agent->config.shared_directories);
    json_put_bytes(reply, "error", r < 0 ? error->message : NULL);
    return call_reply(call, reply);
}

/* Takes the body. */
static int pass_on(Call *call, const char *name, json_t *body, Error *error) {
    json_t *reply = NULL;
    int r = fleet_ask(call, name, must(body), &reply, error);
    return r <= 0 ? r : call_reply(call, json_incref(reply));
}

static int method_list_hosts(Call *call, const json_t *request, Error *error) {
    bool all = false;
    int r = json_get_boolean(request, "all", &all, error);
    /* A program gets an empty list where a person gets advice. */
    if (r >= 0 && call->token_call && !call->agent->is_in_fleet)
        return call_reply(call, must(json_pack("{s:[]}", "hosts")));
    return r < 0 ? r : pass_on(call, "hosts", json_pack("{s:b}", "all", all), error);
}

static int read_host(const json_t *request, char **ret, Error *error) {
    CLEANUP(freep) char *typed = NULL;
    int r = json_get_bytes(request, "host", &typed, error);
    return r < 0 ? r : parse_host_name(typed ?: "", ret, error);
}

static int method_drain_host(Call *call, const json_t *request, Error *error) {
    CLEANUP(freep) char *host = NULL;
    bool off = false;
    int r = read_host(request, &host, error);
    if (r < 0 || (r = json_get_boolean(request, "off", &off, error)) < 0)
        return r;
    return pass_on(call, "drain_host", json_pack("{s:s,s:b}", "host", host, "off", off), error);
}

static int method_remove_host(Call *call, const json_t *request, Error *error) {
    CLEANUP(freep) char *host = NULL;
    int r = read_host(request, &host, error);
    return r < 0 ? r : pass_on(call, "remove_host", json_pack("{s:s}", "host", host), error);
}

static const Method methods[] = {
    {"ShowFleet", method_show_fleet, (const char *const[]){NULL}},
    {"ListHosts", method_list_hosts, STRINGS("all"), .scope = SCOPE_READ},
    {"DrainHost", method_drain_host, STRINGS("host", "off"), .administers = "drain a host"},
    {"RemoveHost", method_remove_host, STRINGS("host"), .administers = "remove a host"},
    {},
};

const Module host_methods_module = {.methods = methods};
