/* A service follows its owner's account and groups, as access/owners.h describes. They are checked before
 * each start, and now and then while it is awake. If it has lost a group, it is started again without that.
 * If its owner may not use the agent, it is stopped until they may. */
#pragma once

#include "agent/services/services.h"

/* Checks, if that is due. Returns whether the service may start; if not, its `refusal` says why. */
bool service_check_owner(Service *service, usec_t now);
