/* The checks of a host that is in a fleet. */
#pragma once

#include "format/json.h"

/* From the agent's answer to ShowFleet, which may be NULL. */
void check_fleet(json_t *checks, const json_t *fleet);
