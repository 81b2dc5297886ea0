/* Signals for a part of a job. The agent reaches only the job's launcher, so a real-time signal stands for
 * both the signal and the part that it is for. */
#pragma once

#include <signal.h>

#include "base/error.h"

typedef enum Audience {
    AUDIENCE_STEPS, /* the processes that srun has started */
    AUDIENCE_SCRIPT,
    AUDIENCE_ALL,
} Audience;

typedef struct Relay {
    int signal;
    Audience audience;
} Relay;

/* Returns what to send to the launcher. */
int relay_encode(Relay relay, Error *error);
/* An ordinary signal is for the script. */
Relay relay_decode(int received);

/* Blocks SIGCHLD and all that may be relayed, and returns a signalfd for them. */
int relays_catch(sigset_t *ret_earlier_mask, Error *error);
