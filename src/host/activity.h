/* Whether the processes in a v2 cgroup, or below it, are doing anything. */
#pragma once

#include "host/cgroup.h"

/* Yields a descriptor of the attempt's v2 folder. */
int activity_open_folder(const Cgroup *cgroup);

/* The CPU time and block I/O so far; what is unknown is 0. `attempt` is the folder's, or NULL. */
int activity_read(int folder_fd, Cgroup *attempt, int64_t *ret_cpu_usec, int64_t *ret_io_bytes);

/* Whether one of its first thousand threads runs, or waits for a CPU or a disk. A process that is starved
 * shows in no counter. */
bool activity_has_ready_thread(int folder_fd);
