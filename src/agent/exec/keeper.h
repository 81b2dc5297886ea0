/* Joins or starts the keeper, squares the started jobs with what it holds, and passes its reports to runs and
 * helpers. */
#pragma once

#include "agent/state/agent.h"
#include "host/protocol.h"

static inline bool keeper_is_first_release(const Agent *agent) {
    return keeper_link_info(agent->keeper)->version == PROTOCOL_FIXED_SPAWN;
}

/* Once the keeper has gone. If there is no other, agent->keeper is NULL and the agent exits. */
void keeper_rejoin(Agent *agent);
/* As of its greeting. */
bool keeper_holds(const KeeperInfo *keeper, AttemptId id);
/* Whether the store names this keeper. No job is spawned before it does. */
bool keeper_is_saved(const Agent *agent);

/* Has it exit, so that a new one takes its place. After a failure it is not asked again. */
int keeper_restart(Agent *agent);
bool keeper_can_restart(const Agent *agent);
/* What an administrator can do about an outdated keeper; NULL if it is not. */
const char *keeper_upgrade_advice(const Agent *agent);
