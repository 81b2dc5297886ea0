/* The Berg model: a job's class has a vector of wants, the job goes to the pool nearest to it, and justice
 * compares what the job got with what it expected. */
#pragma once

#include "core/pool.h"

#define JUSTICE_THETA 0.5

typedef enum Axis {
    AXIS_CPU,
    AXIS_MEMORY,
    AXIS_BANDWIDTH,
} Axis;
#define AXIS_COUNT (AXIS_BANDWIDTH + 1)

typedef struct BergVector {
    double of[AXIS_COUNT];
} BergVector;

/* Never CLASS_AUTO. */
JobClass berg_class(const Job *job);
/* Speed, memory and bandwidth, each from 0 for the least of the pools to 1 for the most. */
BergVector berg_pool_vector(const Core *core, const Pool *pool);
/* From the class's vector, as feedback has moved it for the job's kind. */
double berg_distance(const Core *core, const Pool *pool, const Job *job);
bool berg_meets_time(const Core *core, const Pool *pool, const Job *job);
bool berg_meets_bandwidth(const Pool *pool, const Job *job);
/* The distance, but behind every pool that meets the job's expectations if this one does not. */
double berg_score(const Core *core, const Pool *pool, const Job *job);

/* θ·ln(actual ÷ expected), for something of which more is better. */
double justice_of(double actual, double expected);
/* Of a run of that length and bandwidth. NAN if the job expected nothing that was measured. */
double justice_of_run(const JobTerms *terms, usec_t run_usec, double bandwidth);
/* From 0 to 1: how far a started job, or of late its kind, has been under-served. */
float berg_redress(const Job *job, usec_t now);
