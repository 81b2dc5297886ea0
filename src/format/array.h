/* An array as people write it, such as 1-100:2%4 or 0,3,7-9, and the names of its tasks, such as 12_3. */
#pragma once

#include "base/error.h"
#include "core/model.h"

#define ARRAY_TASKS_MAX 250000
#define ARRAY_INDEX_MAX 999999999
#define ARRAY_TEXT_MAX 100000 /* bytes that a user may give */

typedef struct IndexRun {
    uint32_t first, step, count;
    uint32_t position; /* of `first` in its set */
} IndexRun;

/* Rising, without repeats. */
typedef struct IndexSet {
    IndexRun *runs;
    size_t run_count, count;
} IndexSet;

void index_set_clear(IndexSet *set);
/* The index must be above all that it has. */
void index_set_push(IndexSet *set, int64_t index);
int64_t index_set_at(const IndexSet *set, size_t position);
/* Its position, or -1. */
int64_t index_set_find(const IndexSet *set, int64_t index);
/* Numbers and ranges, divided by commas or white space, in any order. There must be one. */
int index_set_parse(const char *text, IndexSet *ret, Error *error);
char *index_set_format(const IndexSet *set);

/* The cap is 0 if there is none. A cap alone, such as %4, gives no indices. */
int array_parse(const char *text, IndexSet *ret_indices, int64_t *ret_cap, Error *error);
int array_check(const char *text, Error *error);

/* Whether the word is an id, an underscore and an index, or indices in brackets. `ret_indices` points into
 * it, at text for index_set_parse(). */
bool task_name_parse(const char *word, JobId *ret_array, const char **ret_indices);
