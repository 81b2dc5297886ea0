/* A job as the caller may see it. These take a row that has been refreshed. */
#pragma once

#include "agent/rpc/call.h"
#include "format/spec.h"

json_t *call_job_outcome(const Call *call, const StoredJob *stored);
json_t *call_job_record(const Call *call, const StoredJob *stored);
/* Of a job that has ended, which is the same for every reader. */
json_t *job_outcome(Agent *agent, const StoredJob *stored);
/* An answer: the outcomes of the call's ids. */
json_t *call_answer_outcomes(Call *call);
/* The part of a record that describes the job. */
void record_put_spec(Agent *agent, json_t *record, const StoredJob *stored, const Spec *spec);
/* Names this host if it is in a fleet, and returns the outcome. */
json_t *outcome_put_host(const Agent *agent, json_t *outcome);

/* For a job that only its row tells of: its outcome, and the rest of its record. */
json_t *row_outcome(const Agent *agent, const StoredJob *stored);
void record_put_row(Agent *agent, json_t *record, const StoredJob *stored, const Spec *spec);
