/* What clients are told of the choice of a job's pool, and of justice. */
#pragma once

#include "agent/rpc/call.h"
#include "format/spec.h"

/* Appends sentences. With one pool there are none. */
void placement_explain(const Core *core, const Job *job, json_t *sentences);

/* NAN unless the job is done, and expected something that was measured. */
double job_justice(const StoredJob *stored, const Spec *spec);
/* Adds a job that has ended to its user's totals. */
void justice_note_end(Agent *agent, const StoredJob *stored);
json_t *justice_describe(const Client *client);
