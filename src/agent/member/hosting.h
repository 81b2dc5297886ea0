/* Gives the core a job for each attempt, and keeps it in step with the orders and the fence. */
#pragma once

#include "agent/member/member.h"

/* Ends one that has not run. */
void hosting_hand_back(Agent *agent, Attempt *attempt, bool for_good, const char *reason);
/* The same, with an error that says whether it will last. */
void hosting_refuse(Agent *agent, Attempt *attempt, int r, const Error *error);
/* Kills one that the fleet no longer counts. If it is fenced, it does not run again first. */
void hosting_drop(Agent *agent, Attempt *attempt);
void hosting_stop(Agent *agent, Attempt *attempt, const char *why);
/* Takes what an order's item says of its need. */
void hosting_set_need(Agent *agent, Attempt *attempt, const json_t *item);

/* After a restart, once the keeper has been joined. */
void hosting_resume(Agent *agent, Attempt *attempt, usec_t now);
void hosting_advance(Agent *agent, Attempt *attempt, usec_t now);
/* When to do that again. */
usec_t hosting_next(const Agent *agent, const Attempt *attempt, usec_t now);
void hosting_job_ended(Agent *agent, Attempt *attempt, const StoredJob *stored);
void hosting_committed(Agent *agent, Attempt *attempt, const Commit *commit);
