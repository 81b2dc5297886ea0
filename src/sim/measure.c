#include "sim/measure.h"

#include <math.h>

#include "base/memory.h"

const MeasureType measure_types[MEASURE_COUNT] = {
    [MEASURE_REQUESTS] = {"requests", "Needed requests", UNIT_COUNT},
    [MEASURE_SERVED] = {"served", "Requests served", UNIT_COUNT},
    [MEASURE_SERVED_RATE] = {"served_rate", "Needed requests that were served", UNIT_SHARE},
    [MEASURE_JOBS] = {"jobs", "Jobs", UNIT_COUNT},
    [MEASURE_NEEDED] = {"needed", "Needed results", UNIT_COUNT},
    [MEASURE_USEFUL] = {"useful", "Results in time", UNIT_COUNT},
    [MEASURE_USEFUL_RATE] = {"useful_rate", "Needed results that came in time", UNIT_SHARE},
    [MEASURE_LONG_RATE] = {"long_rate", "Long jobs' needed results in time", UNIT_SHARE},
    [MEASURE_VIOLATED] = {"violated", "Needed results that came late or never", UNIT_COUNT},
    [MEASURE_READY] = {"ready", "Results ready before they were needed", UNIT_COUNT},
    [MEASURE_FINISHED] = {"finished", "Finished jobs", UNIT_COUNT},
    [MEASURE_CANCELLED] = {"cancelled", "Cancelled jobs", UNIT_COUNT},
    [MEASURE_BUSY] = {"busy_cpu_s", "CPU time used", UNIT_SECONDS},
    [MEASURE_WASTED] = {"wasted_cpu_s", "CPU time wasted", UNIT_SECONDS},
    [MEASURE_UTILISATION] = {"utilisation", "Utilisation", UNIT_SHARE},
    [MEASURE_PREEMPTIONS] = {"preemptions", "Preemptions", UNIT_COUNT},
    [MEASURE_TURNAROUND] = {"mean_turnaround_s", "Mean turnaround time", UNIT_SECONDS},
    [MEASURE_WAITING] = {"mean_waiting_s", "Mean waiting time", UNIT_SECONDS},
    [MEASURE_RESPONSE] = {"mean_response_s", "Mean response time", UNIT_SECONDS},
    [MEASURE_MAX_WAITING] = {"max_waiting_s", "Longest waiting time", UNIT_SECONDS},
    [MEASURE_MAKESPAN] = {"makespan_s", "Time until the last job ended", UNIT_SECONDS},
};

static bool is_useful(const TraceJob *job, const JobResult *result) {
    return trace_job_is_needed(job) && result->finished && result->ended_at <= job->closed_at;
}

static bool is_ready(const TraceJob *job, const JobResult *result) {
    return job->user && is_useful(job, result) && result->ended_at <= job->in_at;
}

const char *result_name(const TraceJob *job, const JobResult *result) {
    if (!result->finished)
        return result->ended_at == USEC_NEVER ? "unfinished" : "cancelled";
    if (is_useful(job, result))
        return is_ready(job, result) ? "ready" : "useful";
    return trace_job_is_needed(job) ? "late" : "unneeded";
}

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : NAN;
}

static int usec_compare(const void *a, const void *b) {
    return COMPARE(*(const usec_t *)a, *(const usec_t *)b);
}

/* The least run time in the longest quarter of all jobs. */
static usec_t long_threshold(const Trace *trace) {
    CLEANUP(freep) usec_t *times = NEW_ARRAY(usec_t, trace->count);
    for (size_t i = 0; i < trace->count; i++)
        times[i] = trace->jobs[i].run_usec;
    qsort(times, trace->count, sizeof(usec_t), usec_compare);
    return times[trace->count * 3 / 4];
}

Verdict *judge_requests(const Trace *trace, const JobResult *results) {
    Verdict *verdicts = NEW_ARRAY(Verdict, trace->request_count + 1);
    for (size_t i = 0; i < trace->count; i++) {
        const TraceJob *job = &trace->jobs[i];
        if (job->request > 0 && trace_job_is_needed(job) && verdicts[job->request] != VERDICT_MISSED)
            verdicts[job->request] = is_useful(job, &results[i]) ? VERDICT_SERVED : VERDICT_MISSED;
    }
    return verdicts;
}

