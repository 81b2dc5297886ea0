#include "core/array.h"

#include "base/memory.h"
#include "core/internal.h"
#include "core/ties.h"

Array *core_find_array(const Core *core, JobId id) {
    Job probe;
    probe.id = id;
    Job *whole = core->arrays.count > 0 ? index_find(&core->arrays, &probe) : NULL;
    return whole ? whole->array : NULL;
}

Job *core_find_earlier(const Core *core, JobId id) {
    Array *array = core_find_array(core, id);
    return array ? &array->whole : core_find_job(core, id);
}

void core_set_array_cap(Core *core, Array *array, int64_t running_max) {
    array->running.capacity = running_max;
    limit_mark_dirty(core, &array->running);
}

static void follow_tasks(Array *array) {
    array->whole.progress.state = array->unfinished > 0 ? JOB_QUEUED
                                  : array->has_failed   ? JOB_FAILED
                                                        : JOB_DONE;
}

void array_restore_failure(Array *array) {
    array->has_failed = true;
    follow_tasks(array);
}

void array_count(const Job *job, int sign) {
    Array *array = job->array;
    if (!array)
        return;
    if (!job_is_ended(job))
        array->unfinished += (size_t)sign;
    if (!job_is_ended(job) && job->progress.attempt == 0)
        array->unstarted += (size_t)sign;
    array->has_failed |= job_is_ended(job) && job->progress.state != JOB_DONE;
    follow_tasks(array);
}

void array_join(Core *core, Job *job, JobId id) {
    Array *array = core_find_array(core, id);
    if (!array) {
        array = NEW(Array);
        array->whole = (Job){id, job->user, .array = array, .progress.proximity = PROXIMITY_NEAR};
        array->running = (Limit){NO_LIMIT, .why = WHY_ARRAY};
        index_add(&core->arrays, &array->whole);
    }
    job->array = array;
    array->last = job->id;
    array->holders++;
    array_count(job, 1);
}

void array_free(void *whole) {
    ties_free(((Job *)whole)->ties);
    free(((Job *)whole)->array);
}

void array_leave(Core *core, Job *job) {
    array_count(job, -1);
    Array *array = TAKE(job->array);
    if (!array || --array->holders > 0)
        return;
    /* The dependents of one that is taken back are taken back too. */
    for (TieKind kind; ties_take_dependent(core, &array->whole, &kind);)
        continue;
    if (array->whole.ties)
        list_remove(&core->unsettled, &array->whole.ties->unsettled);
    list_remove(&core->dirty_limits, &array->running.dirty);
    index_remove(&core->arrays, &array->whole);
    array_free(&array->whole);
}

void array_tie_tasks(Core *core, Array *array) {
    for (JobId id = array->whole.id + 1; !array->is_tied && id <= array->last; id++) {
        Job *task = core_find_job(core, id);
        if (task && !job_is_ended(task))
            core_tie(core, TIE_TASK, &array->whole, task);
    }
    array->is_tied = true;
}

Limit *job_cap(const Job *job, Cap cap) {
    return cap == CAP_ACCOUNT ? &job->account->running : job->array ? &job->array->running : NULL;
}
