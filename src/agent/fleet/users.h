/* Users travel between a fleet's hosts by name. This turns this host's uids into names, and names into this
 * host's identities. A helper asks the name service, and its answers are kept for a short time.
 *
 * Each lookup returns 1 with the result, which lasts until the caller returns to the loop, or 0 if it has to
 * be looked up first. Then ask again in the module hook `fleet_users_known`, or after fleet_users_await().
 * -EIO says that the name service has failed or hangs: that tells nothing about the user, so try again later.
 * Every error is a sentence for the user. */
#pragma once

#include "agent/rpc/call.h"

#define FLEET_USER_NAME_MAX 255

/* -ENOENT if the uid has no name, or one that belongs to another uid. Such a user has no part in the fleet,
 * and all their calls stay on this host. Root has a name like anyone else. */
int fleet_user_name(Agent *agent, uid_t uid, const char **ret, Error *error);
/* The same for the call's client. When it returns 0 it has put the call off, to be run again from its start:
 *
 *     int r = fleet_caller_name(call, &name, error);
 *     if (r <= 0)
 *         return r == -ENOENT ? ROUTE_ON : r;
 */
int fleet_caller_name(Call *call, const char **ret, Error *error);

/* Who has that name here, admitted or not, or -ENOENT. The name may be any text. */
int fleet_user_find(Agent *agent, const char *name, const Identity **ret, Error *error);
/* The same for one in whose name the fleet is to run something here. -EPERM if there is no such user, or they
 * could not connect to this agent, or fleet_check_uid() refuses them. */
int fleet_user_admit(Agent *agent, const char *name, const Identity **ret, Error *error);
/* -EPERM for root without `fleet-root = yes`, for the gateway's and the fleet's accounts, and on a personal
 * agent for all but its own user. Their jobs neither leave this host nor come to it. It looks nothing up. */
int fleet_check_uid(const Agent *agent, uid_t uid, Error *error);

/* After a lookup has returned 0: puts the call off until there is news. Returns 0. */
int fleet_users_await(Call *call);
