/* Adopt, Release and ListUnits. */
#include "agent/rpc/methods.h"
#include "agent/units/adopted.h"
#include "format/unit_name.h"

static const char *state_name(const UnitFacts *facts) {
    if (!facts->active_state)
        return "unknown";
    if (unit_is_active(facts))
        return unit_is_frozen(facts) ? facts->freezer_state : "running";
    return unit_is_loaded(facts) ? facts->active_state : "gone";
}

json_t *adopted_to_json(const Adopted *unit) {
    const Adoption *row = &unit->row;
    bool has_weight = unit_is_loaded(&unit->facts) && unit->facts.weight != UINT64_MAX;
    const char *problem = unit->refusal.message[0] ? unit->refusal.message : unit->failure.message;
    json_t *object = must(json_pack(
        "{s:s, s:s, s:I, s:s, s:o, s:b}", "unit", row->unit, "state", state_name(&unit->facts), "uid",
        (json_int_t)row->uid, "proximity", proximity_names[row->proximity], "weight",
        has_weight ? json_integer((json_int_t)unit->facts.weight) : json_null(), "stop", row->stop));
    json_put_bytes(object, "for", row->subject);
    json_put_bytes(object, "problem", *problem ? problem : NULL);
    return object;
}

/* Root's agent never speaks to a user's manager, which is that user's to replace with anything. */
static int check_manager(const Call *call, const json_t *request, Error *error) {
    bool user = false;
    int r = json_get_boolean(request, "user", &user, error);
    if (r < 0)
        return r;
    if (geteuid() == 0 && user)
        return error_set(error, EPERM,
                         "the system's agent does not reach a user's units; run your own with `systemctl "
                         "--user start nighd`");
    if (geteuid() == 0 && !client_is_root(call->client))
        return error_set(error, EPERM,
                         "only root can adopt or release a system unit; for your own, add --user");
    if (geteuid() != 0 && !user)
        return error_set(error, EPERM,
                         "this agent is not root's, and reaches only its user's units; add --user");
    return call_check_administrator(call, "adopt or release its units", error);
}

static int read_unit(const Call *call, const json_t *request, char **ret, Error *error) {
    CLEANUP(freep) char *text = NULL;
    int r = check_manager(call, request, error);
    if (r < 0 || (r = json_get_bytes(request, "unit", &text, error)) < 0)
        return r;
    return text ? unit_name_parse(text, ret, error)
                : error_set(error, EINVAL, "the request needs a \"unit\"");
}

static int await(Call *call, Adopted *unit) {
    call->queue = &unit->calls;
    list_append(call->queue, &call->of_queue);
    return 0;
}

int method_adopt(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    CLEANUP(freep) char *name = NULL;
    bool stop = false;
    int r;
    if ((r = read_unit(call, request, &name, error)) < 0 ||
        (r = call_read_subject(call, request, call->client->identity.uid, error)) < 0 ||
        (r = json_get_boolean(request, "stop", &stop, error)) < 0)
        return r;
    if (!call->subject)
        return error_set(error, EINVAL, "the request needs a \"subject\"");
    if (unit_name_is_vital(name))
        return error_set(error, EPERM, "nigh or the host depends on %s", name);
    if (adopted_find(agent, name))
        return error_set(error, EINVAL, "%s is adopted already; release it first", name);
    if (agent->adopted.count >= ADOPTED_MAX)
        return error_set(error, EDQUOT, "an agent can adopt %d units; release some", ADOPTED_MAX);
    const Subject *subject = core_find_subject(agent->core, call->uid, call->subject);
    Adoption row = {name, call->uid, call->subject, subject ? subject->proximity : PROXIMITY_DISTANT, stop};
    return await(call, adopted_new(agent, &row, ADOPTED_CHECKING));
}

int method_release(Call *call, const json_t *request, Error *error) {
    CLEANUP(freep) char *name = NULL;
    int r = read_unit(call, request, &name, error);
    if (r < 0)
        return r;
    Adopted *unit = adopted_find(call->agent, name);
    if (!unit || unit->phase < ADOPTED_FOLLOWING)
        return error_set(error, ENOENT, "%s is not adopted; `nigh units` lists those that are", name);
    if (unit->phase == ADOPTED_FOLLOWING)
        unit->phase = ADOPTED_RESTORING;
    unit->stale = true;
    unit->retry_at = 0;
    return await(call, unit);
}

int method_list_units(Call *call, const json_t *request, Error *error) {
    json_t *units = json_array();
    list_foreach (Adopted, unit, &call->agent->adopted, of_agent) {
        if (unit->phase != ADOPTED_CHECKING && client_may_see(call->client, unit->row.uid))
            json_array_append_new(units, adopted_to_json(unit));
    }
    return call_reply(call, json_pack("{s:o}", "units", units));
}
