/* The agent's part in a fleet: its membership, and its line to nigh-fleet. The agent believes nothing that
 * comes over that line unless it is sealed, and checks its form as it would a user's. */
#pragma once

#include "agent/rpc/methods.h"
#include "api/liaison.h"
#include "format/membership.h"

/* NULL unless the host has joined a fleet. */
const Membership *fleet_membership(const Agent *agent);
/* Stores it and takes it over, or with NULL leaves the fleet. Either breaks the line, which nigh-fleet then
 * opens again. */
int fleet_set_membership(Agent *agent, Membership *membership, Error *error);
bool fleet_is_linked(const Agent *agent);
/* When the agent stops, while it still has its store. */
void fleet_link_close(Agent *agent);

/* These take the reference. Without a line a note is dropped: say it again in the hook `fleet_linked`. */
void fleet_tell(Agent *agent, const char *name, json_t *body);
/* Without a line it fails with -ENOTCONN, and calls nothing back. */
int fleet_request(Agent *agent, const char *name, json_t *body, Answered answered, void *userdata,
                  Error *error);

/* For a route or a method. It asks nigh-fleet, puts the call off and returns 0. The call is then run again
 * from its start, and this time the same name gives 1 and the reply, which the call owns, or the failure:
 *
 *     int r = fleet_ask(call, "list", body, &reply, error);
 *     if (r <= 0)
 *         return r;
 *
 * It takes the body, which may be NULL once fleet_has_answer(). A name that no module of nigh-fleet handles
 * is the database's function `nigh.call_NAME`. -ENOTCONN says that the fleet could not be reached and nothing
 * was done, and -ECONNRESET that the answer was lost. */
int fleet_ask(Call *call, const char *name, json_t *body, json_t **ret, Error *error);
bool fleet_has_answer(const Call *call, const char *name);
/* The reply to an earlier question, or NULL. */
json_t *fleet_answer(const Call *call, const char *name);
/* So that the call can ask it again. */
void fleet_forget_answer(Call *call, const char *name);
/* Runs it again in the next flush. A call that has just had its answer must do so before it breaks the line.
 */
int fleet_put_off(Call *call);
