/* The process that connected: which it is and, for one with uid 0, whether it is root in full or a sandboxed
 * service to which a job would give more. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "store/store.h"

/* Its start time is 0 if it has gone. */
ProcessId process_identify(pid_t pid);

/* The permitted set. */
int process_capabilities(pid_t pid, uint64_t *ret);

/* Refuses a process that lacks one of these capabilities, or holds them only in another user namespace. The
 * pidfd is -1 where the kernel or the broker gives none. */
int peer_check_root(pid_t pid, int pidfd, uint64_t capabilities, Error *error);
