/* How many attempts a fleet's job may have. Its sealed spec says that, but for two permits that an agent may
 * add to its row. Each is [count, seal], and holds for every version of the job's spec. */
#pragma once

#include "agent/fleet/sealed_job.h"

/* The largest number that an attempt can have. */
#define ATTEMPT_NUMBER_MAX (INT32_MAX / 2)

/* For a job whose seal has been checked, with its spec and the row that has "requeues" and "allowed". */
int64_t permitted_attempts(const SealKey *key, const SealedJob *job, const Spec *spec, const json_t *row);

/* The row's next "requeues". -EBADMSG if the present one is not genuine. */
int permit_requeue(const SealKey *key, const SealedJob *job, const json_t *row, json_t **ret, Error *error);
/* The row's "allowed" after a change of its spec, or a JSON null if that takes no attempts away. The job may
 * have used them already, and be queued for the next. */
json_t *permit_earlier_attempts(const SealKey *key, const SealedJob *job, const Spec *before,
                                const Spec *after);
