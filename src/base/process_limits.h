/* What a process inherits besides its environment, directory and umask: what `ulimit`, `nice` and `ionice`
 * set. */
#pragma once

#include <linux/ioprio.h>
#include <stdint.h>
#include <sys/resource.h>

/* The idle I/O class, as the policy imposes it. The kernel keeps an idle priority's level but ignores it, so
 * a level that ionice never sets tells this from a process's own choice. */
#define IO_PRIORITY_IMPOSED IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 1)

/* Zeroed, it changes nothing. */
typedef struct ProcessLimits {
    uint32_t given;                /* a bit for each resource */
    uint64_t soft[RLIMIT_NLIMITS]; /* RLIM_INFINITY for none */
    int nice;
    int io_priority; /* as for ioprio_set() */
} ProcessLimits;

/* By resource, in lower case as prlimit(1) has them, and then NULL. */
extern const char *const process_limit_names[];

void process_limits_set(ProcessLimits *limits, int resource, uint64_t soft);
/* Those of this process. */
ProcessLimits process_limits_read(void);
/* Gives them to this process as far as it needs no privilege: hard limits stay, and no priority rises. */
void process_limits_apply(const ProcessLimits *limits);
