/* Events as signals. Each is addressed to one client, so that no match rule shows it to another. A client
 * that does not read only falls behind in the ring. */
#pragma once

#include "agent/rpc/client.h"

/* If it has one. */
void subscription_end(Client *client);
bool subscriptions_exist(const Agent *agent);
