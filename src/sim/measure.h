/* What a run is judged by. docs/simulator.md defines each measure. */
#pragma once

#include "sim/engine.h"

typedef enum Measure {
    MEASURE_REQUESTS,
    MEASURE_SERVED,
    MEASURE_SERVED_RATE,
    MEASURE_JOBS,
    MEASURE_NEEDED,
    MEASURE_USEFUL,
    MEASURE_USEFUL_RATE,
    MEASURE_LONG_RATE,
    MEASURE_VIOLATED,
    MEASURE_READY,
    MEASURE_FINISHED,
    MEASURE_CANCELLED,
    MEASURE_BUSY,
    MEASURE_WASTED,
    MEASURE_UTILISATION,
    MEASURE_PREEMPTIONS,
    MEASURE_TURNAROUND,
    MEASURE_WAITING,
    MEASURE_RESPONSE,
    MEASURE_MAX_WAITING,
    MEASURE_MAKESPAN,
} Measure;
#define MEASURE_COUNT (MEASURE_MAKESPAN + 1)

typedef enum Unit {
    UNIT_COUNT,
    UNIT_SHARE, /* from 0 to 1 */
    UNIT_SECONDS,
} Unit;

typedef struct MeasureType {
    const char *key, *title;
    Unit unit;
} MeasureType;

extern const MeasureType measure_types[MEASURE_COUNT];

/* What became of a request. It is that of its worst job. */
typedef enum __attribute__((packed)) Verdict {
    VERDICT_UNNEEDED,
    VERDICT_SERVED,
    VERDICT_MISSED,
} Verdict;

/* Returns a verdict for each request by its number, for the caller to free. */
Verdict *judge_requests(const Trace *trace, const JobResult *results);

/* A share or a mean of no jobs is NaN. */
void measure_results(const Trace *trace, const JobResult *results, uint32_t cpus, double ret[MEASURE_COUNT]);

/* ready, useful, late, unneeded, cancelled or unfinished */
const char *result_name(const TraceJob *job, const JobResult *result);
