/* How a job's run compares with what it expected, and each user's totals of that. */
#pragma once

#include "agent/rpc/client.h"
#include "format/spec.h"

/* NAN unless the job is done, and expected something that was measured. */
double job_justice(const StoredJob *stored, const Spec *spec);
json_t *justice_describe(const Client *client);
