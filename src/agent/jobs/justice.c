#include "agent/jobs/justice.h"

#include <math.h>

#include "agent/state/module.h"
#include "core/berg.h"
#include "store/counters.h"

/* Counters are integers. */
#define JUSTICE_UNITS 1e6

double job_justice(const StoredJob *stored, const Spec *spec) {
    const JobProgress *progress = &stored->progress;
    if (progress->state != JOB_DONE || progress->run_usec <= 0)
        return NAN;
    JobTerms terms = {.expect_usec = spec->expect_usec, .bandwidth = spec->bandwidth, .class = spec->class};
    int64_t bytes = MAX(stored->usage.net_rx_bytes, 0) + MAX(stored->usage.net_tx_bytes, 0);
    return justice_of_run(&terms, progress->run_usec - progress->earlier_run_usec,
                          (double)bytes / usec_to_seconds(progress->run_usec));
}

static void justice_note_end(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (!job || job->terms.hosted)
        return;
    double justice = job_justice(stored, &(Spec){.expect_usec = job->terms.expect_usec,
                                                 .bandwidth = job->terms.bandwidth,
                                                 .class = job->terms.class});
    if (isnan(justice))
        return;
    store_add_to_counter(agent->store, stored->uid, COUNTER_JUDGED, 1);
    store_add_to_counter(agent->store, stored->uid, justice < 0 ? COUNTER_SHORTFALL : COUNTER_SURPLUS,
                         llround(fabs(justice) * JUSTICE_UNITS));
}

json_t *justice_describe(const Client *client) {
    if (client->subject)
        return json_null();
    Counters counters = store_counters(client->agent->store, client_scope(client));
    const int64_t *of = counters.of;
    return json_pack("{s:I, s:f, s:f}", "jobs", (json_int_t)of[COUNTER_JUDGED], "system",
                     (double)(of[COUNTER_SHORTFALL] + of[COUNTER_SURPLUS]) / JUSTICE_UNITS, "shortfall",
                     (double)of[COUNTER_SHORTFALL] / JUSTICE_UNITS);
}

const Module justice_module = {.job_ended = justice_note_end};
