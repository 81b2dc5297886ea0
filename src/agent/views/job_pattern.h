/* What a person types to find a job: its id, or any part of its name or command, in any letter case. No
 * character has a special meaning, and a job's environment and input are never looked at. */
#pragma once

#include "agent/state/agent.h"

#define JOB_PATTERN_BYTES_MAX 1000

typedef struct JobPattern {
    char *folded;      /* NULL for no pattern */
    JobId first, last; /* what it names as 12, #12 or 12_3: a job, or an array's tasks. Both 0 if nothing */
} JobPattern;

void job_pattern_clear(JobPattern *pattern);
/* Text that is NULL or blank gives no pattern. */
int job_pattern_parse(Agent *agent, const char *text, JobPattern *ret, Error *error);

static inline bool job_pattern_names(const JobPattern *pattern, JobId id) {
    return id >= pattern->first && id <= pattern->last;
}

/* For a stored description. A command matches both as its bare words and as `nigh list` quotes it. */
bool job_pattern_matches(const JobPattern *pattern, const char *spec);
