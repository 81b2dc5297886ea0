/* Watches the host's memory, and carries out what core/shortage.h decides. It also reclaims the memory of
 * frozen jobs beyond their bounds. */
#pragma once

#include <jansson.h>

#include "agent/state/agent.h"
#include "format/json.h"

/* Follows the configuration; call it again when that changes. */
void pressure_configure(Agent *agent);

json_t *pressure_describe(const Agent *agent);
