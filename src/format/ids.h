/* A list of job ids. */
#pragma once

#include <jansson.h>

#include "core/model.h"

typedef struct JobIds {
    JobId *items;
    size_t count;
} JobIds;

void job_ids_push(JobIds *ids, JobId id);
void job_ids_clear(JobIds *ids);
json_t *job_ids_to_json(const JobIds *ids);
/* Makes them rise, without repeats. */
void job_ids_sort(JobIds *ids);
/* Its place among sorted ones, or NULL. */
const JobId *job_ids_find(const JobIds *ids, JobId id);
