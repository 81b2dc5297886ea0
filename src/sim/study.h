/* Every policy at every CPU count, on one trace. */
#pragma once

#include "sim/options.h"

typedef struct Run {
    const Policy *policy;
    Machine machine;
    double measures[MEASURE_COUNT];
} Run;

typedef struct Study {
    Trace trace;
    char *title; /* what the trace is */
    Policy *policies;
    size_t policy_count;
    Run *runs; /* by CPU count, and then by policy */
    size_t run_count;
} Study;

/* Reads the policies and the trace. The caller clears the study, after an error too. */
int study_prepare(Study *study, const Options *options, Error *error);
/* Uses all CPUs, and shows progress if stderr is a terminal. Writes each job's result to `jobs`, if given. */
void study_run(Study *study, FILE *jobs);
void study_clear(Study *study);
