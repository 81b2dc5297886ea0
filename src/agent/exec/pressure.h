/* Watches the host's memory, and carries out what core/shortage.h decides. It also reclaims the memory of
 * frozen jobs beyond their bounds. */
#pragma once

#include <jansson.h>

#include "agent/state/agent.h"

/* Follows the configuration; call it again when that changes. */
void pressure_configure(Agent *agent);
void pressure_free(Pressure *pressure);

/* Reads the host's memory if that is due, and acts on it. */
void pressure_proceed(Agent *agent);
/* Returns when that next is: never, for an agent without jobs. */
usec_t pressure_next(const Agent *agent);

json_t *pressure_describe(const Agent *agent);
