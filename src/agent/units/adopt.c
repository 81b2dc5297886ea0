/* Adopt, Release and ListUnits. */
#include "agent/context/subject_facts.h"
#include "agent/exec/keeper.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/units/adopted.h"
#include "format/health.h"
#include "format/json.h"
#include "format/spec.h"
#include "format/unit_name.h"
#include "format/units.h"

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

static int read_sleep(const Agent *agent, const json_t *request, usec_t *ret_idle, char **ret_health,
                      Error *error) {
    CLEANUP(freep) char *idle = NULL;
    int r;
    if ((r = json_get_bytes(request, "idle", &idle, error)) < 0 ||
        (r = json_get_bytes(request, "health", ret_health, error)) < 0)
        return r;
    if (!idle)
        return *ret_health ? error_set(error, EINVAL, "\"health\" needs \"idle\"") : 0;
    if ((r = parse_duration(idle, ret_idle, error)) < 0)
        return error_prefix(error, r, "idle");
    if (*ret_idle < SLEEP_LEAST_USEC)
        return error_set(error, EINVAL, "idle: must be at least %s", format_duration(SLEEP_LEAST_USEC).text);
    if (*ret_health && (r = health_parse(*ret_health, &(Health){}, error)) < 0)
        return error_prefix(error, r, "health");
    if (keeper_is_first_release(agent))
        return error_set(error, EOPNOTSUPP, "the keeper is too old to wake a unit; %s",
                         keeper_upgrade_advice(agent));
    return 0;
}

static int method_adopt(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    CLEANUP(freep) char *name = NULL, *health = NULL;
    usec_t idle_usec = 0;
    bool stop = false;
    int r;
    if ((r = read_unit(call, request, &name, error)) < 0 ||
        (r = call_read_subject(call, request, call->client->identity.uid, error)) < 0 ||
        (r = json_get_boolean(request, "stop", &stop, error)) < 0 ||
        (r = read_sleep(agent, request, &idle_usec, &health, error)) < 0)
        return r;
    if (!call->subject && !idle_usec)
        return error_set(error, EINVAL, "the request needs a \"subject\" or \"idle\"");
    if (stop && idle_usec)
        return error_set(error, EINVAL, "a unit that sleeps when idle is never stopped");
    if (!call->subject)
        call->subject = unit_name_shorten(name);
    if (idle_usec && (r = subject_check_room(agent, call->uid, call->subject, error)) < 0)
        return r;
    if (unit_name_is_vital(name))
        return error_set(error, EPERM, "nigh or the host depends on %s", name);
    if (adopted_find(agent, name))
        return error_set(error, EINVAL, "%s is adopted already; release it first", name);
    if (adopted_all(agent)->count >= ADOPTED_MAX)
        return error_set(error, EDQUOT, "an agent can adopt %d units; release some", ADOPTED_MAX);
    const Subject *subject = idle_usec ? NULL : core_find_subject(agent->core, call->uid, call->subject);
    Adoption row = {name,
                    call->uid,
                    call->subject,
                    subject ? subject->proximity : PROXIMITY_DISTANT,
                    stop,
                    .idle_usec = idle_usec,
                    .health = health};
    return call_defer(call, &adopted_new(agent, &row, ADOPTED_CHECKING)->calls);
}

static int method_release(Call *call, const json_t *request, Error *error) {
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
    return call_defer(call, &unit->calls);
}

static int method_list_units(Call *call, const json_t *request, Error *error) {
    json_t *units = json_array();
    list_foreach (Adopted, unit, adopted_all(call->agent), of_agent) {
        if (unit->phase != ADOPTED_CHECKING && client_may_see(call->client, unit->row.uid))
            json_array_append_new(units, adopted_to_json(unit));
    }
    return call_reply(call, json_pack("{s:o}", "units", units));
}

static const Method methods[] = {
    {"Adopt", method_adopt, STRINGS("unit", "subject", "uid", "stop", "user", "idle", "health")},
    {"Release", method_release, STRINGS("unit", "user"), .makes_room = true},
    {"ListUnits", method_list_units, STRINGS(NULL)},
    {},
};

const Module adopt_module = {.methods = methods};
