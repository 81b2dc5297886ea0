/* Jobs' descriptions in parsed form. What was parsed at the submit is kept for the job's start, within a
 * fixed size, so a long queue stays small: its other jobs are parsed again when they start. An entry is used
 * only for the very line that it was made from. */
#pragma once

#include "agent/state/agent.h"
#include "format/spec.h"

/* Copies both, if there is room. */
void spec_cache_add(Agent *agent, JobId id, const char *line, const Spec *spec);
void spec_cache_remove(Agent *agent, JobId id);

/* Reads a stored job's description into a spec that is SPEC_INIT. One that cannot be read is logged, and
 * leaves it so. */
int job_read_spec(const Agent *agent, const StoredJob *job, Spec *spec);
