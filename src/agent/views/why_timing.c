#include "agent/views/why_timing.h"

#include <inttypes.h>

#include "core/start_time.h"
#include "format/sentences.h"
#include "format/units.h"

static void explain_start(const Job *job, json_t *details, json_t *changes) {
    const JobProgress *progress = &job->progress;
    if (progress->retry_at > job->terms.begin_at)
        say_format(details, "Retry %u of %u follows a pause, which --retry-delay sets.", progress->failures,
                   MAX(job->terms.retries, progress->failures));
    if (progress->why == WHY_BEGIN || progress->why == WHY_RETRY_DELAY)
        say_format(details, "It holds no slot meanwhile.");
    else
        say_format(details, "Besides, it may not start for another %s.",
                   format_duration(MAX(job_not_before(job) - clock_usec(CLOCK_REALTIME), 0)).text);
    say_format(changes, "`nigh set %" PRIu64 " --begin now` ends the wait for that time.", job->id);
}

static void explain_kept_slots(const Core *core, const Job *job, json_t *details) {
    list_foreach (Job, other, &core->started, started) {
        if (!other->progress.seated || !job_keeps_slots_from(other, job))
            continue;
        say_format(details, "It cannot take the slot of a job of yours that has --preempt never.");
        return;
    }
}

void explain_timing(const Core *core, const Job *job, json_t *details, json_t *changes) {
    if (job_is_early(job))
        explain_start(job, details, changes);
    else if (job->waiting || job->wait_queue)
        explain_kept_slots(core, job, details);
    else if (job->progress.seated && job->terms.preempt == PREEMPT_NEVER)
        say_format(details, "It has --preempt never, so your other jobs cannot take its slot. If another "
                            "user's does, it runs on at a low weight.");
}
