/* Users' presence, from logind, as the fact env.presence of their subject `me`. Nothing here waits for
 * logind, which may be missing. */
#pragma once

#include <systemd/sd-bus.h>

#include "agent/state/agent.h"

#define PRESENCE_KEY "env.presence"

/* Call it for a fact that is held or watched. If that is a user's presence, they are told it even without a
 * session. */
void presence_want(Agent *agent, const Subject *subject, const char *key);
/* Another host has set that key. If the user is more active here, this host says so. */
void presence_review(Agent *agent, uid_t uid, const char *subject, const char *key);
