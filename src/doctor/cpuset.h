/* Whether an agent could hold a pool to its CPUs. It turns the controller on only once a pool needs it, so
 * this foretells what host/pool_group.c would find, and changes nothing. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `tree` is the job tree's v2 folder. */
bool cpuset_is_usable(const char *tree, pid_t keeper);
