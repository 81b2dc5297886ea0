/* A job's description, as the core takes it. */
#pragma once

#include "core/core.h"
#include "format/spec.h"

/* It points into the spec and the kind. The caller finds the pool, and decides on a hold. */
JobRequest request_of_spec(JobId id, uint32_t uid, const Spec *spec, const char *kind, usec_t submitted_at);
