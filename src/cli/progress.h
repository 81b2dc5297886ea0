/* A progress bar for `wait`. */
#pragma once

#include "api/client.h"

/* Calls Wait, across restarts of the agent. If stderr is a terminal it has a bar meanwhile, erased after. */
int wait_with_progress(Client *client, const json_t *request, json_t **ret, Error *error);
