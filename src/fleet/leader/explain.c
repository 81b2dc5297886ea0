/* `nigh why` of a job that no host has. The asking agent has checked that its caller may see the job. */
#include <inttypes.h>

#include "core/array.h"
#include "core/need.h"
#include "core/order.h"
#include "core/start_time.h"
#include "fleet/leader/internal.h"
#include "format/explanation.h"
#include "format/shell.h"
#include "format/units.h"
#include "format/why.h"

typedef struct Reader {
    const Leader *leader;
    const char *user; /* NULL for root */
    bool is_confined; /* to one subject, and so is told of no other job */
} Reader;

static bool may_see(const Job *job, const void *userdata) {
    const Reader *reader = userdata;
    return !reader->is_confined &&
           (!reader->user || streq(reader->user, leader_user(reader->leader, job->user->uid)));
}

static void advise_dependent(const Reader *reader, const Job *job, json_t *changes) {
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        if (tie->kind >= TIE_AFTER && may_see(tie->job, reader) && json_array_size(changes) < JOBS_LISTED_MAX)
            advise_earlier(tie->job, (Dependency)(tie->kind - TIE_AFTER), changes);
    }
}

static void advise_subject(const Job *job, const char *lead_in, const char *proximity, json_t *changes) {
    if (!job->window || job->window->own)
        return;
    CLEANUP(freep) char *command = context_command(job, proximity);
    say_format(changes, "%s: %s.", lead_in, command);
}

static void advise_unfit(const Leader *leader, const Job *job, Misfit misfit, json_t *changes) {
    if (misfit == MISFIT_DRAINING)
        say_format(changes, "An administrator lets a host take jobs again with `nigh host drain HOST --off`, "
                            "or after a `nigh drain` with `nigh drain --off` on that host.");
    else if (misfit == MISFIT_UNREACHABLE)
        say_format(changes, "It can start when such a host is back; `nigh host list` shows them.");
    else
        say_format(changes,
                   "It can start once a host that suits it joins, or `nigh set %" PRIu64
                   "` changes what it asks for.",
                   job->id);
}

static void advise(const Reader *reader, const Job *job, Misfit misfit, json_t *changes) {
    Why why = job_present_why(job);
    if (why == WHY_PAUSED) {
        say_format(changes, "`nigh resume %" PRIu64 "` lets it go on.", job->id);
    } else if (why == WHY_DEPENDENCY) {
        advise_dependent(reader, job, changes);
    } else if (why == WHY_PROXIMITY && job->window && job->window->own) {
        say_format(changes, "It can run when its conditions hold, or nearly do.");
    } else if (why == WHY_PROXIMITY) {
        advise_subject(job, "It can run when its subject returns", "near", changes);
    } else if (job_is_early(job)) {
        say_format(
            changes, "It may start in %s; `nigh set %" PRIu64 " --begin now` lets it start at once.",
            format_duration(job_early_usec(reader->leader->core, job, clock_usec(CLOCK_MONOTONIC))).text,
            job->id);
    } else if (misfit != MISFIT_NONE) {
        advise_unfit(reader->leader, job, misfit, changes);
    } else if (job->wait_queue && !job->waiting) {
        advise_in_wait_queue(job, changes);
    } else {
        say_format(changes, "It gets a host when its turn comes and one has room for it.");
        if (job->need != PROXIMITY_IN)
            advise_subject(job, "If its result is needed now, this moves it up", "in", changes);
    }
}

static void explain_hosts(const Leader *leader, const Entry *entry, json_t *details) {
    if (leader->held)
        say_format(details, "Nothing starts while the fleet is held: %s.", leader->held);
    char *misfit = dispatcher_explain_misfit(leader->dispatcher, entry->job);
    if (misfit)
        say(details, misfit);
    if (entry->hand_back)
        say_format(details, "%s", entry->hand_back);
    const char *host;
    json_t *words;
    json_object_foreach (entry->refusals, host, words)
        if (json_array_size(details) <= JOBS_LISTED_MAX)
            say_format(details, "Host %s refused it: %s.", host, json_string_value(words) ?: "");
}

int leader_explain(const Leader *leader, const json_t *request, json_t **ret, Error *error) {
    JobId id = (JobId)json_clamped(request, "id", JOB_ID_MAX);
    const Job *job = core_find_job(leader->core, id);
    if (!job || job_is_ended(job))
        return error_set(error, ENOENT, "the fleet's dispatcher does not have job %" PRIu64, id);
    Reader reader = {leader, json_text(request, "user"), json_is_true(json_object_get(request, "confined"))};
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    json_t *details = json_array(), *changes = json_array(), *ahead = json_null();
    if (!fleet_job_host(job)) {
        Misfit misfit = dispatcher_misfit(leader->dispatcher, job);
        Order *order = leader->core->order;
        explain_hosts(leader, job_entry(job), details);
        if (job->need < job->progress.proximity)
            say_format(details, "It counts as %s, because %s.", proximity_names[job->need],
                       job_is_awaited(job) ? "someone is waiting for it" : "another job depends on it");
        if (job->waiting && misfit == MISFIT_NONE) {
            if (order->type->explain)
                say(details, order->type->explain(order, job, now));
            ahead = describe_ahead(leader->core, job, may_see, &reader, now);
        }
        advise(&reader, job, misfit, changes);
    }
    CLEANUP(reason_clear) Reason reason = entry_reason(leader, job_entry(job));
    *ret = must(json_pack("{s:s, s:s, s:s*, s:o, s:o, s:o}", "state", job_state_names[leader_job_state(job)],
                          "why", reason.keyword ?: why_names[WHY_NO_SLOT], "reason", reason.text, "details",
                          details, "ahead", ahead, "changes", changes));
    return 0;
}
