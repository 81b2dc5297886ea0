/* How each of a job's conditions stands, in words. */
#pragma once

#include "core/account.h"
#include "format/spec.h"

/* Each condition with its proximity and the reason, which are null once it is not followed. The job may be
 * NULL. */
json_t *job_conditions(const Job *job, const Spec *spec);
