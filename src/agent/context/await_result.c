/* AwaitResult and HangUp, which a gateway calls for a client that waits for a result. A connection that ends
 * says nothing of that client, since the gateway may only be restarting. */
#include "agent/context/abandoned.h"
#include "agent/exec/job_lookup.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"

static int read_job(Call *call, const json_t *request, JobId *ret, bool *ret_keeps, Error *error) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (!call->token_call)
        return error_set(error, EINVAL, "this method is called through WithToken; without a token, use Wait");
    int r = json_get_boolean(request, "keep", ret_keeps, error);
    if (r < 0 || (r = call_load_job(call, request, &job, error)) < 0)
        return r;
    *ret = job.id;
    return 0;
}

static int method_await_result(Call *call, const json_t *request, Error *error) {
    JobId id = 0;
    bool keeps = false;
    int r = read_job(call, request, &id, &keeps, error);
    if (r < 0)
        return r;
    bool steers = call_may_steer(call);
    call->token_call->attends = steers && !keeps ? id : 0;
    Job *job = core_find_job(call->agent->core, id);
    if (job && !job_is_ended(job) && !keeps && call_has_scope(call, SCOPE_CONTEXT))
        job_reclaim(call->agent, job, agent_now());
    json_auto_t *wait = must(json_pack("{s:[I], s:b}", "ids", (json_int_t)id, "needed", steers));
    return methods_run(call, "Wait", wait, error);
}

static int method_hang_up(Call *call, const json_t *request, Error *error) {
    JobId id = 0;
    bool keeps = false;
    /* Even if the job has since been given to a subject that the token cannot see. */
    int r = call_withdraw_wait(call, request, error);
    if (r < 0 || (r = read_job(call, request, &id, &keeps, error)) < 0)
        return r;
    if (!keeps && call_has_scope(call, SCOPE_CONTEXT) && !token_calls_attend(call->agent, id))
        job_abandon(call->agent, core_find_job(call->agent->core, id), agent_now());
    return call_reply(call, json_object());
}

static const Method methods[] = {
    {"AwaitResult", method_await_result, STRINGS("id", "keep"), .scope = SCOPE_READ},
    {"HangUp", method_hang_up, STRINGS("id", "keep", "call"), .scope = SCOPE_READ},
    {},
};

const Module await_result_module = {.methods = methods};
