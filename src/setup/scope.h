/* On a systemd host, nigh may make cgroups only beneath a unit that has been delegated. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Moves the keeper into a transient delegated scope, of the system's manager for root and otherwise of the
 * user's. Does nothing without systemd in this PID namespace, or in a delegated cgroup that it can write. */
int scope_ensure(pid_t keeper, bool cgroup_is_writable, Error *error);
