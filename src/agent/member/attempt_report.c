#include "agent/member/attempt_report.h"

#include "agent/exec/reason.h"
#include "agent/exec/run.h"
#include "agent/fleet/facts.h"
#include "agent/fleet/link.h"
#include "agent/state/shortage.h"
#include "base/log.h"
#include "format/membership.h"
#include "format/sealed_reports.h"
#include "format/why.h"

static json_t *report_new(const Attempt *attempt, const char *is, const char *reason) {
    json_t *report = must(
        json_pack("{s:I, s:I, s:s}", "job", (json_int_t)attempt->job, "n", (json_int_t)attempt->n, "is", is));
    json_put_bytes(report, "reason", reason);
    return report;
}

json_t *report_handed_back(const Attempt *attempt, bool for_good, const char *reason) {
    if (for_good)
        log_write(LOG_NOTICE, attempt->job, 0, "handed back to the fleet: %s", reason);
    json_t *report = report_new(attempt, "handed-back", reason);
    json_object_set_new(report, "for_good", json_boolean(for_good));
    return report;
}

bool report_is_hand_back(const json_t *report) {
    return json_object_get(report, "for_good");
}

json_t *report_lost(const Attempt *attempt, const char *reason) {
    json_t *report = report_new(attempt, "ended", reason);
    json_object_update_new(report, json_pack("{s:s, s:i}", "outcome", "lost", "run_usec", 0));
    return report;
}

/* After "stopped" the dispatcher queues the job again, and uses up no retry. So where this host would have
 * cancelled a job of its own, it must say something else. */
static const char *outcome_of(const Attempt *attempt, const Job *job) {
    Why why = job->progress.why;
    if (job->progress.state != JOB_CANCELLED)
        return job->progress.state == JOB_DONE   ? "success"
               : job->progress.state == JOB_LOST ? "lost"
                                                 : "failure";
    if (attempt->is_stopped || why == WHY_REQUEUED || job->progress.proximity == PROXIMITY_CLOSED)
        return "stopped";
    if (why == WHY_SHUTDOWN)
        return "lost";
    bool gave_way = job->terms.preempt == PREEMPT_REQUEUE && why != WHY_GIVEN_UP && why != WHY_CANCELLED;
    return gave_way ? "stopped" : "failure";
}

json_t *report_ended(Agent *agent, const Attempt *attempt, const StoredJob *stored) {
    const Job *job = attempt->hosted.job;
    const AttemptEnd *end = job->run && job->run->has_end ? &job->run->end : NULL;
    if (attempt->report || !end)
        return json_incref(attempt->report) ?: report_handed_back(attempt, false, stored->reason);
    if (end->ending == ENDING_NO_DIRECTORY || end->ending == ENDING_NO_IDENTITY)
        return report_handed_back(attempt, true, stored->reason);
    if (end->ending == ENDING_NO_RESOURCES && end->code == START_IS_FENCED)
        return report_handed_back(attempt, false, "the host's lease was running out");
    if (end->ending == ENDING_NO_RESOURCES && is_shortage(end->code))
        return report_handed_back(attempt, false, stored->reason);
    json_t *report = report_new(attempt, "ended", stored->reason);
    json_object_update_new(
        report, json_pack("{s:s, s:s?, s:I, s:I, s:I, s:o}", "outcome", outcome_of(attempt, job), "why",
                          why_names[job->progress.why], "run_usec",
                          (json_int_t)(stored->progress.run_usec - stored->progress.earlier_run_usec),
                          "cpu_usec", (json_int_t)MAX(end->usage.cpu_usec, 0), "ended_at",
                          (json_int_t)stored->ended_at, "facts", facts_from_job(stored)));
    return report;
}

Standing attempt_standing(const Attempt *attempt) {
    const Job *job = attempt->hosted.job;
    if (!job || !job_is_started(job) || job->progress.stop != STOP_NONE || job_true_state(job) == JOB_QUEUED)
        return (Standing){};
    return (Standing){job_true_state(job), job->progress.why, job->progress.seated};
}

json_t *report_standing(const Agent *agent, const Attempt *attempt, Standing standing) {
    const Job *job = attempt->hosted.job;
    CLEANUP(freep) char *reason = reason_unfinished(agent, NULL, job);
    CLEANUP(stored_job_clear) StoredJob stored = {};
    store_get_job(agent->store, job->id, &stored);
    json_t *report = report_new(attempt, job_state_names[standing.state], reason);
    json_object_update_new(
        report,
        json_pack("{s:b, s:s?, s:I, s:I}", "has_slots", standing.has_slots, "why", why_names[standing.why],
                  "other", (json_int_t)(id_is_fleets(job->progress.other) ? job->progress.other : 0),
                  "started_at", (json_int_t)stored.started_at));
    return report;
}

json_t *reports_seal_own(Agent *agent, const json_t *reports) {
    const Membership *membership = fleet_membership(agent);
    SealKey key = membership_orders_key(membership);
    return reports_seal(&key, membership->host, reports);
}
