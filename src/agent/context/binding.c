#include "agent/context/binding.h"

#include "agent/context/calendars.h"
#include "base/log.h"
#include "base/paths.h"
#include "format/origin.h"
#include "format/units.h"
#include "store/bindings.h"
#include "store/notifications.h"

/* Both times of an occurrence that is not in the file. */
#define GONE 0
#define SUBMIT_USEC (2 * USEC_PER_SEC)

typedef struct Binding {
    Agent *agent;
    Watch *watch;
    size_t position;
    Identity identity;
    char *file, *zone;
    char *occurrence;              /* as in FollowRequest.id; NULL until one has been chosen */
    usec_t from, until, opened_at; /* on the wall clock */
    bool unread;                   /* no answer has come since it was opened */
    Follower *follower;
    Link link;
} Binding;

static FollowerCallback on_changed;

static Condition *condition_of(const Binding *binding) {
    return &binding->watch->conditions[binding->position];
}

static Job *unfinished_job(const Binding *binding) {
    Job *job = binding->watch->window->job;
    return job && !job_is_ended(job) ? job : NULL;
}

static void follow(Binding *binding) {
    Follower *earlier = binding->follower;
    binding->follower = calendar_follow(
        binding->agent, &(FollowRequest){&binding->identity, binding->file, condition_of(binding)->text,
                                         binding->zone, on_changed, binding, binding->occurrence});
    calendar_unfollow(earlier);
}

/* The job starts only when every one of its calendars has been read. */
static void hold_job(const Binding *changed) {
    Job *job = unfinished_job(changed);
    bool awaits = false;
    list_foreach (Binding, binding, &changed->watch->bindings, link) {
        awaits |= binding->unread;
    }
    if (job)
        core_await_calendar(changed->agent->core, job, awaits, agent_now());
}

/* The window stays open for the job of an event with no length. It does so too where a stored end has passed,
 * until the file has shown that the event was not put off meanwhile. */
static void set_times(Binding *binding) {
    bool stays_open =
        binding->from == binding->until || (binding->unread && binding->until <= clock_usec(CLOCK_REALTIME));
    Condition *condition = condition_of(binding);
    condition->from = binding->from;
    condition->until =
        stays_open && binding->until != GONE && unfinished_job(binding) ? USEC_NEVER : binding->until;
}

/* Takes NULL for an occurrence that has gone. */
static void bind_to(Binding *binding, const Occurrence *own) {
    usec_t from = own ? own->start : GONE, until = own ? own->end : GONE;
    CLEANUP(freep) char *alias = own ? occurrence_alias(own) : NULL;
    CLEANUP(freep) char *name = own ? string_format("%s %s", own->id, alias) : NULL;
    bool renamed = name && !streq(name, binding->occurrence ?: "");
    if (!renamed && binding->from == from && binding->until == until)
        return;
    binding->from = from;
    binding->until = until;
    if (renamed) {
        free(binding->occurrence);
        binding->occurrence = TAKE(name);
        follow(binding);
    }
    const Job *job = unfinished_job(binding);
    if (!job || !binding->occurrence)
        return;
    Store *store = binding->agent->store;
    store_redo_begin(store);
    store_put_binding(store, job->id, binding->position, &(StoredBinding){binding->occurrence, from, until});
    store_redo_end(store);
}

static void refuse(Binding *binding, const char *problem) {
    Job *job = unfinished_job(binding);
    if (job) {
        store_redo_begin(binding->agent->store);
        store_put_binding_problem(binding->agent->store, job->id, problem);
        store_redo_end(binding->agent->store);
        core_cancel(binding->agent->core, job, WHY_CALENDAR, 0, agent_now());
    }
    bind_to(binding, NULL);
}

static void bind_first(Binding *binding, const Occurrences *occurrences, const char *problem) {
    for (size_t i = 0; i < occurrences->count; i++) {
        /* `nigh submit` has looked a moment before the agent, and the file's times are whole seconds. */
        if (occurrences->items[i].end >= binding->opened_at - SUBMIT_USEC) {
            bind_to(binding, &occurrences->items[i]);
            return;
        }
    }
    CLEANUP(freep)
    char *none = string_format("%.200s: " OCCURRENCE_NONE_FORMAT, binding->file,
                               format_excerpt(condition_of(binding)->text).text);
    refuse(binding, problem ?: none);
}

/* May free the binding. */
static void on_changed(void *userdata, const Occurrences *occurrences, const char *problem) {
    Binding *binding = userdata;
    if (!binding->occurrence)
        bind_first(binding, occurrences, problem);
    else if (!problem)
        bind_to(binding, occurrences->count > 0 ? occurrences->items : NULL);
    binding->unread = false;
    set_times(binding);
    hold_job(binding);
    watch_judge(binding->agent, binding->watch);
}

/* Finds out who asks, and for which file. */
static int locate(Binding *binding, JobId id, const Spec *spec) {
    Store *store = binding->agent->store;
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(origin_clear) Origin origin = {};
    CLEANUP(freep) char *origin_text = NULL;
    int r;
    if ((r = store_get_job_or_orphan(store, id, &job)) < 0 ||
        (r = store_get_origin(store, job.origin, &binding->identity, &origin_text)) < 0 ||
        (r = origin_parse(origin_text, &origin, &(Error){})) < 0)
        return r;
    CLEANUP(freep) char *directory = path_resolve(origin.directory, spec->chdir);
    binding->file = path_resolve(directory, condition_of(binding)->key);
    binding->zone = calendar_zone(&origin.environment);
    return 0;
}

static void binding_open(Agent *agent, Watch *watch, size_t position, const Spec *spec) {
    JobId id = watch->window->job->id;
    Binding *binding = NEW(Binding);
    *binding = (Binding){agent,
                         watch,
                         position,
                         .from = USEC_NEVER,
                         .until = USEC_NEVER,
                         .opened_at = clock_usec(CLOCK_REALTIME),
                         .unread = true};
    list_append(&watch->bindings, &binding->link);
    StoredBinding stored;
    if (store_get_binding(agent->store, id, position, &stored)) {
        binding->occurrence = stored.occurrence;
        binding->from = stored.from;
        binding->until = stored.until;
    }
    set_times(binding);
    hold_job(binding);
    int r = locate(binding, id, spec);
    if (r < 0)
        log_job_errno(id, r, "cannot follow its calendar");
    else
        follow(binding);
}

void bindings_open(Agent *agent, Watch *watch, const Spec *spec) {
    for (size_t i = 0; i < watch->count; i++)
        if (watch->conditions[i].dimension == DIMENSION_CALENDAR)
            binding_open(agent, watch, i, spec);
}

void bindings_job_ended(Watch *watch) {
    list_foreach (Binding, binding, &watch->bindings, link) {
        set_times(binding);
        /* Judging it here could free it, so the timer does that. */
        watch_judge_soon(binding->agent, watch);
    }
}

void bindings_close(Watch *watch) {
    list_foreach (Binding, binding, &watch->bindings, link) {
        Job *job = unfinished_job(binding);
        if (job)
            core_await_calendar(binding->agent->core, job, false, agent_now());
        calendar_unfollow(binding->follower);
        free(binding->identity.groups);
        free(binding->file);
        free(binding->zone);
        free(binding->occurrence);
        free(binding);
    }
    watch->bindings = (List){};
}
