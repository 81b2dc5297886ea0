/* A service is a job with JobTerms.service. It takes no slot and no place under a cap, has no window, and no
 * order or policy freezes or cancels it. It holds memory and resources as any job does, and waits for them.
 *
 * - Only core_cancel() ends it. Any other exit leaves it queued and held, and so does core_restore_job() for
 *   one that was queued. It does not start while the host drains or is short of memory.
 * - Its proximity is its demand, and no need flows into it: whoever waits for its end would wait for ever. To
 *   a job that it waits for it passes need as a plain job does, but it has no slot to lend.
 * - A job that could not fit beside what services hold waits apart, with WHY_CROWDED_OUT, and holds nobody
 * up.
 *
 * service_weight.h says how services share the CPU. */
#pragma once

#include "core/need.h"

/* For one that has started: in, near, or out for asleep. Each attempt begins as in. */
void core_set_service_demand(Core *core, Job *job, Proximity demand, usec_t now);
/* While it is held, a queued one does not start. */
void core_hold_service(Core *core, Job *job, bool held, usec_t now);
/* Stops its attempt, if it has one. */
void core_restart_service(Core *core, Job *job, usec_t now);

/* What keeps it running whatever its demand, or NULL: a job wants a file lock that it holds (the tie's `job`
 * is the service), or it waits for a job or for a job's lock (the tie's `waiter` is). */
const Tie *service_kept_awake_by(const Job *job);
