/* The administrator's methods that read, store and end this host's membership of a fleet. */
#include "agent/fleet/link.h"
#include "agent/state/module.h"
#include "base/log.h"

static int method_read_membership(Call *call, const json_t *request, Error *error) {
    const Membership *membership = fleet_membership(call->agent);
    bool secrets = false;
    int r = json_get_boolean(request, "secrets", &secrets, error);
    if (r < 0)
        return r;
    json_t *reply = must(json_object());
    json_put_bytes(reply, "fleet_user", call->agent->config.fleet_user);
    json_put_bytes(reply, "host", membership ? membership->host : NULL);
    if (secrets && membership)
        json_object_set_new(reply, "membership", membership_to_json(membership));
    return call_reply(call, reply);
}

static int method_store_membership(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    if (fleet_membership(agent))
        return error_set(error, EINVAL, "this host is in a fleet already, as %s",
                         fleet_membership(agent)->host);
    CLEANUP(membership_clear) Membership membership = {};
    int r = membership_read(json_object_get(request, "membership"), &membership, error);
    if (r < 0)
        return error_prefix(error, r, "membership");
    if ((r = fleet_set_membership(agent, &membership, error)) < 0)
        return r;
    log_info("joined a fleet as %s", fleet_membership(agent)->host);
    return call_reply(call, must(json_object()));
}

/* The database hears of it first, since afterwards this host cannot tell it. */
static int method_leave_fleet(Call *call, const json_t *request, Error *error) {
    bool force = false;
    json_t *answer = NULL;
    int r = json_get_boolean(request, "force", &force, error);
    if (r < 0 ||
        (r = fleet_ask(call, "leave", must(json_pack("{s:b}", "force", force)), &answer, error)) == 0)
        return r;
    const Membership *membership = fleet_membership(call->agent);
    if (!membership || (r == -EAGAIN && !force))
        return r < 0 ? r : error_set(error, EINVAL, "this host has just left its fleet");
    if (r < 0 && !force)
        return error_prefix(error, r, "cannot tell the fleet, and only --force leaves without doing so");
    if (!call->userdata) {
        call_set_userdata(call, NEW(bool), free);
        return fleet_put_off(call);
    }
    json_auto_t *reply = must(json_pack("{s:s,s:b}", "host", membership->host, "fleet_knows", r > 0));
    if ((r = fleet_set_membership(call->agent, NULL, error)) < 0)
        return r;
    log_info("left the fleet");
    return call_reply(call, TAKE(reply));
}

static const Method methods[] = {
    {"LeaveFleet", method_leave_fleet, STRINGS("force"), .administers = "leave a fleet"},
    {"ReadMembership", method_read_membership, STRINGS("secrets"), .administers = "set up a fleet"},
    {"StoreMembership", method_store_membership, STRINGS("membership"), .administers = "set up a fleet"},
    {},
};

const Module membership_methods_module = {.methods = methods};
