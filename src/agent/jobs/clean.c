/* Clean. */
#include <inttypes.h>

#include "agent/context/erasure.h"
#include "agent/exec/job_lookup.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/sliced_call.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "api/names.h"
#include "store/cleanups.h"

/* Every job is checked before the first goes. */
typedef struct Cleaning {
    SlicedCall work;
    bool is_selection; /* so a job that cannot go yet is left out */
    size_t checked, chosen, dropped;
} Cleaning;

static int check_next(Cleaning *self, Error *error) {
    Call *call = self->work.call;
    JobId id = call->ids.items[self->checked];
    /* The core has an ended job only until its end is on disk. */
    const Job *live = core_find_job(call->agent->core, id);
    CLEANUP(stored_job_clear) StoredJob job = {};
    int r = call_find_job(call, id, &job, error);
    bool has_been_trimmed = r == -ENOENT && self->work.is_resumed && call->arrays.count > 0;
    if (r < 0 && !has_been_trimmed)
        return r;
    if (r >= 0 && !state_is_ended(job.progress.state))
        return error_set(error, EINVAL, "job %" PRIu64 " is still %s; cancel it, or wait for it", id,
                         job_state_names[job.progress.state]);
    if (live && live->deferred)
        return STEP_LATER;
    bool cleaning = store_cleanup_is_pending(call->agent->store, id);
    if (cleaning && !self->is_selection)
        return error_set(error, EINVAL,
                         "the --cleanup command of job %" PRIu64 " has not ended; try again once it has", id);
    if (r >= 0 && !cleaning && !live)
        call->ids.items[self->chosen++] = id;
    self->checked++;
    return STEP_MORE;
}

static int cleaning_step(SlicedCall *work, Error *error) {
    Cleaning *self = CONTAINER_OF(work, Cleaning, work);
    const JobIds *ids = &work->call->ids;
    if (self->checked < ids->count)
        return check_next(self, error);
    if (self->dropped == self->chosen)
        return STEP_DONE;
    JobId id = ids->items[self->dropped++];
    store_forget_job(work->agent->store, id);
    history_drop_files(work->agent, id);
    work->if_cut_short = "not all were removed; try again when that is mended";
    return STEP_MORE;
}

static int cleaning_finish(SlicedCall *work, Call *call, Error *error) {
    call->ids.count = CONTAINER_OF(work, Cleaning, work)->chosen;
    return call_reply_when_erased(call, call_answer_ids);
}

static void cleaning_free(SlicedCall *work) {
    free(CONTAINER_OF(work, Cleaning, work));
}

static int method_clean(Call *call, const json_t *request, Error *error) {
    int r;
    if ((r = call_read_named_ids(call, request, API_PAGE_MAX, error)) < 0 ||
        (r = call_expand_arrays(call, STATES_ALL, error)) < 0 ||
        (r = call_narrow_ids(call, request, error)) < 0)
        return r;
    Cleaning *self = NEW(Cleaning);
    *self = (Cleaning){
        {cleaning_step, cleaning_finish, cleaning_free, "nothing was removed; try again when that is mended"},
        .is_selection = json_object_get(request, "states")};
    return call_in_slices(call, &self->work, error);
}

static const Method methods[] = {
    {"Clean", method_clean, STRINGS("ids", "states"), .writes = true},
    {},
};

const Module clean_module = {.methods = methods};
