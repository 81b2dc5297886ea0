/* Windows that follow conditions. */
#include "agent/context/binding.h"
#include "agent/context/presence.h"
#include "agent/context/subject_facts.h"
#include "agent/jobs/notifications.h"
#include "format/condition.h"
#include "store/graces.h"

/* A job is near this long before it is needed: its predicted run time, half as much again, and a second. */
#define LEAD_FACTOR 1.5
#define LEAD_LEAST_USEC USEC_PER_SEC
#define LINGERING_MAX 20000

static List *list_of(Agent *agent, const Watch *watch) {
    return watch->window->job ? &agent->subjects->with_jobs : &agent->subjects->lingering;
}

void watch_free(Agent *agent, Watch *watch) {
    list_remove(list_of(agent, watch), &watch->link);
    heap_remove(&agent->subjects->due, watch);
    watch->window->driver = NULL;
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

static void watch_close(Agent *agent, Watch *watch) {
    Window *window = watch->window;
    watch_free(agent, watch);
    core_move_window(agent->core, window, PROXIMITY_CLOSED, agent_now());
}

static const Facts *facts_of(const SubjectFacts *subject_facts) {
    return subject_facts ? &subject_facts->facts : NULL;
}

/* Once the job is near, what is learned meanwhile must not send it back. */
static void renew_lead(Watch *watch) {
    const Job *job = watch->window->job;
    if (!job || job_is_ended(job) || (watch->lead_usec > 0 && watch->window->proximity != PROXIMITY_DISTANT))
        return;
    watch->lead_usec = LEAD_LEAST_USEC + (usec_t)(LEAD_FACTOR * (double)predict_service_usec(job, 0));
}

static void move_window(Agent *agent, Window *window, Proximity proximity, usec_t now) {
    if (window->job && window->proximity != PROXIMITY_OUT && proximity == PROXIMITY_OUT)
        store_begin_grace(agent->store, window->job_id, now + wall_offset());
    else if (window->proximity == PROXIMITY_OUT && proximity != PROXIMITY_OUT)
        store_end_grace(agent->store, window->job_id);
    core_move_window(agent->core, window, proximity, now);
}

/* True if it has closed, which the caller must carry out. */
static bool judge(Agent *agent, Watch *watch) {
    Window *window = watch->window;
    renew_lead(watch);
    Circumstances circumstances = {facts_of(window->subject->driver), NULL, clock_usec(CLOCK_REALTIME),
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
    usec_t grace_left_usec = window->since + agent->core->policy.grace_usec - now;
    if (window->proximity == PROXIMITY_OUT)
        watch->due_at = MIN(watch->due_at, circumstances.now + grace_left_usec);
    usec_t foreseen_at = notifications_foresee(agent, watch, circumstances.now);
    watch->due_at = MIN(watch->due_at, foreseen_at);
    (watch->due_at == USEC_NEVER ? heap_remove : heap_put)(&agent->subjects->due, watch);
    return window->proximity == PROXIMITY_OUT && grace_left_usec <= 0;
}

void watch_judge(Agent *agent, Watch *watch) {
    if (judge(agent, watch))
        watch_close(agent, watch);
}

static void judge_soon(Agent *agent, Watch *watch) {
    watch->due_at = 0;
    heap_put(&agent->subjects->due, watch);
}

/* Closing would take watchers out of the list, so the timer does that. */
void watches_judge(Agent *agent, SubjectFacts *subject_facts) {
    list_foreach (Watcher, watcher, &subject_facts->watchers, link) {
        if (watcher->watch && judge(agent, watcher->watch))
            judge_soon(agent, watcher->watch);
    }
}

void watches_renew_graces(Agent *agent) {
    list_foreach (Watch, watch, &agent->subjects->with_jobs, link) {
        if (watch->window->proximity == PROXIMITY_OUT)
            judge_soon(agent, watch);
    }
}

void watches_close(Agent *agent, const Subject *subject) {
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (window->driver)
            watch_close(agent, window->driver);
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
    Watch *watch = window->driver = NEW(Watch);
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
    judge_soon(agent, watch);
}

static void watch_drop(Agent *agent, Watch *watch) {
    Window *window = watch->window;
    watch_free(agent, watch);
    core_drop_window(agent->core, window);
}

void agent_forget_job(Agent *agent, Job *job) {
    Subjects *all = agent->subjects;
    Watch *watch = job->window ? job->window->driver : NULL;
    bool done = job->progress.state == JOB_DONE;
    core_forget(agent->core, job, agent_now());
    if (!watch)
        return;
    bindings_job_ended(watch);
    list_remove(&all->with_jobs, &watch->link);
    list_append(&all->lingering, &watch->link);
    if (!done || all->lingering.count > LINGERING_MAX)
        watch_drop(agent, done ? list_first(&all->lingering, Watch, link) : watch);
}
