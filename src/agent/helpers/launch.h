/* What the store holds about how, where and as whom a job's processes are started. */
#pragma once

#include "agent/state/agent.h"
#include "format/origin.h"
#include "format/spec.h"

typedef struct Launch {
    Spec spec; /* starts as SPEC_INIT */
    Origin origin;
    Identity identity;
} Launch;

void launch_clear(Launch *launch);
int launch_load(Agent *agent, JobId id, Launch *launch);
/* The origin with --env and --chdir laid over it. The caller clears it. */
Origin launch_surroundings(const Launch *launch);

/* As origin_parse(), but the last one is remembered. */
int launch_parse_origin(Agent *agent, const char *text, Origin *ret, Error *error);
/* Where it runs. The caller frees it. */
char *job_directory(Agent *agent, const StoredJob *job, const Spec *spec);
