/* Wait, WaitProgress and MarkWaited. A waiting call counts each job as it ends, because history may drop the
 * job before the last of them has ended. */
#pragma once

#include "agent/state/agent.h"

/* The job's end has been stored. */
void waits_note_end(Agent *agent, const StoredJob *job, bool is_service);
