/* A short cut to the tree of jobs, in which each level of a search misses the CPU's cache. Ids are given out
 * in a row, so their low bits seldom collide; a job that loses its place is still in the tree. */
#pragma once

#include "core/job.h"

typedef struct IdTable {
    Job **places;
    size_t size; /* 0 or a power of two */
} IdTable;

/* The count is of all jobs, after the change. */
void id_table_add(IdTable *table, Job *job, size_t count);
void id_table_remove(IdTable *table, const Job *job, size_t count);

static inline Job *id_table_find(const IdTable *table, JobId id) {
    Job *job = table->size > 0 ? table->places[id & (table->size - 1)] : NULL;
    return job && job->id == id ? job : NULL;
}
