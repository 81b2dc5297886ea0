/* Wait, WaitProgress and MarkWaited. A waiting call counts each job as it ends, because history may drop the
 * job before the last of them has ended. */
#pragma once

#include "agent/rpc/call.h"

#define WAIT_FAILURES_SHOWN 20

/* The part of a wait that is counted elsewhere, because the jobs are a fleet's. */
typedef struct WaitShare {
    int64_t count, unsuccessful, remaining, running;
    bool is_over;
    bool is_changing;         /* an answer is on its way, without which these numbers would mislead */
    json_t *failures, *first; /* outcomes, once it is over */
    const char *problem;      /* why it cannot be followed for now, or NULL */
} WaitShare;

/* Wait, for a request with only this host's jobs, and perhaps none. The share must last as long as the call.
 */
int wait_with_share(Call *call, const json_t *request, const WaitShare *share, Error *error);

/* The job's end has been stored. */
void waits_note_end(Agent *agent, const StoredJob *job, bool is_service);
