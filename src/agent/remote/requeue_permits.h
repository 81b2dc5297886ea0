/* A Requeue seals one more attempt for each of its jobs that is on a host. */
#pragma once

#include "agent/rpc/call.h"

/* Adds [id, permit] to the list for each such job that the question's "user" and "ids", which are sorted,
 * reach. Returns 1 when it has them all, and 0 if it has put the call off; it then goes on from the list's
 * end. */
int requeue_permits_gather(Call *call, const json_t *question, const JobIds *ids, json_t *permits,
                           Error *error);
