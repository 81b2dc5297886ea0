/* The keeper's socket. It serves one agent at a time, and greets the next only when it has handled all that
 * the last one sent, so that a greeting is the whole truth about what was spawned. */
#pragma once

#include "keeper/keeper.h"

/* On keeper->listen_fd, which it first makes unless it has been handed over. */
int session_listen(Keeper *keeper);
void session_close(Keeper *keeper);
