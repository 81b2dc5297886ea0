/* AddService, ListServices, ShowService, RestartService and RemoveService. */
#include <inttypes.h>

#include "agent/access/owners.h"
#include "agent/exec/job_row.h"
#include "agent/helpers/launch.h"
#include "agent/jobs/record.h"
#include "agent/jobs/submit.h"
#include "agent/rpc/methods.h"
#include "agent/services/report.h"
#include "agent/state/module.h"
#include "format/units.h"

static int read_name(const json_t *request, char **ret, Error *error) {
    int r = json_get_bytes(request, "name", ret, error);
    if (r <= 0)
        return r ?: error_set(error, EINVAL, "the request needs a \"name\"");
    return service_name_check(*ret, error);
}

/* Leaves its job in the call's ids. */
static int find_service(Call *call, const json_t *request, Service **ret, Error *error) {
    CLEANUP(freep) char *name = NULL;
    int64_t uid = call->client->identity.uid;
    int r;
    if ((r = read_name(request, &name, error)) < 0 ||
        (r = json_get_integer(request, "uid", 0, EVERY_USER - 1, &uid, error)) < 0)
        return r;
    if (!client_may_see(call->client, (uid_t)uid))
        return error_set(error, EPERM, "only root can reach another user's services");
    if (!(*ret = service_find(call->agent, (uid_t)uid, name)))
        return error_set(error, ENOENT, "%s no service \"%s\"; `nigh service list` shows them",
                         uid == call->client->identity.uid ? "you have" : "that user has", name);
    job_ids_push(&call->ids, (*ret)->id);
    return 0;
}

/* It may have been removed since the call came. */
static json_t *answer_service(Call *call) {
    const Service *service =
        service_of_job(call->agent, core_find_job(call->agent->core, call->ids.items[0]));
    return service ? service_describe(service) : json_pack("{s:I}", "job", (json_int_t)call->ids.items[0]);
}

static int check_room(const Agent *agent, uid_t uid, const char *name, Error *error) {
    const Service *same = service_find(agent, uid, name);
    if (same)
        return error_set(error, EINVAL,
                         service_state(same) == SERVICE_REMOVING
                             ? "your service \"%s\" is still being removed"
                             : "you have a service \"%s\" already; remove it first",
                         name);
    const User *user = core_find_user(agent->core, uid);
    int64_t services_max = agent_limits(agent, uid)->services_max;
    if ((int64_t)(user ? user->services.count : 0) >= services_max)
        return error_set(error, EDQUOT, "you may have %" PRId64 " service%s (services-max)", services_max,
                         services_max == 1 ? "" : "s");
    return 0;
}

static int read_spec(const json_t *request, Spec *spec, Error *error) {
    const json_t *job = json_object_get(request, "job");
    if (!json_is_object(job))
        return error_set(error, EINVAL, "the request needs a \"job\", which is an object");
    CLEANUP(freep) char *name = NULL;
    int r = read_name(request, &name, error);
    if (r < 0)
        return r;
    spec->service = string_copy(name);
    if ((r = spec_read(spec, job, error)) < 0)
        return r;
    if (!streq(spec->service, name) || !streq(spec->name ?: name, name))
        return error_set(error, EINVAL, "a service's job has the service's name");
    if (spec->input && streq(spec->input, SPEC_OWN_INPUT))
        return error_set(error, EINVAL, "stdin: a service reads its input at each start; name a file");
    return 0;
}

static int method_add(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    const Identity *identity = &call->client->identity;
    if (!owner_is_known(agent, identity->uid))
        return owner_await(call, identity->uid);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(origin_clear) Origin origin = {};
    const json_t *given = json_object_get(request, "origin");
    CLEANUP(freep) char *origin_text = given ? json_print(given) : string_copy("{}");
    int r;
    if ((r = owner_check(call, error)) < 0 || (r = read_spec(request, &spec, error)) < 0 ||
        (r = check_room(agent, identity->uid, spec.service, error)) < 0)
        return r;
    if ((r = launch_parse_origin(agent, origin_text, &origin, error)) < 0)
        return error_prefix(error, r, "origin");

    JobId id = 0;
    store_mark(agent->store);
    int64_t origin_id = store_add_origin(agent->store, identity, origin.directory, origin_text);
    r = service_submit(agent, identity->uid, origin_id, &spec, &id, error);
    store_unmark(agent->store, r >= 0);
    if (r < 0)
        return r;
    job_ids_push(&call->ids, id);
    return call_reply_when_stored(call, answer_service);
}

static int method_list(Call *call, const json_t *request, Error *error) {
    json_t *services = json_array();
    list_foreach (Service, service, services_all(call->agent), link) {
        if (client_may_see(call->client, service->job->user->uid))
            json_array_append_new(services, service_describe(service));
    }
    return call_reply(call, json_pack("{s:o}", "services", services));
}

static int method_show(Call *call, const json_t *request, Error *error) {
    Service *service;
    int r = find_service(call, request, &service, error);
    if (r < 0)
        return r;
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (job_load(call->agent, service->id, &job) < 0)
        return store_read_error(call->agent->store, error);
    json_t *reply = service_describe(service);
    json_object_set_new(reply, "record", call_job_record(call, &job));
    return call_reply(call, reply);
}

static int method_restart(Call *call, const json_t *request, Error *error) {
    Service *service;
    int r = find_service(call, request, &service, error);
    if (r < 0)
        return r;
    if (service_state(service) == SERVICE_REMOVING)
        return error_set(error, EINVAL, "the service \"%s\" is being removed", service->name);
    if (call->agent->core->draining && job_is_started(service->job))
        return error_set(error, EINVAL, "the agent is draining, so the service would not start again");
    service_restart(service, agent_now());
    return call_reply_when_applied(call, answer_service);
}

static int method_remove(Call *call, const json_t *request, Error *error) {
    Service *service;
    int r = find_service(call, request, &service, error);
    if (r < 0)
        return r;
    core_cancel(call->agent->core, service->job, WHY_CANCELLED, 0, agent_now());
    return call_reply_when_applied(call, answer_service);
}

static const Method methods[] = {
    {"AddService", method_add, STRINGS("name", "job", "origin"), .writes = true},
    {"ListServices", method_list, STRINGS(NULL)},
    {"ShowService", method_show, STRINGS("name", "uid")},
    {"RestartService", method_restart, STRINGS("name", "uid")},
    {"RemoveService", method_remove, STRINGS("name", "uid"), .makes_room = true},
    {},
};

const Module service_methods_module = {.methods = methods};
