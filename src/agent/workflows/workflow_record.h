/* A workflow as clients see it. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"
#include "store/workflows.h"

json_t *workflow_record(Agent *agent, const StoredWorkflow *workflow);
