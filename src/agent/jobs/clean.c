/* Clean. */
#include <inttypes.h>

#include "agent/context/erasure.h"
#include "agent/exec/job_lookup.h"
#include "agent/rpc/methods.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "store/cleanups.h"

static int method_clean(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    int r;
    if ((r = call_read_named_ids(call, request, API_PAGE_MAX, error)) < 0 ||
        (r = call_expand_arrays(call, STATES_ALL, error)) < 0 ||
        (r = call_narrow_ids(call, request, error)) < 0)
        return r;
    size_t stored = 0;
    for (size_t i = 0; i < call->ids.count; i++) {
        CLEANUP(stored_job_clear) StoredJob job = {};
        if ((r = call_find_job(call, call->ids.items[i], &job, error)) < 0)
            return r;
        if (!state_is_ended(job.progress.state))
            return error_set(error, EINVAL, "job %" PRIu64 " is still %s; cancel it, or wait for it", job.id,
                             job_state_names[job.progress.state]);
        bool cleaning = store_cleanup_is_pending(agent->store, job.id);
        if (cleaning && !json_object_get(request, "states"))
            return error_set(error, EINVAL,
                             "the --cleanup command of job %" PRIu64 " has not ended; try again once it has",
                             job.id);
        /* The core has an ended job only until its end is on disk. */
        if (!cleaning && !core_find_job(agent->core, job.id))
            call->ids.items[stored++] = job.id;
    }
    call->ids.count = stored;
    for (size_t i = 0; i < call->ids.count; i++) {
        store_forget_job(agent->store, call->ids.items[i]);
        history_drop_files(agent, call->ids.items[i]);
    }
    return call_reply_when_erased(call, call_answer_ids);
}

static const Method methods[] = {
    {"Clean", method_clean, STRINGS("ids", "states"), .writes = true},
    {},
};

const Module clean_module = {.methods = methods};
