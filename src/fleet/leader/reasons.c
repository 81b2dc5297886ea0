/* A keyword and a few words on why a job is in its state. They are stored, so they hold nothing that changes
 * by the second, and leave to the database's standstill() what is true of every job. */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "core/need.h"
#include "core/start_time.h"
#include "fleet/leader/internal.h"
#include "format/units.h"
#include "format/why.h"

void reason_clear(Reason *reason) {
    free(TAKE(reason->text));
}

static char *describe_distance(const Job *job) {
    if (job_need_tie(job) && job->progress.stop != STOP_CANCEL && !job_is_ended(job))
        return string_format("it is kept for another job, which is %s", proximity_names[job->need]);
    return job->window ? job_describe_context(job) : string_copy("it is not needed");
}

/* NULL for one that only its host can put into words. */
static char *describe(const Job *job, Why why) {
    if (why == WHY_PROXIMITY)
        return describe_distance(job);
    if (why == WHY_BEGIN)
        return string_format("its start time is %s", format_timestamp(job_not_before(job)).text);
    if (why == WHY_RETRY_DELAY)
        return string_format("attempt %" PRIu32 " failed; the next is at %s", job->progress.attempt,
                             format_timestamp(job_not_before(job)).text);
    return why == WHY_ARRAY && !job->array ? NULL : job_describe_why(job, why);
}

static Reason own_reason(const Job *job, Why why) {
    return (Reason){why_names[why], describe(job, why), job->progress.other};
}

static Reason reported_reason(const json_t *report) {
    int why = name_index(why_names, json_text(report, "why") ?: "");
    return (Reason){why >= 0 ? why_names[why] : NULL, string_copy(json_text(report, "reason")),
                    (JobId)json_clamped(report, "other", JOB_ID_MAX)};
}

static Reason reason_of_end(const Entry *entry) {
    const Job *job = entry->job;
    if (entry->failure && job->progress.state == JOB_CANCELLED)
        return (Reason){entry->is_abandoned ? why_names[WHY_EXITED] : "refused", string_copy(entry->failure)};
    Reason reason = own_reason(job, job->progress.why);
    /* A host knows that a window has closed, and not whose it was. */
    if (json_text(entry->result, "reason") && (!reason.text || job->progress.why == WHY_TIMEOUT)) {
        free(reason.text);
        reason.text = string_copy(json_text(entry->result, "reason"));
    }
    reason.text = reason.text ?: string_copy("ended");
    return reason;
}

static Reason reason_on_host(const Entry *entry) {
    const Job *job = entry->job;
    if (job->progress.stop != STOP_NONE) {
        Reason reason = own_reason(job, job->progress.why);
        CLEANUP(freep) char *cause = reason.text;
        reason.text = string_format("stopping: %s", cause ?: "it gives way");
        return reason;
    }
    if (!entry->report)
        return (Reason){"starting",
                        entry->member->is_unreachable
                            ? string_format("sent to %s, which is unreachable", entry->member->name)
                            : string_format("starting on %s", entry->member->name)};
    Reason reason = reported_reason(entry->report);
    /* Its host takes any pause for one by hand. */
    if (reason.keyword == why_names[WHY_PAUSED] && !job->progress.paused &&
        job->user->slots.capacity != NO_LIMIT) {
        reason_clear(&reason);
        return own_reason(job, WHY_USER_SLOTS);
    }
    return reason;
}

static Reason reason_of_misfit(const Leader *leader, const Job *job) {
    char *text = leader->usable_hosts > 0 ? dispatcher_explain_misfit(leader->dispatcher, job) : NULL;
    if (!text)
        return (Reason){};
    text[0] = (char)tolower((unsigned char)text[0]);
    text[strlen(text) - 1] = '\0';
    return (Reason){"no-host", text};
}

static Reason reason_in_queue(const Leader *leader, const Job *job) {
    Why why = job_present_why(job);
    Reason reason = why == WHY_NO_SLOT || why == WHY_DISPLACED ? (Reason){} : own_reason(job, why);
    return reason.text ? reason : reason_of_misfit(leader, job);
}

Reason entry_reason(const Leader *leader, const Entry *entry) {
    const Job *job = entry->job;
    Reason reason = job_is_ended(job)     ? reason_of_end(entry)
                    : fleet_job_host(job) ? reason_on_host(entry)
                                          : reason_in_queue(leader, job);
    /* A subject's name need not be UTF-8. */
    if (reason.text && text_check(reason.text, &(Error){}) < 0) {
        CLEANUP(freep) char *bytes = reason.text;
        reason.text = text_lossy(bytes);
    }
    return reason;
}
