/* --stop-after. The keeper stops a sleeper at the agent's request, unless something has come for it. The
 * agent then asks for the next attempt as always, and the keeper keeps that one dormant: it has no process
 * and no cgroup until something comes to the job's ports. So a connection starts it while the agent is away
 * too. */
#pragma once

#include "keeper/ports.h"

/* Sees each packet from the agent first, and returns whether it has dealt with it. */
bool dormant_handle(Keeper *keeper, const Packet *packet);
void dormant_discard_tentative(Keeper *keeper);
/* Adds the name of each dormant attempt, and returns how many there are. The list may be NULL. */
size_t dormant_list(const Keeper *keeper, Strv *names);
/* Tells a new agent of them, and of the jobs that have ports. */
void dormant_report(Keeper *keeper);
/* Holds what this process held before it replaced its program. */
void dormant_resume(Keeper *keeper, const PortsState *state);
/* Forgets them, and closes all ports. */
void dormant_close(Keeper *keeper);
