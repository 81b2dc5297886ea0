/* What the dispatcher is told of this host. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"

/* Whether it should be sent no jobs. */
bool host_is_draining(const Agent *agent);
/* Its slots, memory, resources, speed, price, policy and users' caps. */
json_t *host_terms(const Agent *agent);
/* What its own jobs and services hold. */
json_t *host_local_use(const Agent *agent);
