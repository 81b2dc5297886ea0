/* Cancelling a fleet's jobs as a step of another method. */
#pragma once

#include "agent/rpc/methods.h"

/* Cancels those that are unfinished, and waits a while for the effect, as Cancel does. Returns 0 if it has
 * put the call off, or 1 and the jobs' outcomes, which are lent. It uses the call's `fleet.state`. */
int fleet_cancel(Call *call, const JobIds *ids, json_t **ret, Error *error);
