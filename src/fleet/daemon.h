/* nigh-fleet as a service: it keeps a line to the agent, and a session for as long as that lasts. */
#pragma once

#include "base/error.h"

/* Root becomes that account, which is a name or a number, in the group of the agent's socket. Anyone else
 * stays who they are, and may name none. */
int become_fleet_user(const char *account, const char *socket, Error *error);

/* Returns after SIGTERM or SIGINT. */
int daemon_run(const char *socket, Error *error);
