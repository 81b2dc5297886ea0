#include "agent/context/watch.h"

#include "agent/context/binding.h"
#include "agent/context/moves.h"
#include "agent/context/presence.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "core/need.h"
#include "core/watching.h"
#include "format/condition.h"
#include "store/graces.h"

#define LINGERING_MAX 20000

typedef struct Watches {
    Heap due;
    List with_jobs, lingering;
    usec_t grace_usec; /* that they last went by */
    JobIds late;
} Watches;

static bool due_before(const void *a, const void *b) {
    return ((const Watch *)a)->due_at < ((const Watch *)b)->due_at;
}

static List *list_of(Agent *agent, const Watch *watch) {
    return watch->window->job ? &agent->watches->with_jobs : &agent->watches->lingering;
}

void watch_free(Agent *agent, Watch *watch) {
    list_remove(list_of(agent, watch), &watch->link);
    heap_remove(&agent->watches->due, watch);
    watch->window->watch = NULL;
    bindings_close(watch);
    for (size_t i = 0; i < watch->count; i++)
        condition_clear(&watch->conditions[i]);
    for (Watcher *watcher = watch->watchers; watcher <= watch->watchers + watch->count; watcher++) {
        if (!watcher->subject_facts)
            continue;
        list_remove(&watcher->subject_facts->watchers, &watcher->link);
        subject_facts_collect(agent, watcher->subject_facts);
    }
    free(watch->conditions);
    free(watch->watchers);
    free(watch);
}

void watch_close(Agent *agent, Watch *watch) {
    Window *window = watch->window;
    watch_free(agent, watch);
    moves_note_window(agent, window, PROXIMITY_CLOSED);
    core_move_window(agent->core, window, PROXIMITY_CLOSED, agent_now());
}

static const Facts *facts_of(const SubjectFacts *subject_facts) {
    return subject_facts ? &subject_facts->facts : NULL;
}

/* USEC_NEVER for a grace that is over. */
static void record_grace(Agent *agent, const Window *window, usec_t since) {
    bool is_stored = window->job_id <= transaction_stored_through(agent);
    if (is_stored)
        store_redo_begin(agent->store);
    if (since == USEC_NEVER)
        store_end_grace(agent->store, window->job_id);
    else
        store_begin_grace(agent->store, window->job_id, since + wall_offset());
    if (is_stored)
        store_redo_end(agent->store);
}

static void move_window(Agent *agent, Window *window, Proximity proximity, usec_t now) {
    if (window->job && window->proximity != PROXIMITY_OUT && proximity == PROXIMITY_OUT)
        record_grace(agent, window, now);
    else if (window->proximity == PROXIMITY_OUT && proximity != PROXIMITY_OUT)
        record_grace(agent, window, USEC_NEVER);
    moves_note_window(agent, window, proximity);
    core_move_window(agent->core, window, proximity, now);
}

usec_t window_grace_end(const Agent *agent, const Window *window) {
    const Watch *watch = window->watch;
    usec_t grace_usec = agent->core->policy.grace_usec;
    return watch ? MAX(window->since + grace_usec, watch->spared_until) : window->subject->since + grace_usec;
}

/* A person who waits is later news than the `out`. The store is told, so that a restart leaves them time to
 * come back. */
static void renew_grace(Agent *agent, Watch *watch, usec_t now) {
    const Window *window = watch->window;
    if (window->proximity != PROXIMITY_OUT || window_grace_end(agent, window) > now || !window->job ||
        job_is_ended(window->job) || !job_is_awaited(window->job))
        return;
    watch->spared_until = now + MAX(agent->core->policy.grace_usec, SPARED_LEAST_USEC);
    record_grace(agent, window, now);
}

/* True if it has closed, which the caller must carry out. */
static bool judge(Agent *agent, Watch *watch) {
    Window *window = watch->window;
    watch->lead_usec = window_lead_usec(window, watch->lead_usec);
    Circumstances circumstances = {facts_of(window->subject->known), NULL, clock_usec(CLOCK_REALTIME),
                                   watch->lead_usec};
    Proximity farthest = PROXIMITY_IN;
    watch->due_at = USEC_NEVER;
    for (size_t i = 0; i < watch->count; i++) {
        circumstances.others = facts_of(watch->watchers[i].subject_facts);
        usec_t due_at = condition_judge(&watch->conditions[i], &circumstances);
        watch->due_at = MIN(watch->due_at, due_at);
        farthest = MAX(farthest, watch->conditions[i].proximity);
    }
    if (farthest == PROXIMITY_CLOSED)
        return true;
    usec_t now = agent_now();
    move_window(agent, window, proximity_after(window->proximity, farthest), now);
    renew_grace(agent, watch, now);
    usec_t grace_left_usec = window_grace_end(agent, window) - now;
    if (window->proximity == PROXIMITY_OUT)
        watch->due_at = MIN(watch->due_at, circumstances.now + grace_left_usec);
    Foresight foresight = window_foresee(window, watch->conditions, watch->count, now, circumstances.now);
    if (foresight.is_late)
        job_ids_push(&agent->watches->late, window->job_id);
    watch->due_at = MIN(watch->due_at, foresight.again_at);
    (watch->due_at == USEC_NEVER ? heap_remove : heap_put)(&agent->watches->due, watch);
    return window->proximity == PROXIMITY_OUT && grace_left_usec <= 0;
}

void watch_judge(Agent *agent, Watch *watch) {
    if (judge(agent, watch))
        watch_close(agent, watch);
}

