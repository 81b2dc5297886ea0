/* Why: a job's state in plain words, what is ahead of it, and what would change that. */
#include <inttypes.h>

#include "agent/context/standing.h"
#include "agent/exec/job_lookup.h"
#include "agent/exec/resources.h"
#include "agent/jobs/batch.h"
#include "agent/jobs/record.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"
#include "agent/views/placement.h"
#include "base/text.h"
#include "core/order.h"
#include "format/shell.h"
#include "format/units.h"

#define AHEAD_LISTED_MAX 5

typedef struct Ahead {
    const Call *call;
    const Job *job;
    usec_t now;
    size_t count, listed;
    const Job *first[AHEAD_LISTED_MAX + 1]; /* of those that the caller may see, in order */
} Ahead;

/* Takes the sentence. */
static void say(json_t *sentences, char *sentence) {
    CLEANUP(freep) char *bytes = sentence, *text = text_lossy(bytes);
    json_array_append_new(sentences, json_string(text));
}

#define say_format(sentences, ...) say(sentences, string_format(__VA_ARGS__))

static void count_if_ahead(void *item, void *userdata) {
    const Job *other = item;
    Ahead *ahead = userdata;
    Order *order = ahead->call->agent->core->order;
    if (!other->waiting || other == ahead->job || !order->type->before(order, other, ahead->job, ahead->now))
        return;
    ahead->count++;
    if (!client_may_see_live_job(ahead->call->client, other))
        return;
    size_t place = ahead->listed;
    for (; place > 0 && order->type->before(order, other, ahead->first[place - 1], ahead->now); place--)
        ahead->first[place] = ahead->first[place - 1];
    ahead->first[place] = other;
    ahead->listed = MIN(ahead->listed + 1, AHEAD_LISTED_MAX);
}

/* This looks at every waiting job, which no event does. */
static json_t *describe_ahead(const Call *call, const Job *job) {
    const Core *core = call->agent->core;
    Ahead ahead = {.call = call, .job = job, .now = agent_now()};
    index_visit(&core->jobs, count_if_ahead, &ahead);
    json_t *first = json_array(), *holders = json_array();
    for (size_t i = 0; i < ahead.listed; i++)
        json_array_append_new(first, json_integer((json_int_t)ahead.first[i]->id));
    list_foreach (Job, other, &core->started, started) {
        if (other->progress.seated && client_may_see_live_job(call->client, other) &&
            json_array_size(holders) < AHEAD_LISTED_MAX)
            json_array_append_new(holders, json_integer((json_int_t)other->id));
    }
    return json_pack("{s:I, s:o, s:i, s:i, s:o}", "waiting", (json_int_t)ahead.count, "first", first, "slots",
                     core->slots, "slots_used", core->slots_held, "holders", holders);
}

static char *context_command(const Job *job, const char *proximity) {
    CLEANUP(freep) char *quoted = shell_quote(&(Strv){&job->window->subject->name, 1});
    return string_format("`nigh context set %s proximity=%s`", quoted, proximity);
}

static void advise_waiting(const Core *core, const Job *job, json_t *details, json_t *changes) {
    if (job->user->frozen.refused_round == core->round && !job_is_started(job))
        say_format(details, "As many jobs of yours are frozen as are allowed, or they hold as much memory as "
                            "is allowed. So a new job cannot displace one of yours.");
    say_format(changes, "It gets a slot when its turn comes and one is free.");
    const PolicyRow *now = &core->policy.rows[job->progress.proximity],
                    *in = &core->policy.rows[PROXIMITY_IN];
    if (job->window && job->window->own && in->class > now->class) {
        say_format(changes, "It moves up when all its conditions hold.");
    } else if (job->window && in->class > now->class) {
        CLEANUP(freep) char *command = context_command(job, "in");
        say_format(changes, "If its result is needed now, %s moves it up.", command);
    }
}

