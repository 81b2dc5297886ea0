/* Whether the owner of a token or template still has their account and groups.
 *
 * A token or template has the groups of the process that made it. It loses one that the host's user database
 * once gave its owner and does not give now. A group that only the process had cannot be checked, and stays.
 * A helper, nigh-groups, does the asking. */
#pragma once

#include "agent/rpc/call.h"

/* If the last answer about the user is too old, asks again and returns false. */
bool owner_is_known(Agent *agent, uid_t uid);
/* Runs the method again when the answer has come. Returns 0. */
int owner_await(Call *call, uid_t uid);
/* Counts what may start a job as this user when their context changes. The change then waits for the answer.
 */
void owner_set_needed(Agent *agent, uid_t uid, bool is_needed);
bool owner_is_needed(Agent *agent, uid_t uid);

/* Takes out the groups that are lost, and fails with -EPERM if the user may not use the agent without them.
 * `is_unchecked`: it was made before nigh kept track, so all its groups count as the database's. `present`,
 * if not NULL, is the user's process that asks: a group that neither it nor the database has is lost too. */
int owner_narrow(Agent *agent, Identity *identity, bool is_unchecked, const Identity *present, Error *error);
/* Fails if what this caller made would not work, as from a session that outlasts their membership. */
int owner_check(const Call *call, Error *error);
