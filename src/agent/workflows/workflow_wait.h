/* Calls that wait for a workflow's end. A job that makes one waits for each of the workflow's jobs in turn.
 */
#pragma once

#include "agent/workflows/workflow.h"

int workflow_wait_begin(Call *call, Answer answer, Error *error);
/* The workflow has other jobs. */
void workflow_waits_follow(Agent *agent, const LiveWorkflow *live);
/* Answers those whose workflows have ended. */
void workflow_waits_answer(Agent *agent);
