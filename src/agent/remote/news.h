/* The doorbell that the dispatcher rings when jobs have changed. Every listener slows the database a little,
 * so a host listens only while something here wants it to. A ring says nothing, and may be for nothing. */
#pragma once

#include "agent/state/agent.h"

/* How soon a question that has failed is put again. */
#define NEWS_RETRY_USEC USEC_PER_SEC

/* Call it in each `settle` for as long as rings are wanted. One comes as soon as the host listens. */
void news_want(Agent *agent);
/* How many there have been. */
uint64_t news_rings(const Agent *agent);
/* Rises when the database or nigh-fleet is back, after which the fleet may have given this host up. */
uint64_t news_returns(const Agent *agent);

/* Whether a question may fare better later. */
bool fleet_failure_may_pass(int r);
