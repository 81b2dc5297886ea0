/* Accepting jobs: all of a call's, or none. */
#pragma once

#include "agent/rpc/call.h"
#include "format/spec.h"

/* The core's view of a job. The spec and the kind must outlive it. */
JobRequest job_request(const Core *core, JobId id, uid_t uid, const Spec *spec, const char *kind,
                       usec_t submitted_at);
/* Accepts a job with one of that user's stored origins, or changes nothing. The next commit stores it. In an
 * acceptance, it is only staged. */
int job_submit(Agent *agent, uid_t uid, int64_t origin, Spec *spec, JobId *ret, Error *error);
int service_submit(Agent *agent, uid_t uid, int64_t origin, Spec *spec, JobId *ret, Error *error);
/* Takes the call, and all of its steps in this pass: for one that is too small for an acceptance. */
int jobs_accept_at_once(Call *call, int (*step)(Call *call, Error *error), Error *error);
