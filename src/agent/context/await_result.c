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

/* Only one that came with the same token, on the same connection. */
static void withdraw(const Call *call, uint64_t cookie) {
    list_foreach (Call, other, &call->connection->calls, of_client) {
        uint64_t others = 0;
        if (other->is_polling && other->token_call &&
            token_calls_share(other->token_call, call->token_call) &&
            sd_bus_message_get_cookie(other->request.message, &others) >= 0 && others == cookie) {
            call_fail(other, -ECANCELED, &(Error){"its client has hung up"});
            return;
        }
    }
}

static int method_hang_up(Call *call, const json_t *request, Error *error) {
    JobId id = 0;
    int64_t cookie = 0;
    bool keeps = false;
    int r = json_get_integer(request, "call", 0, UINT32_MAX, &cookie, error);
    /* Even if the job has since been given to a subject that the token cannot see. */
    if (r > 0 && call->token_call)
        withdraw(call, (uint64_t)cookie);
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
