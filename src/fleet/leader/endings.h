/* Orders a host to run a job's --cleanup and --notify commands: that of its last attempt, or else the one
 * that it is pinned to or was submitted on. The order for an end is in the round that stores that end, so
 * there is one. */
#pragma once

#include "fleet/leader/leader.h"

bool endings_want_late(const Leader *leader, const Job *job);
/* For a job that is done: the order to announce `ready`, which the database keeps and posts once the result
 * is needed. NULL if the job wants none. */
json_t *endings_seal_ready(const Leader *leader, const Job *job);
