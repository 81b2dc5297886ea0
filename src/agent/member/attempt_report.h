/* What the dispatcher is told of an attempt. */
#pragma once

#include "agent/member/attempts.h"

/* It has not run, and will not. With `for_good`, there is no use in sending the job here again. */
json_t *report_handed_back(const Attempt *attempt, bool for_good, const char *reason);
/* For an attempt whose result this host cannot give. */
json_t *report_lost(const Attempt *attempt, const char *reason);
/* For one whose job has ended in the open transaction, which makes it an end or a hand-back. */
json_t *report_ended(Agent *agent, const Attempt *attempt, const StoredJob *stored);
bool report_is_hand_back(const json_t *report);

/* Nothing unless it has processes that are not being stopped. */
Standing attempt_standing(const Attempt *attempt);
json_t *report_standing(const Agent *agent, const Attempt *attempt, Standing standing);

/* The dispatcher ignores a list of reports that is not sealed. */
json_t *reports_seal_own(Agent *agent, const json_t *reports);
