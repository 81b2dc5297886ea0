/* Waits for the ends of jobs. All of them share one connection to the agent, and are made again if the agent
 * restarts. The agent is told when a client hangs up, and takes nothing else for that. */
#pragma once

#include "gateway/exchange.h"

/* The request is AwaitResult's. A failure goes to the exchange's on_failure. */
void job_wait_begin(Exchange *exchange, json_t *request, Step *step);
/* Both do nothing unless the exchange has a wait. */
void job_wait_hang_up(Exchange *exchange);
void job_wait_drop(Exchange *exchange);
void job_waits_close(Gateway *gateway);
