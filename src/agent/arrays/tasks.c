#include "agent/arrays/tasks.h"

Tasks *tasks_free(Tasks *tasks) {
    if (!tasks)
        return NULL;
    spec_clear(&tasks->spec);
    index_set_clear(&tasks->indices);
    counterparts_clear(&tasks->counterparts);
    free(tasks);
    return NULL;
}

DEFINE_CLEANUP(Tasks *, tasks_free)

int tasks_new(Submitter *submitter, const Spec *spec, Tasks **ret, Error *error) {
    CLEANUP(tasks_freep) Tasks *tasks = NEW(Tasks);
    tasks->spec = spec_copy(spec);
    free(TAKE(tasks->spec.array));
    int r = array_parse(spec->array, &tasks->indices, &tasks->cap, error);
    if (r < 0)
        return r;
    if (tasks->indices.count == 0)
        return error_set(error, EINVAL, "array: give indices before the cap, such as 1-100%%4");
    if ((r = dependencies_resolve(submitter, &tasks->spec, error)) < 0 ||
        (r = counterparts_load(submitter, &tasks->spec.after_each, &tasks->counterparts, error)) < 0)
        return r;
    *ret = TAKE(tasks);
    return 0;
}

int tasks_take(Tasks *tasks, const Agent *agent, Spec *ret, Error *error) {
    *ret = spec_copy(&tasks->spec);
    ret->array_index = index_set_at(&tasks->indices, tasks->next++);
    return counterparts_find(agent, &tasks->counterparts, ret->array_index,
                             &ret->after[DEPENDENCY_SUCCESS].ids, error);
}

int tasks_check_size(const Tasks *tasks, const Accepted *accepted, Error *error) {
    size_t left = tasks_left(tasks);
    if (accepted->jobs + left > BATCH_JOBS_MAX ||
        accepted->bytes + left * accepted->last_bytes > BATCH_BYTES_MAX)
        return error_set(error, E2BIG,
                         "array: one call takes %d jobs and %zu MiB, and each task has the command and its "
                         "options; split the array, or put the command in a script",
                         BATCH_JOBS_MAX, BATCH_BYTES_MAX >> 20);
    return 0;
}