/* Such as "4, 7 and 9", or "4, 7, 9, 10, 11 and 3 more". */
static char *list_ids(const json_t *ids) {
    char *text = NULL;
    size_t size, count = json_array_size(ids), listed = MIN(count, AHEAD_LISTED_MAX);
    FILE *out = must(open_memstream(&text, &size));
    for (size_t i = 0; i < listed; i++)
        fprintf(out, "%s%lld",
                i == 0           ? ""
                : i + 1 == count ? " and "
                                 : ", ",
                json_integer_value(json_array_get(ids, i)));
    if (count > listed)
        fprintf(out, " and %zu more", count - listed);
    fclose(out);
    return text;
}

/* If it waits for a counted resource. */
static void explain_resource(const Call *call, const Job *job, json_t *details) {
    for (size_t i = 0; job->wait_queue && job->holdings && i < job->holdings->count; i++) {
        const struct Portion *portion = &job->holdings->items[i];
        const Limit *limit = &portion->resource->limit;
        if (limit != job->wait_queue->limit)
            continue;
        json_auto_t *holders = resource_holders(call, portion->resource);
        CLEANUP(freep) char *ids = list_ids(holders);
        say_format(details, "It needs %u %s, and %" PRId64 " of %" PRId64 " %s in use.", portion->count,
                   portion->resource->name, limit->used, limit->capacity, limit->used == 1 ? "is" : "are");
        if (*ids)
            say_format(details,
                       json_array_size(holders) == 1 ? "The resource is held by job %s."
                                                     : "The resource is held by jobs %s.",
                       ids);
    }
}

static void advise_in_wait_queue(const Job *job, json_t *changes) {
    const WaitQueue *queue = job->wait_queue;
    if (heap_top(&queue->jobs) == job)
        say_format(changes, "It is next in line among your jobs that need the same.");
    else
        say_format(changes,
                   "It is one of %zu jobs of yours that need the same. The nearest starts first, and then "
                   "the oldest.",
                   queue->jobs.count);
    say_format(changes, "Room is made when other jobs %s.",
               queue->limit->seats ? "end or give way" : "end; frozen ones keep their part");
}

static void advise_held_back(const Job *job, json_t *changes) {
    const Frozen *frozen = &job->user->frozen.used;
    say_format(changes,
               "Your frozen and paused jobs (%" PRId64
               ") hold %s. It can start once enough of them have gone on "
               "or ended. Until then, only jobs with proximity `in` start.",
               frozen->jobs, format_size(frozen->memory_bytes).text);
}

static void advise_running(const Core *core, const Job *job, json_t *changes) {
    if (core->order->type->displaces)
        say_format(changes, "A job that the policy prefers can take its slot.");
    if (job->window && !job->terms.must_finish &&
        core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL)
        say(changes, job->window->own ? string_copy("It is cancelled if its window closes.")
                                      : string_format("It is cancelled if the window of %s closes.",
                                                      job->window->subject->name));
    if (job->terms.timeout_usec > 0)
        say_format(changes, "It times out in %s.", format_duration(MAX(job->alarm_at - agent_now(), 0)).text);
}

static void advise_absent(const Core *core, const Job *job, json_t *changes) {
    CLEANUP(freep) char *command = context_command(job, "near");
    if (job->window->own)
        say_format(changes, "It can run when its conditions hold, or nearly do.");
    else
        say_format(changes, "It can run when its subject returns: %s.", command);
    usec_t left_usec = job->window->since + core->policy.grace_usec - agent_now();
    if (job->window->proximity == PROXIMITY_OUT &&
        core->policy.rows[PROXIMITY_CLOSED].treatment == TREAT_CANCEL)
        say_format(changes, "Otherwise it is cancelled in %s.", format_duration(MAX(left_usec, 0)).text);
}

