#include "format/ids.h"

#include "base/memory.h"

void job_ids_push(JobIds *ids, JobId id) {
    GROW(ids->items, ids->count);
    ids->items[ids->count++] = id;
}

void job_ids_clear(JobIds *ids) {
    free(ids->items);
    *ids = (JobIds){};
}

json_t *job_ids_to_json(const JobIds *ids) {
    json_t *list = json_array();
    for (size_t i = 0; i < ids->count; i++)
        json_array_append_new(list, json_integer((json_int_t)ids->items[i]));
    return list;
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const JobId *)a, *(const JobId *)b);
}

static bool are_rising(const JobIds *ids) {
    for (size_t i = 1; i < ids->count; i++)
        if (ids->items[i - 1] >= ids->items[i])
            return false;
    return true;
}

void job_ids_sort(JobIds *ids) {
    if (are_rising(ids))
        return;
    qsort(ids->items, ids->count, sizeof(JobId), compare_ids);
    size_t distinct = 1;
    for (size_t i = 1; i < ids->count; i++)
        if (ids->items[i] != ids->items[distinct - 1])
            ids->items[distinct++] = ids->items[i];
    ids->count = distinct;
}

const JobId *job_ids_find(const JobIds *ids, JobId id) {
    return ids->count > 0 ? bsearch(&id, ids->items, ids->count, sizeof(JobId), compare_ids) : NULL;
}