void watch_judge_soon(Agent *agent, Watch *watch) {
    watch->due_at = 0;
    heap_put(&agent->watches->due, watch);
}

/* Closing would take watchers out of the list, so the timer does that. */
void watches_judge(Agent *agent, SubjectFacts *subject_facts) {
    list_foreach (Watcher, watcher, &subject_facts->watchers, link) {
        if (watcher->watch && judge(agent, watcher->watch))
            watch_judge_soon(agent, watcher->watch);
    }
}

void watches_close(Agent *agent, const Subject *subject) {
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (window->watch)
            watch_close(agent, window->watch);
    }
}

static void watch_subject(Agent *agent, Watch *watch, size_t index, const char *name) {
    Watcher *watcher = &watch->watchers[index];
    *watcher = (Watcher){watch, subject_facts_obtain(agent, watch->window->subject->user->uid, name)};
    list_append(&watcher->subject_facts->watchers, &watcher->link);
}

void watch_open(Agent *agent, Job *job, const Spec *spec) {
    Window *window = job->window;
    if (spec->when.count == 0 || window->proximity == PROXIMITY_CLOSED)
        return;
    Watch *watch = window->watch = NEW(Watch);
    *watch = (Watch){window, NEW_ARRAY(Condition, spec->when.count), NEW_ARRAY(Watcher, spec->when.count + 1),
                     spec->when.count};
    list_append(list_of(agent, watch), &watch->link);
    for (size_t i = 0; i < watch->count; i++) {
        Condition *condition = &watch->conditions[i];
        condition_parse(spec->when.items[i], clock_usec(CLOCK_REALTIME), condition, &(Error){});
        if (condition->dimension == DIMENSION_BESIDE)
            watch_subject(agent, watch, i, condition->text);
        if (condition->dimension == DIMENSION_ENVIRONMENT)
            presence_want(agent, window->subject, condition->key);
        condition_resume(condition, window->proximity);
    }
    bindings_open(agent, watch, spec);
    watch_subject(agent, watch, watch->count, window->subject->name);
    usec_t out_since = window->proximity == PROXIMITY_OUT ? store_grace_since(agent->store, job->id) : 0;
    if (out_since == 0) {
        watch_judge(agent, watch);
        return;
    }
    /* Not yet, since what put it out may have expired while no agent was there. */
    window->since = MIN(out_since - wall_offset(), agent_now());
    watch_judge_soon(agent, watch);
}

static void watch_drop(Agent *agent, Watch *watch) {
    Window *window = watch->window;
    watch_free(agent, watch);
    core_drop_window(agent->core, window);
}

void job_forget(Agent *agent, Job *job) {
    Watches *all = agent->watches;
    Watch *watch = job->window ? job->window->watch : NULL;
    bool done = job->progress.state == JOB_DONE;
    spec_cache_remove(agent, job->id);
    backlog_forget(job);
    core_forget(agent->core, job, agent_now());
    if (!watch)
        return;
    bindings_job_ended(watch);
    list_remove(&all->with_jobs, &watch->link);
    list_append(&all->lingering, &watch->link);
    if (!done || all->lingering.count > LINGERING_MAX)
        watch_drop(agent, done ? list_first(&all->lingering, Watch, link) : watch);
}

const Window *watches_find_lingering(const Agent *agent, JobId id) {
    list_foreach (Watch, watch, &agent->watches->lingering, link) {
        if (watch->window->job_id == id)
            return watch->window;
    }
    return NULL;
}

usec_t watches_advance(Agent *agent, usec_t wall_now) {
    Watches *all = agent->watches;
    if (all->grace_usec != agent->core->policy.grace_usec) {
        all->grace_usec = agent->core->policy.grace_usec;
        list_foreach (Watch, out, &all->with_jobs, link) {
            if (out->window->proximity == PROXIMITY_OUT)
                watch_judge_soon(agent, out);
        }
    }
    Watch *watch;
    while ((watch = heap_top(&all->due)) && watch->due_at <= wall_now)
        watch_judge(agent, watch);
    return watch ? watch->due_at : USEC_NEVER;
}

const JobIds *watches_late_jobs(const Agent *agent) {
    return &agent->watches->late;
}

static int watches_restore(Agent *agent, Error *error) {
    agent->watches->due = HEAP_INIT(Watch, place, due_before);
    return 0;
}

static void watches_write(Agent *agent, usec_t now) {
    size_t count;
    const WindowMark *marks = backlog_due_marks(agent, &count);
    for (size_t i = 0; i < count; i++)
        store_mark_window(agent->store, marks[i].job, marks[i].proximity, marks[i].at);
    list_foreach (Subject, subject, &agent->core->changed_subjects, changed) {
        store_mark_subject(agent->store, subject->user->uid, subject->name, subject->told,
                           subject->told == PROXIMITY_CLOSED ? backlog_closing_time(agent)
                                                             : now + wall_offset());
    }
}

static void watches_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (commit->succeeded)
        job_ids_clear(&agent->watches->late);
}

static void watches_free(Agent *agent) {
    Watches *all = agent->watches;
    for (Watch *watch;
         (watch = list_first(all->with_jobs.count > 0 ? &all->with_jobs : &all->lingering, Watch, link));)
        watch_free(agent, watch);
    heap_clear(&all->due);
    job_ids_clear(&all->late);
}

const Module watches_module = {
    .state = {offsetof(Agent, watches), sizeof(Watches)},
    .restore = watches_restore,
    .free = watches_free,
    .write = watches_write,
    .committed = watches_committed,
};
