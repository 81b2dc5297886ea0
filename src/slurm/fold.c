#include "slurm/fold.h"

#include <inttypes.h>

#include "format/array.h"
#include "slurm/reply.h"

static void add_indices(IndexSet *indices, const SlurmJob *job) {
    int64_t index = number_at(job->record, "array_index"), cap;
    index_set_push(indices, index);
    CLEANUP(index_set_clear) IndexSet all = {};
    if (job->followers == 0 || array_parse(job->options.values[JOB_ARRAY], &all, &cap, &(Error){}) < 0)
        return;
    int64_t position = index_set_find(&all, index);
    for (size_t next = 1; position >= 0 && next <= job->followers && (size_t)position + next < all.count;
         next++)
        index_set_push(indices, index_set_at(&all, (size_t)position + next));
}

/* Without steps, as in Slurm. */
static char *format_ranges(const IndexSet *indices) {
    CLEANUP(strv_clear) Strv ranges = {};
    for (size_t at = 0; at < indices->count;) {
        int64_t low = index_set_at(indices, at++), high = low;
        for (; at < indices->count && index_set_at(indices, at) == high + 1; at++)
            high++;
        strv_push_owned(&ranges, high > low ? string_format("%" PRId64 "-%" PRId64, low, high)
                                            : string_format("%" PRId64, low));
    }
    return strv_join(&ranges, ",");
}

static int name_tasks(Client *client, SlurmJob *first, const IndexSet *indices, Error *error) {
    json_auto_t *request = must(json_pack("{sI}", "id", (json_int_t)first->array)), *array = NULL;
    int r = client_call(client, "Show", request, &array, error);
    int64_t cap = number_at(json_object_get(array, "tasks"), "running_max");
    CLEANUP(freep) char *ranges = format_ranges(indices);
    first->indices = cap > 0 ? string_format("%s%%%" PRId64, ranges, cap) : TAKE(ranges);
    /* A refusal means that it has just been cleaned. */
    return r == -EREMOTEIO ? 0 : r;
}

static bool is_left(const SlurmJob *job, const void *userdata) {
    return job->id > 0;
}

int jobs_fold(Client *client, Jobs *jobs, Error *error) {
    int r = 0;
    for (size_t i = 0; r >= 0 && i < jobs->count; i++) {
        SlurmJob *first = &jobs->items[i];
        if (first->id == 0 || !job_is_unbegun_task(first))
            continue;
        CLEANUP(index_set_clear) IndexSet indices = {};
        for (SlurmJob *job = first; job < jobs->items + jobs->count && job->array == first->array; job++) {
            if (job->id == 0 || !tasks_are_alike(job, first))
                continue;
            add_indices(&indices, job);
            job->id = job == first ? job->id : 0;
        }
        if (indices.count > 1)
            r = name_tasks(client, first, &indices, error);
    }
    jobs_keep(jobs, is_left, NULL);
    return r;
}
