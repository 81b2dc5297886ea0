/* Runs the --cleanup and --notify commands of the fleet's jobs. Only the dispatcher knows that an end is
 * final, so each waits for its order. From there on they run as a local job's do, from the job's hidden row.
 */
#pragma once

#include "agent/member/hidden_job.h"

/* For an "announce" item of a genuine order. It is stored with the order's mark. */
void announcements_take(Agent *agent, const Fetched *fetched, const json_t *item);
