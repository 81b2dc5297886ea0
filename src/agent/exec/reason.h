/* A few words on why a job is in its state. The caller frees them. They name only jobs of the same user that
 * the reader may see, and so none if the reader is NULL. */
#pragma once

#include "agent/rpc/client.h"
#include "format/spec.h"

char *reason_unfinished(const Agent *agent, const Client *reader, const Job *job);
/* Where its need comes from, or NULL if that is only its proximity. */
char *reason_needed(const Client *reader, const Job *job);
/* The end is NULL if the job had no processes. */
char *reason_ended(Agent *agent, const Job *job, const StoredJob *stored, const AttemptEnd *end);
/* How a process that was run for the job ended. */
char *reason_ending(Agent *agent, const StoredJob *stored, const Spec *spec, const AttemptEnd *end);
