#include "agent/rpc/deferral.h"

#include "agent/rpc/token_call.h"

struct Deferral {
    const char *method;
    json_t *request;
};

void deferral_free(Deferral *deferral) {
    if (!deferral)
        return;
    json_decref(deferral->request);
    free(deferral);
}
DEFINE_CLEANUP(Deferral *, deferral_free)

int call_postpone(Call *call, List *calls, const char *method, const json_t *request) {
    call->deferral = NEW(Deferral);
    *call->deferral = (Deferral){method, json_incref((json_t *)request)};
    call->queue = calls;
    list_append(calls, &call->of_queue);
    return 0;
}

static void resume(Call *call) {
    CLEANUP(deferral_freep) Deferral *deferral = TAKE(call->deferral);
    list_remove(TAKE(call->queue), &call->of_queue);
    /* Its token is checked again. */
    token_call_free(TAKE(call->token_call));
    call->client = call->connection;
    Error error;
    int r = methods_run(call, deferral->method, deferral->request, &error);
    if (r < 0)
        call_fail(call, r, &error);
}

void calls_resume(List *calls) {
    for (size_t count = calls->count; count > 0 && calls->count > 0; count--)
        resume(list_first(calls, Call, of_queue));
}

void calls_fail(List *calls, int r, const Error *error) {
    list_foreach (Call, call, calls, of_queue) {
        call_fail(call, r, error);
    }
}
