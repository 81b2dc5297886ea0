/* How each of a job's conditions stands, in words. */
#pragma once

#include "agent/state/agent.h"
#include "format/spec.h"

/* Each condition with its proximity and the reason, which are null once it is not followed. The job may be
 * NULL. */
json_t *job_conditions(const Job *job, const Spec *spec);
/* The same for an unfinished job of the fleet, by this host's copy of its user's context. */
json_t *fleet_job_conditions(const Agent *agent, uid_t uid, const Spec *spec, Proximity window);
