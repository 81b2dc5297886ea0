/* What a fleet's job leaves stays on the host that ran it. */
#pragma once

#include "agent/fleet/job.h"

/* Whether a relayed method has failed because its host does not have the job. */
bool host_lacks_job(int r, const Error *error);
/* Rewords such a failure, or that of a host which has gone or does not answer. `thing` is what was wanted,
 * such as "log". Returns r. */
int host_explain(int r, const char *host, const char *thing, JobId id, Error *error);
