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
