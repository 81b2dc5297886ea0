/* A job as clients see it. These take a row that has been refreshed. */
#pragma once

#include "agent/rpc/call.h"

json_t *job_outcome(Agent *agent, const StoredJob *stored);
json_t *job_record(Agent *agent, const StoredJob *stored);
/* An answer: the outcomes of the call's ids. */
json_t *call_answer_outcomes(Call *call);
