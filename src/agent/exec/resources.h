/* Counted resources, between the core and the configuration, the store, jobs' environments and clients. */
#pragma once

#include "agent/rpc/call.h"
#include "format/spec.h"

/* Refuses a job that wants more of one than there is. */
int resources_admit(const Agent *agent, const Spec *spec, Error *error);

/* The indices of the job's latest attempt as the store keeps them, such as "0,1;0", or NULL. The caller frees
 * it. */
char *resources_print_indices(const Job *job);
/* For JobRequest.indices; NULL unless the text has as many as are wanted. The caller frees them. */
uint16_t *resources_parse_indices(const char *text, const ResourceWants *wants);

/* Adds NAME=INDICES for every resource, so that none is inherited and a job that takes none sees none. */
void resources_add_variables(const Agent *agent, const Holdings *holdings, Strv *variables);
/* For SpawnRequest.units. The caller frees it. */
char *resources_print_units(const Holdings *holdings);
/* What an ended job's cleanup holds. It is NULL for nothing, which the two above take too. */
const Holdings *resources_of_lease(const Agent *agent, JobId id);
/* For an ended job whose cleanup is not over, once the started jobs have been restored. */
void resources_restore_lease(Agent *agent, JobId id);
/* Sets the record's "resources" and "resource_indices". */
void resources_describe(json_t *record, const Spec *spec, const char *indices);

/* What the job takes of the resource that has this limit; NULL if it takes none, or that is no resource's. */
const struct Portion *job_portion_at(const Job *job, const Limit *limit);
/* The ids of the jobs that the caller may see and that hold some, or whose cleanups do. */
json_t *resource_holders(const Call *call, const Resource *resource);
/* [{"uid": 1000, "count": 2}] for all who hold some of it or, with NULL, slots. */
json_t *users_holding(const Core *core, const Resource *resource);
/* The first row that has this "uid", or NULL. */
json_t *user_row_find(const json_t *rows, const json_t *uid);
