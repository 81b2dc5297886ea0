/* Whether a person waits at a command, which makes the need of its jobs `in`. */
#pragma once

#include "cli/command.h"

#define NEEDED_OPTION                                                                                        \
    { "needed", NULL, "count as a person who waits, even without a terminal" }

/* With --needed, or on a terminal. A job has only its own need to pass on, even if it has a terminal. */
static inline bool invocation_is_needed(const Invocation *invocation) {
    return invocation_option(invocation, "needed") || (isatty(STDERR_FILENO) && !getenv("NIGH_JOB_ID"));
}

static inline void request_put_needed(json_t *request, bool needed) {
    if (needed)
        json_object_set_new(request, "needed", json_true());
}
