/* Finds out when the fleet's database has lost commits, and then tells it what this host has run.
 *
 * The database counts each host's syncs, and every sync says how far the host knows that count, its orders
 * and the fleet's ids to have got. sql/45-reconcile.sql has the other side. */
#pragma once

#include "agent/state/agent.h"
#include "format/json.h"

/* Adds what this host knows to a sync's request. */
void check_in_put(Agent *agent, json_t *request);
/* Fails with -EAGAIN while the fleet is being reconciled. The sync has then done nothing but renew the lease.
 */
int check_in_take(Agent *agent, const json_t *reply, Error *error);

/* The fleet has confirmed that this id is in use. */
void check_in_note_id(Agent *agent, JobId id);
/* Keeps a copy of an attempt's note, before the open transaction drops that. */
void check_in_keep_attempt(Agent *agent, JobId job, int64_t n);
