/* When the host has no process, descriptor or memory to spare, the agent tries again for a while. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/time.h"

#define SHORTAGE_RETRY_USEC USEC_PER_SEC
#define SHORTAGES_MAX 300

static inline bool is_shortage(int cause) {
    return cause == EAGAIN || cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOSPC;
}

/* Why a process or a thread could not be started. strerror() does not say what EAGAIN means there. */
static inline const char *start_failure_text(int cause) {
    return cause == EAGAIN ? "a limit on processes or cgroups has been reached" : strerror(cause);
}
