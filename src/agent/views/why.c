/* Why: a job's state in plain words, what is ahead of it, and what would change that. */
#include "agent/views/why.h"

#include <inttypes.h>

#include "agent/context/abandoned.h"
#include "agent/context/standing.h"
#include "agent/context/watch.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/run.h"
#include "agent/fleet/venue.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/record.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/token_call.h"
#include "agent/services/report.h"
#include "agent/state/module.h"
#include "agent/views/array_view.h"
#include "agent/views/placement.h"
#include "agent/views/why_need.h"
#include "agent/views/why_service.h"
#include "agent/views/why_timing.h"
#include "core/array.h"
#include "core/need.h"
#include "core/order.h"
#include "format/explanation.h"
#include "format/membership.h"
#include "format/sentences.h"
#include "format/units.h"

static bool may_see(const Job *job, const void *client) {
    return client_may_see_live_job(client, job);
}

/* Its window has closed for good, and it goes on for the sake of another job. */
static bool is_spared(const Job *job) {
    return job->progress.proximity == PROXIMITY_CLOSED && job->need != PROXIMITY_CLOSED;
}

/* The end of a sentence which says that closing cancels the job. */
static const char *unless_spared(const Job *job) {
    list_foreach (Tie, tie, job_waiter_ties(job), of_job) {
        if (tie->kind == TIE_AFTER || tie->kind == TIE_TASK)
            return ", unless an open job of another subject depends on it";
    }
    return "";
}

static void advise_waiting(const Core *core, const Job *job, json_t *details, json_t *changes) {
    if (job->user->frozen.refused_round == core->round && !job_is_started(job))
        say_format(details, "As many jobs of yours are frozen as are allowed, or they hold as much memory as "
                            "is allowed. So a new job cannot displace one of yours.");
    say_format(changes, "It gets a slot when its turn comes and one is free.");
    const PolicyRow *now = &core->policy.rows[job->need], *in = &core->policy.rows[PROXIMITY_IN];
    if (!job->window || is_spared(job) || in->class <= now->class)
        return;
    if (window_goes_by_conditions(job->window)) {
        say_format(changes, "It moves up when all its conditions hold.");
    } else {
        CLEANUP(freep) char *command = context_command(job, "in");
        say_format(changes, "If its result is needed now, %s moves it up.", command);
    }
}

static void advise_held_back(const Job *job, json_t *changes) {
    const Frozen *frozen = &job->user->frozen.used;
    say_format(changes,
               "Your frozen and paused jobs (%" PRId64
               ") hold %s. It can start once enough of them have gone on "
               "or ended. Until then, only jobs that count as `in` start.",
               frozen->jobs, format_size(frozen->memory_bytes).text);
}

static ShortText grace_left(const Agent *agent, const Job *job) {
    usec_t end = job->abandoned ? abandoned_grace_end(agent, job) : USEC_NEVER;
    if (job->window->proximity == PROXIMITY_OUT)
        end = MIN(end, window_grace_end(agent, job->window));
    return format_duration(MAX(end - agent_now(), 0));
}

static void advise_running(const Agent *agent, const Job *job, json_t *changes) {
    const Core *core = agent->core;
    if (core->order->type->displaces)
        say_format(changes, "%s that the policy prefers can take its slot.",
                   job->terms.preempt == PREEMPT_NEVER ? "Another user's job" : "A job");
    if (job->window && !job->terms.must_finish && !is_spared(job) &&
        core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL)
        say(changes, window_goes_by_conditions(job->window)
                         ? string_format("It is cancelled if its window closes%s.", unless_spared(job))
                         : string_format("It is cancelled if the window of %s closes%s.",
                                         job->window->subject->name, unless_spared(job)));
    if (job->window && job->progress.proximity == PROXIMITY_OUT && !job->abandoned && !job_is_awaited(job))
        say_format(changes, "If it stays out, its window closes in %s.", grace_left(agent, job).text);
    if (job->terms.timeout_usec > 0)
        say_format(changes, "It times out in %s.", format_duration(MAX(job->alarm_at - agent_now(), 0)).text);
}

static void advise_absent(const Agent *agent, const Job *job, json_t *changes) {
    const Core *core = agent->core;
    CLEANUP(freep) char *command = context_command(job, "near");
    if (is_spared(job))
        say_format(changes, "It can run when the job that it is kept for comes nearer.");
    else if (job->abandoned)
        say_format(changes, "It can run when somebody waits for it again, or its window moves.");
    else if (window_goes_by_conditions(job->window))
        say_format(changes, "It can run when its conditions hold, or nearly do.");
    else
        say_format(changes, "It can run when its subject returns: %s.", command);
    if ((job->window->proximity == PROXIMITY_OUT || job->abandoned) &&
        core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL)
        say_format(changes, "Otherwise it is cancelled in %s%s.", grace_left(agent, job).text,
                   unless_spared(job));
}

static void advise_dependent(const Core *core, const Spec *spec, json_t *changes) {
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++) {
        const JobIds *ids = &spec->after[kind].ids;
        for (size_t i = 0; i < ids->count && json_array_size(changes) < JOBS_LISTED_MAX; i++) {
            const Job *earlier = core_find_earlier(core, ids->items[i]);
            if (earlier && (kind != DEPENDENCY_START || !job_has_had_start(earlier)))
                advise_earlier(earlier, kind, changes);
        }
    }
}

