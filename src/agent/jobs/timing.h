/* When jobs start: the check of --begin and --delay, the timer for them and for retries, and Requeue. */
#pragma once

#include "agent/rpc/call.h"
#include "core/job.h"
#include "format/spec.h"

/* Turns a delay into a start time. Refuses a start that comes after the job's window and, if it `is_new`, one
 * that has passed. The conditions must have been pinned. */
int timing_admit(Spec *spec, bool is_new, Error *error);
/* For a copy of a job: it is not held, and keeps only a start time that is still to come. */
void timing_renew(Spec *spec);
/* Whether a request of Set gives a start time or takes it away. Either replaces a retry's pause. */
bool timing_is_set_by(const json_t *request);

/* Refuses a job that Requeue would. */
int call_check_requeue(const Call *call, JobId id, Error *error);
