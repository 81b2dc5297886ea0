/* Users' templates. They are read from the store at each use. */
#pragma once

#include "agent/state/agent.h"
#include "format/template.h"

#define TEMPLATES_MAX 100 /* of one user */

/* Reads the request's "name". The caller frees it, even after a failure. */
int request_read_name(const json_t *request, char **ret, Error *error);

/* Its jobs' name and kind default to its own name. The caller clears it, even after a failure. */
int template_load(Agent *agent, uid_t uid, const char *name, Template *ret, int64_t *ret_origin,
                  Error *error);
/* Takes out of the template's identity the groups that its owner has lost, or fails if it has stopped. */
int template_narrow(Agent *agent, const char *name, Identity *identity, const Identity *present,
                    Error *error);

typedef struct TemplateStart {
    uid_t uid;
    const char *name;
    int64_t origin;
    const Identity *present; /* as for owner_narrow() */
} TemplateStart;

/* As job_submit(), with what is left of the template's groups. */
int template_submit(Agent *agent, const TemplateStart *start, Spec *spec, JobId *ret, Error *error);