static void advise_unfinished(const Agent *agent, const Job *job, const Spec *spec, json_t *details,
                              json_t *changes) {
    const Core *core = agent->core;
    Why why = job->progress.why;
    if (job->progress.stop != STOP_NONE)
        say_format(changes, "It has been sent SIGTERM, and is killed if it outlasts the grace time.");
    else if (job->waiting)
        advise_waiting(core, job, details, changes);
    else if (job->progress.seated)
        advise_running(agent, job, changes);
    else if (job->wait_queue)
        advise_in_wait_queue(job, changes);
    else if (why == WHY_USER_FROZEN)
        advise_held_back(job, changes);
    else if (why == WHY_PRESSURE)
        say_format(changes, "Jobs start again once the host has memory to spare.");
    else if (why == WHY_CROWDED_OUT)
        say_format(changes, "It can start once a service that holds what it needs is removed; a sleeping one "
                            "keeps its part.");
    else if (why == WHY_PROXIMITY)
        advise_absent(agent, job, changes);
    else if (why == WHY_DEPENDENCY)
        advise_dependent(core, spec, changes);
    else if (job_is_fenced(agent, job))
        say_format(
            changes,
            "It goes on if this host reaches the fleet before its lease ends; see `nigh fleet status`.");
    else if (why == WHY_PAUSED)
        say_format(changes, "`nigh resume %" PRIu64 "` lets it go on.", job->id);
    else if (why == WHY_DRAINING)
        say_format(changes, "An administrator lets jobs start again with `nigh drain --off`.");
    if (is_spared(job) && job->progress.stop == STOP_NONE &&
        core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL)
        say_format(changes, "It is cancelled once no open job of another subject depends on it.");
}

void advise_ended(const StoredJob *stored, json_t *changes) {
    Why why = stored->progress.why;
    if (why == WHY_PROXIMITY || why == WHY_NO_ROOM)
        say_format(changes, "Context never cancels a job that is submitted with --must-finish.");
    else if (why == WHY_DEPENDENCY_FAILED)
        say_format(changes, "With --after-any, a job runs however the earlier one ends.");
    else if (why == WHY_TIMEOUT)
        say_format(changes, "Submit it with a longer --timeout.");
    else if (stored->progress.state == JOB_FAILED || stored->progress.state == JOB_LOST)
        say_format(changes,
                   "`nigh logs %" PRIu64 "` shows its output. With --retries, a job is started again.",
                   stored->id);
}

static void explain_policy(const Core *core, const Job *job, json_t *details) {
    if ((job->waiting || job->progress.seated) && core->order->type->explain)
        say(details, core->order->type->explain(core->order, job, agent_now()));
    if (job_action(job) == ACTION_RUN && job->weight != WEIGHT_IDLE)
        say_format(details, "Its CPU weight is %u.", job->weight);
}

void explain_conditions(const Call *call, json_t *conditions, json_t *details) {
    client_trim_conditions(call->client, conditions);
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const char *when, *proximity, *reason;
        if (json_unpack(json_array_get(conditions, i), "{s:s, s:s, s:s}", "when", &when, "proximity",
                        &proximity, "reason", &reason) == 0)
            say_format(details, "Its condition %s is %s: %s.", when, proximity, reason);
    }
    json_decref(conditions);
}

static int method_why(Call *call, const json_t *request, Error *error) {
    StoredArray array = {};
    if (request_names_array(call, request, &array))
        return call_reply(call, array_explain(call, array));
    CLEANUP(stored_job_clear) StoredJob stored = {};
    int r = call_load_job(call, request, &stored, error);
    if (r < 0)
        return r;
    const Core *core = call->agent->core;
    const Job *job = state_is_ended(stored.progress.state) ? NULL : core_find_job(core, stored.id);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (job && (r = spec_parse(&spec, stored.spec, strlen(stored.spec), error)) < 0)
        return r;
    json_t *reply = call_job_outcome(call, &stored), *details = json_array(), *changes = json_array();
    const Service *service = job ? service_of_job(call->agent, job) : NULL;
    if (service) {
        json_object_set_new(reply, "service", service_describe(service));
        explain_service(service, details, changes);
        explain_policy(core, job, details);
        placement_explain(core, job, details);
        advise_unfinished(call->agent, job, &spec, details, changes);
    } else if (job) {
        explain_timing(core, job, details, changes);
        explain_need(call, job, details);
        explain_policy(core, job, details);
        placement_explain(core, job, details);
        explain_conditions(call, job_conditions(job, &spec), details);
        explain_awaited(call, job, details, changes);
        explain_users(call, job, reply);
        advise_unfinished(call->agent, job, &spec, details, changes);
    } else {
        if (stored.pool && core->pool_count > 1 && stored.progress.attempt > 0)
            say_format(details, "It ran in the pool %s.", stored.pool);
        advise_ended(&stored, changes);
    }
    char *venue = id_is_fleets(stored.id) ? NULL : venue_explain(call->agent, &stored);
    if (venue)
        say(details, venue);
    char *plan = batch_explain(call->agent, &stored);
    if (plan)
        say(details, plan);
    json_t *ahead =
        job && job->waiting ? describe_ahead(core, job, may_see, call->client, agent_now()) : json_null();
    json_object_update_new(
        reply, json_pack("{s:o, s:o, s:o}", "details", details, "ahead", ahead, "changes", changes));
    return call_reply(call, reply);
}

static const Method methods[] = {
    {"Why", method_why, STRINGS("id"), .scope = SCOPE_READ},
    {},
};

const Module why_module = {.methods = methods};
