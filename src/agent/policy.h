/* The policy in force: GetPolicy and UsePolicy. One that was chosen with `nigh policy use` outlasts a
 * restart, until the configuration names another. */
#pragma once

#include "agent/state/agent.h"

/* Takes the text of the policy that the core has. */
void policy_set_text(Agent *agent, char *text);
/* Takes the settings' policy, unless the choice stands. */
void policy_reload(Agent *agent, Settings *settings);
