/* A job as the overview lists it: part of its record, a title and its timelines. */
#pragma once

#include "agent/rpc/call.h"
#include "agent/views/job_search.h"

/* NULL if the job has gone. `spec_bytes` counts the descriptions parsed for one reply, and starts at 0. */
json_t *overview_row(const Call *call, const FoundRow *found, size_t *spec_bytes);
/* The part of it that comes from the record. */
json_t *overview_row_of(const json_t *record);
