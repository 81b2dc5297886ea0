/* Takes what a sync has brought. None of it is believed unless it is sealed, or only ends something. */
#pragma once

#include "agent/member/member.h"

/* Kills the attempts that are no longer live. Do this before the fence moves. */
void orders_drop_dead(Agent *agent, const json_t *reply);
void orders_take(Agent *agent, json_t *reply, usec_t now);
/* Calls lost the live attempts that this host does not have, though it has seen all of its orders. */
void orders_audit(Agent *agent, const json_t *reply);
