/* AwaitResult and HangUp for a fleet's job. The wait puts the job ahead while it is open, and a hang-up ends
 * no more than that. */
#include "agent/fleet/job.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"

static int route_await_result(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (id == 0 || !call->token_call)
        return ROUTE_ON;
    FleetJob job;
    int r = json_get_boolean(request, "keep", &(bool){0}, error);
    if (r < 0 || (r = call_find_fleet_job(call, id, &job, error)) <= 0)
        return r;
    json_auto_t *wait =
        must(json_pack("{s:[I], s:b}", "ids", (json_int_t)id, "needed", call_may_steer(call)));
    return methods_run(call, "Wait", wait, error);
}

static int route_hang_up(Call *call, json_t *request, Error *error) {
    if (request_fleet_id(request) == 0 || !call->token_call)
        return ROUTE_ON;
    int r = call_withdraw_wait(call, request, error);
    return r < 0 ? r : call_reply(call, json_object());
}

static const Route routes[] = {{"AwaitResult", route_await_result}, {"HangUp", route_hang_up}, {}};

const Module remote_await_module = {.routes = routes};
