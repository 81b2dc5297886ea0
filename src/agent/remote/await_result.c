/* AwaitResult and HangUp for a fleet's job. It is the dispatcher that puts the job out, and takes it back. */
#include "agent/fleet/job.h"
#include "agent/fleet/link.h"
#include "agent/remote/news.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"

static int tell_dispatcher(Call *call, const FleetJob *job, bool has_hung_up, Error *error) {
    json_t *reply = NULL;
    if (state_is_ended(job->state) || !call_has_scope(call, SCOPE_CONTEXT))
        return 1;
    return fleet_ask(call, "hang_up", json_pack("{s:I, s:b}", "id", (json_int_t)job->id, "on", has_hung_up),
                     &reply, error);
}

static int route_await_result(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (id == 0 || !call->token_call)
        return ROUTE_ON;
    bool keeps = false, steers = call_may_steer(call);
    int r = json_get_boolean(request, "keep", &keeps, error);
    if (r < 0)
        return r;
    FleetJob job;
    r = call_find_fleet_job(call, id, &job, error);
    if (r > 0 && !keeps)
        r = tell_dispatcher(call, &job, false, error);
    /* The wait checks the caller's rights itself, once the fleet is back. */
    if (r <= 0 && !fleet_failure_may_pass(r))
        return r;
    call->token_call->attends = r > 0 && steers && !keeps ? id : 0;
    json_auto_t *wait = must(json_pack("{s:[I], s:b}", "ids", (json_int_t)id, "needed", steers));
    return methods_run(call, "Wait", wait, error);
}

static int route_hang_up(Call *call, json_t *request, Error *error) {
    JobId id = request_fleet_id(request);
    if (id == 0 || !call->token_call)
        return ROUTE_ON;
    bool keeps = false;
    FleetJob job;
    int r = call_withdraw_wait(call, request, error);
    if (r < 0 || (r = json_get_boolean(request, "keep", &keeps, error)) < 0 ||
        (r = call_find_fleet_job(call, id, &job, error)) <= 0 ||
        (!keeps && !token_calls_attend(call->agent, id) &&
         (r = tell_dispatcher(call, &job, true, error)) <= 0))
        return r;
    return call_reply(call, json_object());
}

static const Route routes[] = {{"AwaitResult", route_await_result}, {"HangUp", route_hang_up}, {}};

const Module remote_await_module = {.routes = routes};
