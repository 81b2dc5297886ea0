/* A call that writes to many jobs, one step for each. Such calls take their turns in the order of arrival,
 * with a slice in each pass of the loop. One about few jobs is done at once, and in one commit. */
#pragma once

#include "agent/rpc/call.h"

/* What a step returns, unless it fails. */
enum {
    STEP_DONE,
    STEP_MORE,
    STEP_LATER, /* not in this pass */
};

/* The first member of the method's own state. */
typedef struct SlicedCall {
    int (*step)(struct SlicedCall *work, Error *error);
    /* Ends as a method does. */
    int (*finish)(struct SlicedCall *work, Call *call, Error *error);
    void (*free)(struct SlicedCall *work);
    const char *if_cut_short; /* what the caller is told after a failed commit */
    bool must_finish; /* once a step sets this, it goes on whatever becomes of the call or the store */

    Agent *agent;
    Call *call;      /* NULL once the client has gone */
    bool is_resumed; /* its jobs may have moved on since the call came */
    JobId first, last;
    Link link;
} SlicedCall;

/* Takes the work, which is about the call's ids. Ends as a method does. */
int call_in_slices(Call *call, SlicedCall *work, Error *error);

/* For a call that goes by what the store has of ended jobs. It is run again once the backlog's present rows
 * are written, or fails if they cannot be. Ends as a method does. */
int call_await_backlog(Call *call);