static void advise_dependent(const Core *core, const Spec *spec, json_t *changes) {
    for (size_t i = 0;
         i < spec->after.count + spec->after_any.count && json_array_size(changes) < AHEAD_LISTED_MAX; i++) {
        bool any = i >= spec->after.count;
        JobId id = any ? spec->after_any.items[i - spec->after.count] : spec->after.items[i];
        if (core_find_job(core, id))
            say_format(changes, "Job %" PRIu64 " must %s first; see `nigh why %" PRIu64 "`.", id,
                       any ? "end" : "succeed", id);
    }
}

static void advise_unfinished(const Core *core, const Job *job, const Spec *spec, json_t *details,
                              json_t *changes) {
    Why why = job->progress.why;
    if (job->progress.stop != STOP_NONE)
        say_format(changes, "It has been sent SIGTERM, and is killed if it outlasts the grace time.");
    else if (job->waiting)
        advise_waiting(core, job, details, changes);
    else if (job->progress.seated)
        advise_running(core, job, changes);
    else if (job->wait_queue)
        advise_in_wait_queue(job, changes);
    else if (why == WHY_USER_FROZEN)
        advise_held_back(job, changes);
    else if (why == WHY_PRESSURE)
        say_format(changes, "Jobs start again once the host has memory to spare.");
    else if (why == WHY_PROXIMITY)
        advise_absent(core, job, changes);
    else if (why == WHY_DEPENDENCY)
        advise_dependent(core, spec, changes);
    else if (why == WHY_PAUSED)
        say_format(changes, "`nigh resume %" PRIu64 "` lets it go on.", job->id);
    else if (why == WHY_DRAINING)
        say_format(changes, "An administrator lets jobs start again with `nigh drain --off`.");
}

static void advise_ended(const StoredJob *stored, json_t *changes) {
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
    const char *proximity = proximity_names[job->progress.proximity];
    if (job->window)
        say_format(details, "It is for %s, and counts as %s under the %s policy.", job->window->subject->name,
                   proximity, core->policy.name);
    else
        say_format(details, "It has no subject, and counts as %s under the %s policy.", proximity,
                   core->policy.name);
    if ((job->waiting || job->progress.seated) && core->order->type->explain)
        say(details, core->order->type->explain(core->order, job, agent_now()));
    if (job_action(job) == ACTION_RUN && job->weight != WEIGHT_IDLE)
        say_format(details, "Its CPU weight is %u.", job->weight);
}

static void explain_conditions(const Call *call, const Job *job, const Spec *spec, json_t *details) {
    json_auto_t *conditions = job_conditions(job, spec);
    token_call_trim_conditions(call->token_call, conditions);
    for (size_t i = 0; i < spec->when.count; i++) {
        const char *proximity, *reason;
        if (json_unpack(json_array_get(conditions, i), "{s:s, s:s}", "proximity", &proximity, "reason",
                        &reason) == 0)
            say_format(details, "Its condition %s is %s: %s.", spec->when.items[i], proximity, reason);
    }
}

static int method_why(Call *call, const json_t *request, Error *error) {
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
    if (job) {
        explain_policy(core, job, details);
        placement_explain(core, job, details);
        explain_conditions(call, job, &spec, details);
        explain_resource(call, job, details);
        advise_unfinished(core, job, &spec, details, changes);
    } else {
        if (stored.pool && core->pool_count > 1 && stored.progress.attempt > 0)
            say_format(details, "It ran in the pool %s.", stored.pool);
        advise_ended(&stored, changes);
    }
    char *plan = batch_explain(call->agent, &stored);
    if (plan)
        say(details, plan);
    json_t *ahead = job && job->waiting ? describe_ahead(call, job) : json_null();
    json_object_update_new(
        reply, json_pack("{s:o, s:o, s:o}", "details", details, "ahead", ahead, "changes", changes));
    return call_reply(call, reply);
}

static const Method methods[] = {
    {"Why", method_why, STRINGS("id"), .scope = SCOPE_READ},
    {},
};

const Module why_module = {.methods = methods};
