/* What the adaptive order says in `nigh why`. A token for one subject may read it, so it names no subject and
 * no job. */
#include <math.h>

#include "base/memory.h"
#include "core/orders/adaptive.h"

static char *rough_time(float usec) {
    double seconds = (double)usec / USEC_PER_SEC;
    if (seconds < 100)
        return string_format("%.*f s", seconds < 10 ? 2 : 0, seconds);
    return seconds < 2 * 3600 ? string_format("%.0f min", seconds / 60)
                              : string_format("%.1f h", seconds / 3600);
}

static char *explain_work(const Job *job, usec_t now) {
    long runs = lroundf(predict_forecast(job->kind)->runs);
    CLEANUP(freep)
    char *basis = runs > 0 ? string_format("From %ld recent run%s of its kind", runs, runs == 1 ? "" : "s")
                           : string_copy("Its kind has not run yet; at a guess");
    float cases[WORK_CASES];
    CLEANUP(freep) char *left = rough_time(job_sample_work(job, now, cases));
    return string_format("%s, this job has about %s of work left.", basis, left);
}

static char *explain_size(const Request *request, const Outlook *outlook, const Prospect *prospect) {
    if (request->jobs.count == 1)
        return string_copy("");
    CLEANUP(freep) char *work = rough_time(outlook->work_usec);
    CLEANUP(freep) char *span = rough_time(prospect->span_usec);
    return string_format(
        " Its request has %zu jobs left, which go longest first. They have about %s of work, "
        "and could all end in %s.",
        request->jobs.count, work, span);
}

static char *explain_chance(const Request *request, const Prospect *prospect) {
    if (request->certain)
        return string_copy("Something waits for it, so it is never too late.");
    const char *what = request->jobs.count == 1 ? "It" : "The request";
    CLEANUP(freep)
    char *need = request->stage == PROXIMITY_IN
                     ? string_copy("needed now")
                     : string_format("%.0f%% likely to be needed", 100 * prospect->need);
    return string_format("%s is %s, and %.0f%% likely to be in time if it goes first from now on.", what,
                         need, 100 * MIN(prospect->in_time, 1));
}

static char *explain_request(const Adaptive *self, const Job *job, usec_t now) {
    const Request *request = request_of(job);
    Outlook outlook = request_outlook(request, adaptive_slots_for(self, request), now);
    Prospect prospect = prospect_of(&outlook, now);
    CLEANUP(freep) char *work = explain_work(job, now);
    CLEANUP(freep) char *size = explain_size(request, &outlook, &prospect);
    CLEANUP(freep) char *chance = explain_chance(request, &prospect);
    bool is_large = list_contains(&tenant_of(job)->floors[request->stage].large, &request->of_floor);
    return string_format(
        "Your requests go by need, and then by their chance of a timely result per CPU second. %s%s %s%s",
        work, size, chance,
        is_large ? " Whatever their ranks, large requests share a tenth of the slot time at their need."
                 : "");
}

char *adaptive_explain(Order *order, const Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    const char *sharing =
        self->users.active.count < 2 ? ""
        : tenant_of(job)->share.load > 0
            ? " Users get equal shares of the slots, and your services' CPU time counts towards yours."
            : " Users who want slots get equal shares of them.";
    if (lane_of(job) != LANE_PLAIN) {
        CLEANUP(freep) char *request = explain_request(self, job, now);
        return string_format("%s%s", request, sharing);
    }
    return string_format(
        "%sYour plain jobs start by --priority and then in the order of submission. They go before "
        "your distant jobs, and get %.0f%% of your slot time against those that are in or near.%s%s",
        job->order_data ? "It has waited so long that it counts as a plain job. " : "",
        100 * self->plain_weight / (1 + self->plain_weight),
        job_leads_awaited(job) ? " While somebody waits, it also goes before the near ones." : "", sharing);
}
