/* Pipelines, and the limits that jobs hold from their start to their end.
 *
 * A pipeline that has yet to start waits until all its members fit. But the first member has often started
 * before the second is submitted, so two pipelines can each hold what the other lacks. That is a standstill.
 * At a bound on the number of jobs, one of them then goes past it. At one on memory or a resource, the
 * youngest is cancelled. */
#pragma once

#include "core/core.h"

bool job_is_piped(const Job *job);

/* Adds what the other members take to the job's own claims, unless one of them has started. A job that has no
 * pool yet is placed by itself. */
void pipeline_add_claims(Core *core, const Job *job, Claims *claims);
/* Follows a change of its members, or of their terms, states or prerequisites. */
void pipeline_reconsider(Core *core, Job *job);

static inline bool limit_counts_jobs(const Limit *limit) {
    return limit->why == WHY_ACCOUNT || limit->why == WHY_ARRAY || limit->why == WHY_USER_SLOTS;
}

/* Whether the queued member must go past such a limit, to end a standstill. */
bool pipeline_may_pass(Core *core, const Job *member, Limit *limit);
/* Cancels a pipeline, if a standstill can end in no other way. True if it has. */
bool pipelines_end_standstill(Core *core, usec_t now);
