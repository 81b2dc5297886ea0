#include "agent/reports/reports.h"

#include <math.h>

#include "agent/context/watch.h"
#include "agent/rpc/events.h"
#include "agent/state/module.h"
#include "core/predict/predictor.h"
#include "format/units.h"
#include "store/reports.h"

/* A job has an event a second at most, and all of one user's about 20, since they share the events' ring. */
#define EVENT_LEAST_USEC USEC_PER_SEC
#define EVENT_EACH_USEC (50 * USEC_PER_MSEC)

typedef struct Reporter {
    AttemptId id; /* its job is the key */
    JobReport report;
    bool has_news; /* that no event has told */
    usec_t announced_at;
    Link link;
} Reporter;

typedef struct Reports {
    Index by_job;
    List all;
} Reports;

static int compare_jobs(const void *first, const void *second) {
    const Reporter *a = first, *b = second;
    return COMPARE(a->id.job, b->id.job);
}

static int reports_restore(Agent *agent, Error *error) {
    agent->reports->by_job.compare = compare_jobs;
    return 0;
}

static Reporter *find_reporter(const Agent *agent, JobId id) {
    return agent->reports->all.count > 0 ? index_find(&agent->reports->by_job, &(Reporter){.id.job = id})
                                         : NULL;
}

static bool is_current(const Reporter *reporter, const Job *job) {
    return job && job->progress.attempt == reporter->id.number && job->progress.state != JOB_QUEUED;
}

const JobReport *report_find(const Agent *agent, const Job *job) {
    const Reporter *reporter = find_reporter(agent, job->id);
    return reporter && is_current(reporter, job) ? &reporter->report : NULL;
}

/* To the millionth, as the store has it. */
static double rounded(double fraction) {
    return round(fraction * 1e6) / 1e6;
}

json_t *report_to_json(const JobReport *report) {
    if (!report)
        return json_null();
    json_t *object = json_pack("{s:o, s:s}", "fraction",
                               report->fraction < 0 ? json_null() : json_real(rounded(report->fraction)),
                               "at", format_timestamp(report->at).text);
    json_put_bytes(object, "text", *report->text ? report->text : NULL);
    return object;
}

json_t *report_of_job(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    if (job)
        return report_to_json(report_find(agent, job));
    JobReport report;
    bool is_stored = stored->progress.attempt > 0 && store_get_report(agent->store, stored->id, &report);
    return report_to_json(is_stored ? &report : NULL);
}

json_t *report_of_array(const Agent *agent, const StoredArray *array) {
    if (array->jobs[JOB_RUNNING] + array->jobs[JOB_FROZEN] == 0)
        return json_null();
    JobReport whole = {};
    list_foreach (Reporter, reporter, &agent->reports->all, link) {
        JobId id = reporter->id.job;
        const Job *task = id > array->id && id <= array->last ? core_find_job(agent->core, id) : NULL;
        if (!is_current(reporter, task) || !job_is_started(task) || reporter->report.fraction < 0)
            continue;
        whole.fraction += reporter->report.fraction;
        whole.at = MAX(whole.at, reporter->report.at);
    }
    for (int state = JOB_DONE; state < JOB_STATE_COUNT; state++)
        whole.fraction += (double)array->jobs[state];
    whole.fraction = MIN(whole.fraction / (double)stored_array_count(array), 1);
    return report_to_json(whole.at > 0 ? &whole : NULL);
}

json_t *report_time_left(const Job *job, usec_t now) {
    usec_t left_usec =
        job && job_is_started(job) ? predict_known_left_usec(job, job_attempt_usec(job, now)) : -1;
    return left_usec < 0 ? json_null() : json_real(usec_to_seconds(left_usec));
}

static void reports_take(Agent *agent, AttemptId id, const char *line, usec_t at) {
    Job *job = core_find_job(agent->core, id.job);
    if (!job || !job_is_started(job) || job->progress.attempt != id.number)
        return;
    Reporter *reporter = find_reporter(agent, id.job);
    if (!reporter) {
        reporter = NEW(Reporter);
        reporter->id = id;
        index_add(&agent->reports->by_job, reporter);
        list_append(&agent->reports->all, &reporter->link);
    }
    JobReport report =
        job_report_parse(line, reporter->id.number == id.number ? reporter->report.fraction : NO_FRACTION);
    report.at = at + wall_offset();
    reporter->has_news |= reporter->report.at == 0 || reporter->id.number != id.number ||
                          report.fraction != reporter->report.fraction ||
                          !streq(report.text, reporter->report.text);
    reporter->id = id;
    reporter->report = report;
    usec_t now = agent_now();
    core_report(agent->core, job, report.fraction, job_attempt_usec(job, CLAMP(at, job->progress.since, now)),
                now);
}

static usec_t announcement_at(const Reporter *reporter, const Job *job) {
    if (!reporter->has_news)
        return USEC_NEVER;
    usec_t shared_usec = (usec_t)job->user->jobs[JOB_RUNNING] * EVENT_EACH_USEC;
    return reporter->announced_at + MAX(EVENT_LEAST_USEC, shared_usec);
}

/* An attempt's last report goes before the event of its end, so it does not tell of that. */
static void announce(Agent *agent, Reporter *reporter, const Job *job, usec_t now) {
    bool goes_on = is_current(reporter, job) && job_is_started(job);
    const Window *window = job->window;
    events_add(agent->events,
               (Event){"progress", job->user->uid, job->id, goes_on ? job->progress.state : JOB_RUNNING,
                       goes_on ? job->progress.why : WHY_HAS_SLOT, proximity_names[job->progress.proximity],
                       window ? window->subject->name : NULL,
                       json_pack("{s:o, s:o}", "progress", report_to_json(&reporter->report), "left_s",
                                 report_time_left(goes_on ? job : NULL, now))});
    reporter->has_news = false;
    reporter->announced_at = now;
    /* It may now be foreseen to be late. */
    if (goes_on && window && window->watch && window->proximity != PROXIMITY_IN)
        watch_judge_soon(agent, window->watch);
}

static void reports_advance(Agent *agent, usec_t now) {
    list_foreach (Reporter, reporter, &agent->reports->all, link) {
        const Job *job = reporter->has_news ? core_find_job(agent->core, reporter->id.job) : NULL;
        if (job && (!is_current(reporter, job) || job_is_ended(job) || announcement_at(reporter, job) <= now))
            announce(agent, reporter, job, now);
    }
}

static void reports_note_end(Agent *agent, const StoredJob *stored) {
    const Reporter *reporter = find_reporter(agent, stored->id);
    if (reporter && reporter->id.number == stored->progress.attempt)
        store_set_report(agent->store, stored->id, &reporter->report);
}

static usec_t reports_settle(Agent *agent, usec_t now) {
    Reports *self = agent->reports;
    usec_t next = USEC_NEVER;
    list_foreach (Reporter, reporter, &self->all, link) {
        const Job *job = core_find_job(agent->core, reporter->id.job);
        if (is_current(reporter, job)) {
            next = MIN(next, announcement_at(reporter, job));
            continue;
        }
        index_remove(&self->by_job, reporter);
        list_remove(&self->all, &reporter->link);
        free(reporter);
    }
    return next;
}

static void reports_free(Agent *agent) {
    index_clear(&agent->reports->by_job, free);
}

const Module reports_module = {
    .state = {offsetof(Agent, reports), sizeof(Reports)},
    .restore = reports_restore,
    .free = reports_free,
    .advance = reports_advance,
    .job_ended = reports_note_end,
    .settle = reports_settle,
    .job_reported = reports_take,
};
