/* The progress bar and the timeout of `wait`. */
#pragma once

#include "api/client.h"

/* As timeout(1) has it. */
#define EXIT_TIMED_OUT 124

/* Calls Wait, across restarts of the agent. If stderr is a terminal it has a bar meanwhile, erased after.
 * -ETIME once the timeout, which may be USEC_NEVER, has passed. If the agent is silent then, the process
 * exits. */
int wait_with_progress(Client *client, const json_t *request, usec_t timeout_usec, json_t **ret,
                       Error *error);
