/* Calls that are answered from a search of the jobs. A search through many jobs takes several passes of the
 * loop, and the open ones take turns. */
#pragma once

#include "agent/rpc/call.h"
#include "agent/views/job_search.h"

typedef json_t *(*SearchAnswer)(Call *call, const Found *found);

/* Takes the filter's pattern, and the call with its userdata. */
int call_reply_when_found(Call *call, JobFilter filter, SearchAnswer answer);
