/* Jobs that are `out` by themselves, because the last client that waited for the result has hung up. Their
 * windows stay where they are, so the subject's other jobs go on and nothing is learned of the subject.
 *
 * It ends when such a client waits again, at the next news of the job's window, or with the policy's grace.
 */
#pragma once

#include "agent/state/agent.h"

/* Nothing happens to a job that context could not put out: a plain one, a service, or one that must finish.
 */
void job_abandon(Agent *agent, Job *job, usec_t now);
void job_reclaim(Agent *agent, Job *job, usec_t now);
/* When an abandoned job is cancelled, if nothing needs it by then. */
usec_t abandoned_grace_end(const Agent *agent, const Job *job);
