/* The sync: one transaction that renews this host's lease, files its reports and fetches its orders. One is
 * in flight at a time, and whatever happens meanwhile shares the next. */
#pragma once

#include "agent/member/member.h"

typedef struct Sync Sync;

Sync *sync_new(void);
void sync_free(Sync *self);

/* Whether nigh-fleet has the database. */
void sync_set_connected(Sync *self, bool is_connected);
/* There may be orders. */
void sync_ring(Sync *self);
/* After the flush has committed all that it can. Returns when it is next due. */
usec_t sync_if_due(Agent *agent, usec_t now);
/* Whether one is in flight, and the last did not fail. */
bool sync_is_busy(const Agent *agent);
/* Tells a new keeper where the fence is. */
void sync_restore_fence(Agent *agent);
