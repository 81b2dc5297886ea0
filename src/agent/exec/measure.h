/* What running jobs ask of the host, and whether they leave CPUs idle for backfill. */
#pragma once

#include "agent/exec/run.h"

void run_measure(Run *run);
/* Over the whole of an attempt that has ended. */
void run_measure_end(Run *run, const AttemptEnd *end);
