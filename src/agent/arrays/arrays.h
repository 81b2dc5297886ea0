/* Arrays, as the store and the core together have them. */
#pragma once

#include "agent/rpc/call.h"
#include "format/array.h"
#include "store/arrays.h"

/* -ENOENT, with no error set, unless it is an array that the caller may see. */
int call_find_array(const Call *call, JobId id, StoredArray *ret);
/* The same for the request's "id". */
bool request_names_array(const Call *call, const json_t *request, StoredArray *ret);
int array_load_indices(Agent *agent, JobId id, IndexSet *ret, Error *error);

/* Stores a new one. Its tasks must be the next jobs that are submitted. */
JobId array_begin(Agent *agent, uid_t uid, const IndexSet *indices, int64_t running_max, const char *key);
/* For a job that has just come into the core, new or restored. */
void array_follow(Agent *agent, const Job *job);
/* 0 for no cap. */
void array_set_cap(Agent *agent, JobId id, int64_t running_max);

/* Counts the started tasks too, and adds their times. */
void array_refresh(const Agent *agent, StoredArray *array);
/* As a job's outcome, with "tasks". The array must be refreshed. */
json_t *array_outcome(Agent *agent, const StoredArray *array);
