/* What jobs report of their own work; see format/job_report.h. The keeper repeats the last report of each
 * attempt to a new agent, so a report is stored only with its job's end. */
#pragma once

#include "agent/state/agent.h"
#include "format/job_report.h"
#include "format/json.h"
#include "store/arrays.h"

/* A record's `progress`. */
json_t *report_of_job(Agent *agent, const StoredJob *stored);
/* The part of all its tasks' work that is behind it. Null unless a started task has reported a fraction. */
json_t *report_of_array(const Agent *agent, const StoredArray *array);
/* Of a started job; NULL if its attempt has made none. */
const JobReport *report_find(const Agent *agent, const Job *job);
json_t *report_to_json(const JobReport *report);
/* A record's `left_s`. Takes NULL. */
json_t *report_time_left(const Job *job, usec_t now);
