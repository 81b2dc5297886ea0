/* What run_start.c, which makes runs, needs of run.c, which sees them to their end. */
#pragma once

#include "keeper/run.h"

/* The state of one that has done nothing yet. */
Run run_blank(const Keeper *keeper, AttemptId id);
Run *run_hold(Keeper *keeper, const Run *state);
int run_open_output(Run *run, const OutputState *state);
/* Watches its child, which is killed if that fails. */
int run_watch_child(Run *run);
/* Looks at it in the next pass of the loop. */
void run_wake(Run *run);
/* Ends one that has no main process. Whatever its cgroup has is killed. */
void run_abort(Run *run, AttemptEnding ending, int code);
