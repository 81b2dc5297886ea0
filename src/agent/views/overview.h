/* Calls that are answered from a search of the jobs. A search through many jobs takes several passes of the
 * loop, and the open ones take turns. */
#pragma once

#include "agent/rpc/call.h"
#include "agent/views/job_search.h"

/* Returns the reply, or NULL if it has put the call in a list of its own. What was found lasts as the call
 * does. */
typedef json_t *(*SearchAnswer)(Call *call, const Found *found);

/* Takes the filter's pattern, and the call with its userdata. */
int call_reply_when_found(Call *call, JobFilter filter, SearchAnswer answer);

/* Overview's parts. The first sets the call's userdata, which the others need. */
extern const char *const job_list_names[JOB_LIST_COUNT];
int overview_read(Call *call, const json_t *request, JobFilter *ret, Error *error);
json_t *overview_describe(Call *call, const Found *found);
const char *overview_subject_search(const Call *call);
