/* Users' templates. They are read from the store at each use. */
#pragma once

#include "agent/rpc/call.h"
#include "format/origin.h"
#include "format/template.h"

#define TEMPLATES_MAX 100 /* of one user */

/* Reads the request's "name". The caller frees it, even after a failure. */
int request_read_name(const json_t *request, char **ret, Error *error);

/* Its jobs' name and kind default to its own name. The caller clears it, even after a failure. */
int template_load(Agent *agent, uid_t uid, const char *name, Template *ret, int64_t *ret_origin,
                  Error *error);
/* Whom its jobs run as, without the groups that its owner has lost; it fails if the template has stopped. The
 * caller frees the groups, even after a failure. The origin may be NULL. */
int template_identity(Agent *agent, uid_t uid, const char *name, Identity *ret, Origin *ret_origin,
                      Error *error);
/* Writes the template that a request's "name", "job" and "origin" describe. */
int template_add(const Call *call, const json_t *request, Error *error);

typedef struct TemplateStart {
    uid_t uid;
    const char *name;
    int64_t origin;
    const Identity *present; /* as for owner_narrow() */
} TemplateStart;

/* As job_submit(), with what is left of the template's groups. */
int template_submit(Agent *agent, const TemplateStart *start, Spec *spec, JobId *ret, Error *error);

/* A request of StartTemplate, within what its token allows. */
typedef struct StartRequest {
    char *name;
    char *key, *key_subject; /* a key counts only for one template and subject; either may be NULL */
    Template template;       /* filled in */
    int64_t origin;
} StartRequest;

void start_request_clear(StartRequest *start);
/* Returns 1, or 0 if it has put the call off. Clear it after a failure too. */
int start_request_read(Call *call, const json_t *request, StartRequest *start, Error *error);
/* The reply, from the call's one id. */
json_t *template_answer_id(Call *call);
