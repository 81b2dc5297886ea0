/* Whether a user may have a job as they have described it. */
#pragma once

#include "agent/state/agent.h"
#include "format/spec.h"

/* Refuses what is beyond the user's limits, and fills in their defaults. */
int admit_spec(const Agent *agent, uid_t uid, Spec *spec, Error *error);
/* The same for a service, which the first refuses. */
int admit_service(const Agent *agent, uid_t uid, Spec *spec, Error *error);
/* The same without regard to this host's size. A default of memory is at most `memory_bytes`. */
int admit_for_fleet(const Agent *agent, uid_t uid, Spec *spec, int64_t memory_bytes, Error *error);
/* What the store is to keep of it. Defaults and escapes can make that too long to read back. */
int admitted_line(const Spec *spec, char **ret, Error *error);
