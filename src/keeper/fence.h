/* A fleet may run a job elsewhere once this host's lease has run out. So the attempts that are `leased` are
 * held frozen from a time before that, which the agent moves on with each renewal. Only the agent thaws them
 * afterwards, since it knows which of them are to run. */
#pragma once

#include <sys/types.h>

#include "keeper/loop.h"

struct Keeper;
struct Run;

typedef struct Fence {
    usec_t at; /* CLOCK_BOOTTIME, since the lease runs on while the host is suspended */
    bool has_frozen;
    Watch clock;
    Timer timer;
} Fence;

/* A pipe that only the keeper holds. When the keeper dies and either end closes, the kernel kills the
 * process group of a leased attempt, which nothing would fence any more. Zeroed, there is none. */
typedef struct Tripwire {
    int read_fd, write_fd;
} Tripwire;

int tripwire_open(Tripwire *tripwire);
void tripwire_arm(const Tripwire *tripwire, pid_t group);
/* This sets it off too. */
void tripwire_close(Tripwire *tripwire);

void fence_move(struct Keeper *keeper, usec_t at);
void fence_close(Fence *fence);
/* Whether it may neither start nor be thawed now. */
bool fence_holds(const struct Run *run);
