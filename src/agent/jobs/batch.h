/* Placing the jobs of one submission together, when the policy's placement is a planning method. */
#pragma once

#include "agent/state/agent.h"

/* Of the jobs with after < id < end, which were just accepted. It takes a bounded time. */
void batch_place(Agent *agent, JobId after, JobId end, usec_t now);
/* Whether a job from the store is to stay in the pool that a plan gave it. */
bool batch_keeps_pool(Agent *agent, const StoredJob *stored, const JobTerms *terms);
/* A sentence for `why`, or NULL if no plan chose its pool. */
char *batch_explain(Agent *agent, const StoredJob *stored);
