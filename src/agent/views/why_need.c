#include "agent/views/why_need.h"

#include <inttypes.h>

#include "agent/exec/reason.h"
#include "agent/exec/resources.h"
#include "core/need.h"
#include "core/order.h"
#include "format/sentences.h"

#define STEPS_TOLD_MAX 3

static const Job *visible_waiter(const Call *call, const Job *job) {
    const Job *waiter = job_need_tie(job)->waiter;
    return waiter && client_may_see_live_job(call->client, waiter) ? waiter : NULL;
}

static void explain_steps(const Call *call, const Job *job, json_t *details) {
    for (size_t steps = 0; (job = visible_waiter(call, job)); steps++) {
        CLEANUP(freep) char *cause = reason_needed(call->client, job);
        const char *need = proximity_names[job->need];
        if (cause && steps < STEPS_TOLD_MAX) {
            say_format(details, "Job %" PRIu64 " is %s because %s.", job->id, need, cause);
            continue;
        }
        if (cause)
            say_format(details, "`nigh why %" PRIu64 "` says why job %" PRIu64 " is needed.", job->id,
                       job->id);
        else if (job->window)
            say_format(details, "Job %" PRIu64 " is for %s, and is %s.", job->id, job->window->subject->name,
                       need);
        else
            say_format(details, "Job %" PRIu64 " has no subject, and counts as %s.", job->id, need);
        return;
    }
}

void explain_need(const Call *call, const Job *job, json_t *details) {
    CLEANUP(freep) char *cause = reason_needed(call->client, job);
    CLEANUP(freep)
    char *counts = string_format("counts as %s under the %s policy%s%s", proximity_names[job->need],
                                 call->agent->core->policy.name, cause ? ", because " : "", cause ?: "");
    if (!job->window)
        say_format(details, "It has no subject, and %s.", counts);
    else if (!cause)
        say_format(details, "It is for %s, and %s.", job->window->subject->name, counts);
    else
        say_format(details, "It is for %s. Its proximity is %s, but it %s.", job->window->subject->name,
                   proximity_names[job->progress.proximity], counts);
    if (cause)
        explain_steps(call, job, details);
}

static json_t *limit_holders(const Call *call, const Limit *limit) {
    Core *core = call->agent->core;
    json_t *ids = json_array();
    list_foreach (Job, holder, &core->started, started) {
        if (job_held_of(core, holder, limit) > 0 && client_may_see_live_job(call->client, holder))
            json_array_append_new(ids, json_integer((json_int_t)holder->id));
    }
    return ids;
}

/* Need does not thaw these. */
static void advise_on_paused(const Core *core, const json_t *holders, json_t *changes) {
    for (size_t i = 0, told = 0; i < json_array_size(holders) && told < JOBS_LISTED_MAX; i++) {
        const Job *holder = core_find_job(core, (JobId)json_integer_value(json_array_get(holders, i)));
        if (!holder || !holder->progress.paused)
            continue;
        say_format(changes, "Job %" PRIu64 " is paused, and `nigh resume %" PRIu64 "` lets it go on.",
                   holder->id, holder->id);
        told++;
    }
}

static void name_holders(const Call *call, const char *what, const json_t *holders, json_t *details,
                         json_t *changes) {
    if (json_array_size(holders) == 0)
        return;
    CLEANUP(freep) char *names = name_jobs(holders);
    say_format(details, "%s is held by %s.", what, names);
    advise_on_paused(call->agent->core, holders, changes);
}

static void explain_limit(const Call *call, const Job *job, json_t *details, json_t *changes) {
    const Limit *limit = job->wait_queue->limit;
    const struct Portion *portion = job_portion_at(job, limit);
    if (portion)
        say_format(details, "It needs %u %s, and %" PRId64 " of %" PRId64 " %s in use.", portion->count,
                   portion->resource->name, limit->used, limit->capacity, limit->used == 1 ? "is" : "are");
    json_auto_t *holders = portion ? resource_holders(call, portion->resource) : limit_holders(call, limit);
    name_holders(call,
                 portion                        ? "The resource"
                 : limit->why == WHY_ACCOUNT    ? "The room under its account's cap"
                 : limit->why == WHY_ARRAY      ? "The room under its array's cap"
                 : limit->why == WHY_USER_SLOTS ? "The room under slots-max"
                                                : "The memory",
                 holders, details, changes);
}

void explain_users(const Call *call, const Job *job, json_t *reply) {
    const struct Portion *portion =
        job->wait_queue && !job->waiting ? job_portion_at(job, job->wait_queue->limit) : NULL;
    if (client_may_see_queue(call->client) && (portion || job->waiting))
        json_object_set_new(reply, "held",
                            json_pack("{s:s?, s:o}", "resource", portion ? portion->resource->name : NULL,
                                      "users",
                                      users_holding(call->agent->core, portion ? portion->resource : NULL)));
}

/* Several calls may wait for one job, and it may hold several locks. */
static json_t *awaited_jobs(const Call *call, const Job *job, TieKind kind) {
    CLEANUP(job_ids_clear) JobIds all = {};
    list_foreach (Tie, tie, job_awaited_ties(job), of_waiter) {
        if (tie->kind == kind && client_may_see_live_job(call->client, tie->job))
            job_ids_push(&all, tie->job->id);
    }
    job_ids_sort(&all);
    return job_ids_to_json(&all);
}

void explain_awaited(const Call *call, const Job *job, json_t *details, json_t *changes) {
    if (job->wait_queue && !job->wait_queue->limit->seats)
        explain_limit(call, job, details, changes);
    json_auto_t *lockers = awaited_jobs(call, job, TIE_LOCK), *called = awaited_jobs(call, job, TIE_CALL);
    name_holders(call, "A file lock that it wants", lockers, details, changes);
    if (json_array_size(called) > 0) {
        CLEANUP(freep) char *names = name_jobs(called);
        say_format(details, "It is waiting for %s, which may use its slots meanwhile.", names);
        advise_on_paused(call->agent->core, called, changes);
    }
}
