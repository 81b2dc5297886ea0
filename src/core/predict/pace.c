#include "core/predict/pace.h"

#include "base/memory.h"

/* Over less, a rate shows mostly when the reports happened to be read. */
#define SPAN_LEAST_USEC (100 * USEC_PER_MSEC)
/* A pace that has been kept for this part of the work counts as much as all else that is known. */
#define EVEN_GAIN 0.03
/* A smaller gain is not stretched over the whole. */
#define GAIN_LEAST 1e-4

void job_note_fraction(Job *job, double fraction, usec_t run_usec) {
    if (job->pace && job->pace->attempt != job->progress.attempt)
        free(TAKE(job->pace));
    PacePoint point = {fraction, run_usec};
    if (!job->pace && fraction >= 0) {
        job->pace = NEW(Pace);
        *job->pace = (Pace){job->progress.attempt, .first = point, .last = point, .step = fraction};
    }
    Pace *pace = job->pace;
    if (!pace)
        return;
    pace->is_current = fraction >= 0;
    if (fraction > pace->last.fraction) {
        pace->step = fraction - pace->last.fraction;
        pace->last = point;
    } else if (fraction >= 0 && fraction < pace->last.fraction) {
        pace->has_fallen = true;
        pace->first = pace->last = point;
    }
}

bool pace_forecast(const Job *job, usec_t run_usec, PaceForecast *ret) {
    const Pace *pace = job->pace;
    if (!pace || !pace->is_current || pace->attempt != job->progress.attempt || !job_is_started(job))
        return false;
    /* From the first report, if there are two: a job may take long to load, or go on from a checkpoint. */
    bool is_lone = pace->last.fraction == pace->first.fraction;
    PacePoint from = is_lone && !pace->has_fallen ? (PacePoint){} : pace->first, last = pace->last;
    double gain = last.fraction - from.fraction;
    /* One early report tells mostly how long the job took to load. */
    if (gain < (is_lone ? EVEN_GAIN : GAIN_LEAST) || last.run_usec - from.run_usec < SPAN_LEAST_USEC)
        return false;
    double whole_usec = (double)(last.run_usec - from.run_usec) / gain;
    double silence_usec = (double)MAX(run_usec - last.run_usec, 0);

    /* It is taken to go on for one more step. If that is not reported in time, it has slowed down. */
    double ahead = MIN(MIN(silence_usec / whole_usec, pace->step), 1 - last.fraction);
    double slowed_usec = (double)MAX(run_usec - from.run_usec, 0) / (gain + ahead);
    double left_usec = (1 - last.fraction - ahead) * MAX(whole_usec, slowed_usec);
    /* One that should have ended, as one at 100% should, goes on for as long again as it is overdue. */
    double overdue_usec = silence_usec - (1 - last.fraction) * whole_usec;
    *ret = (PaceForecast){MAX(MAX(left_usec, overdue_usec), 1),
                          gain * gain / (gain * gain + EVEN_GAIN * EVEN_GAIN)};
    return true;
}