static void measure_requests(const Trace *trace, const JobResult *results, double ret[MEASURE_COUNT]) {
    CLEANUP(freep) Verdict *verdicts = judge_requests(trace, results);
    for (uint32_t request = 1; request <= trace->request_count; request++) {
        ret[MEASURE_REQUESTS] += verdicts[request] != VERDICT_UNNEEDED;
        ret[MEASURE_SERVED] += verdicts[request] == VERDICT_SERVED;
    }
    ret[MEASURE_SERVED_RATE] = ratio(ret[MEASURE_SERVED], ret[MEASURE_REQUESTS]);
}

/* A job's time is well spent if it is useful, or if it finished and a job whose time was well spent waited
 * for it. */
static double wasted_seconds(const Trace *trace, const JobResult *results) {
    CLEANUP(freep) bool *used = NEW_ARRAY(bool, trace->count);
    double wasted = 0;
    for (size_t i = trace->count, k = trace->dependency_count; i-- > 0;) {
        used[i] = is_useful(&trace->jobs[i], &results[i]) || (used[i] && results[i].finished);
        for (; k > 0 && trace->dependencies[k - 1].job == i; k--)
            used[trace->dependencies[k - 1].earlier] |= used[i];
        wasted += used[i] ? 0 : results[i].cpu_seconds;
    }
    return wasted;
}

void measure_results(const Trace *trace, const JobResult *results, uint32_t cpus, double ret[MEASURE_COUNT]) {
    usec_t threshold = long_threshold(trace), first = trace->jobs[0].terms.submitted_at, last = first;
    double started = 0, long_needed = 0, long_useful = 0;
    memset(ret, 0, MEASURE_COUNT * sizeof(double));
    ret[MEASURE_MAX_WAITING] = NAN;
    measure_requests(trace, results, ret);
    for (size_t i = 0; i < trace->count; i++) {
        const TraceJob *job = &trace->jobs[i];
        const JobResult *result = &results[i];
        bool needed = trace_job_is_needed(job), useful = is_useful(job, result);
        ret[MEASURE_NEEDED] += needed;
        ret[MEASURE_USEFUL] += useful;
        ret[MEASURE_READY] += is_ready(job, result);
        ret[MEASURE_BUSY] += result->cpu_seconds;
        ret[MEASURE_PREEMPTIONS] += result->preemptions;
        long_needed += needed && job->run_usec >= threshold;
        long_useful += useful && job->run_usec >= threshold;
        if (result->started_at != USEC_NEVER) {
            started++;
            ret[MEASURE_RESPONSE] += usec_to_seconds(result->started_at - job->terms.submitted_at);
        }
        if (result->ended_at == USEC_NEVER)
            continue;
        last = MAX(last, result->ended_at);
        ret[result->finished ? MEASURE_FINISHED : MEASURE_CANCELLED]++;
        if (result->finished) {
            usec_t turnaround = result->ended_at - job->terms.submitted_at;
            double waiting = usec_to_seconds(turnaround - job->run_usec);
            ret[MEASURE_TURNAROUND] += usec_to_seconds(turnaround);
            ret[MEASURE_WAITING] += waiting;
            ret[MEASURE_MAX_WAITING] = fmax(ret[MEASURE_MAX_WAITING], waiting);
        }
    }
    ret[MEASURE_JOBS] = (double)trace->count;
    ret[MEASURE_WASTED] = wasted_seconds(trace, results);
    ret[MEASURE_VIOLATED] = ret[MEASURE_NEEDED] - ret[MEASURE_USEFUL];
    ret[MEASURE_USEFUL_RATE] = ratio(ret[MEASURE_USEFUL], ret[MEASURE_NEEDED]);
    ret[MEASURE_LONG_RATE] = ratio(long_useful, long_needed);
    bool all_ended = ret[MEASURE_FINISHED] + ret[MEASURE_CANCELLED] == ret[MEASURE_JOBS];
    ret[MEASURE_MAKESPAN] = all_ended ? usec_to_seconds(last - first) : NAN;
    ret[MEASURE_UTILISATION] = ratio(ret[MEASURE_BUSY], ret[MEASURE_MAKESPAN] * cpus);
    ret[MEASURE_TURNAROUND] = ratio(ret[MEASURE_TURNAROUND], ret[MEASURE_FINISHED]);
    ret[MEASURE_WAITING] = ratio(ret[MEASURE_WAITING], ret[MEASURE_FINISHED]);
    ret[MEASURE_RESPONSE] = ratio(ret[MEASURE_RESPONSE], started);
}
