/* What the fleet's changes do to this host's subjects and accounts. */
#pragma once

#include "agent/state/agent.h"
#include "format/shared_fact.h"

/* Takes those that are later than what it knows, as one event. They have one subject, and are sorted by key
 * and then by stamp. False if it has only closed the subject: call it again after the next commit. */
bool take_changes(Agent *agent, uid_t uid, const SharedFact *facts, size_t count);

/* Once the host has all of the fleet's: offers the keys that it had before it joined, and the fleet lacks. */
void stamp_earlier_context(Agent *agent);
