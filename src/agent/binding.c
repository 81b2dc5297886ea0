#include "agent/binding.h"

#include "agent/calendars.h"
#include "base/log.h"
#include "base/paths.h"
#include "format/origin.h"
#include "format/units.h"
#include "store/bindings.h"

typedef struct Binding {
    Agent *agent;
    Watch *watch;
    size_t position;
    Identity identity;
    char *file, *zone;
    char *occurrence; /* NULL until the file has been read */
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

/* May free the binding. */
static void move(Binding *binding, usec_t from, usec_t until) {
    Condition *condition = condition_of(binding);
    if (condition->from == from && condition->until == until)
        return;
    condition->from = from;
    condition->until = until;
    const Job *job = unfinished_job(binding);
    if (job && binding->occurrence)
        store_put_binding(binding->agent->store, job->id, binding->position,
                          &(StoredBinding){binding->occurrence, from, until});
    watch_judge(binding->agent, binding->watch);
}

static void refuse(Binding *binding, const char *problem) {
    Job *job = unfinished_job(binding);
    if (job) {
        store_put_binding_problem(binding->agent->store, job->id, problem);
        core_cancel(binding->agent->core, job, WHY_CALENDAR, 0, agent_now());
    }
    move(binding, 0, 0);
}

static void bind_first(Binding *binding, const Occurrences *occurrences, const char *problem) {
    if (occurrences->count == 0) {
        CLEANUP(freep)
        char *none = string_format("%.200s: " OCCURRENCE_NONE_FORMAT, binding->file,
                                   format_excerpt(condition_of(binding)->text).text);
        refuse(binding, problem ?: none);
        return;
    }
    binding->occurrence = string_copy(occurrences->items->id);
    follow(binding);
    move(binding, occurrences->items->start, occurrences->items->end);
}

static void on_changed(void *userdata, const Occurrences *occurrences, const char *problem) {
    Binding *binding = userdata;
    if (!binding->occurrence) {
        bind_first(binding, occurrences, problem);
        return;
    }
    const Occurrence *own = occurrences_find(occurrences, binding->occurrence);
    if (!problem)
        move(binding, own ? own->start : 0, own ? own->end : 0);
}

/* Finds out who asks, and for which file. */
static int locate(Binding *binding, JobId id, const Spec *spec) {
    Store *store = binding->agent->store;
    CLEANUP(stored_job_clear) StoredJob job = {};
    CLEANUP(origin_clear) Origin origin = {};
    CLEANUP(freep) char *origin_text = NULL;
    int r;
    if ((r = store_get_job(store, id, &job)) < 0 ||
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
    *binding = (Binding){agent, watch, position};
    list_append(&watch->bindings, &binding->link);
    StoredBinding stored;
    if (store_get_binding(agent->store, id, position, &stored)) {
        binding->occurrence = stored.occurrence;
        condition_of(binding)->from = stored.from;
        condition_of(binding)->until = stored.until;
    }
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

void bindings_close(Watch *watch) {
    list_foreach (Binding, binding, &watch->bindings, link) {
        calendar_unfollow(binding->follower);
        free(binding->identity.groups);
        free(binding->file);
        free(binding->zone);
        free(binding->occurrence);
        free(binding);
    }
    watch->bindings = (List){};
}
