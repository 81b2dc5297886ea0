/* Users' templates. They are read from the store at each use. */
#pragma once

#include "agent/call.h"
#include "format/template.h"

#define TEMPLATES_MAX 100 /* of one user */

/* Reads the request's "name". The caller frees it, even after a failure. */
int request_read_name(const json_t *request, char **ret, Error *error);

/* Its jobs' name and kind default to its own name. The caller clears it, even after a failure. */
int template_load(Agent *agent, uid_t uid, const char *name, Template *ret, int64_t *ret_origin,
                  Error *error);
