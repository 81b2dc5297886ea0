/* Strays are the processes that outlive a job's main one. Some still have its work to finish, as the gzip of
 * `>(gzip >out.gz)` does, and some would never end, such as an ssh-agent. This tells which by watching them.
 */
#pragma once

#include "host/cgroup.h"

typedef struct Strays Strays;

typedef enum StraysVerdict {
    STRAYS_UNDECIDED,
    STRAYS_BUSY, /* since the last look */
    STRAYS_IDLE, /* no I/O, and under 1% of a CPU, for STRAYS_IDLE_USEC */
} StraysVerdict;

Strays *strays_new(void);
void strays_free(Strays *strays);
/* To be called several times a second. The clock is any that stands still while the job is frozen. */
StraysVerdict strays_look(Strays *strays, Cgroup *cgroup, usec_t clock);
