/* Which jobs a List asks for. No index serves it, since every job would pay for one: the caller bounds the
 * rows that it reads instead. */
#pragma once

#include "agent/rpc/call.h"

#define JOB_FILTER_KEYS "for", "name", "account", "states", "host"

typedef struct LabelFilter {
    char *text; /* NULL for any */
    char *json; /* as it stands in a description that has it, which spares most rows the parser */
} LabelFilter;

typedef struct JobFilter {
    LabelFilter subject, name, account;
    unsigned states; /* a bit for each */
} JobFilter;

void job_filter_clear(JobFilter *filter);
/* A token that is limited to a subject gets that one. The caller clears it, even after a failure. */
int job_filter_read(JobFilter *filter, const Call *call, const json_t *request, Error *error);
/* Returns 0 if the request's "host" is another than this one, and otherwise 1. */
int request_covers_this_host(const Agent *agent, const json_t *request, Error *error);
bool job_filter_passes(const JobFilter *filter, Agent *agent, const StoredJob *job);
