/* Moves the windows of jobs with conditions, by the rules that an agent follows. A watch outlasts a job that
 * is done, to see whether its result is needed. */
#include "core/need.h"
#include "core/watching.h"
#include "fleet/leader/internal.h"
#include "fleet/leader/subjects.h"
#include "fleet/leader/windows.h"
#include "format/condition.h"
#include "format/kind.h"

#define LINGERING_MAX 20000

typedef struct Watcher {
    struct Watch *watch;
    Known *known;
    Link link;
} Watcher;

typedef struct Watch {
    Window *window;
    Condition *conditions;
    Watcher *watchers; /* for each condition, of the subject to be beside; then of its own subject */
    size_t count;
    usec_t lead_usec, due_at;
    usec_t spared_until; /* the end of a grace that was renewed */
    HeapPlace place;
    List *list;
    Link link;
} Watch;

typedef struct Watches {
    Heap due;
    List with_jobs, lingering;
} Watches;

extern const Extension watches_extension;

static Watches *watches_of(const Leader *leader) {
    return leader_state(leader, &watches_extension);
}

static bool due_before(const void *a, const void *b) {
    return ((const Watch *)a)->due_at < ((const Watch *)b)->due_at;
}

static void set_due(Leader *leader, Watch *watch, usec_t at) {
    watch->due_at = at;
    (at == USEC_NEVER ? heap_remove : heap_put)(&watches_of(leader)->due, watch);
}

static void watch_destroy(Watch *watch) {
    for (size_t i = 0; i < watch->count; i++)
        condition_clear(&watch->conditions[i]);
    free(watch->conditions);
    free(watch->watchers);
    free(watch);
}

/* Returns its window. */
static Window *watch_end(Leader *leader, Watch *watch) {
    Window *window = watch->window;
    window->watch = NULL;
    list_remove(watch->list, &watch->link);
    set_due(leader, watch, USEC_NEVER);
    for (Watcher *watcher = watch->watchers; watcher <= watch->watchers + watch->count; watcher++)
        if (watcher->known)
            list_remove(&watcher->known->watchers, &watcher->link);
    watch_destroy(watch);
    return window;
}

/* USEC_NEVER unless it is out. Somebody who waits for its job is later news than that. */
static usec_t grace_end(const Core *core, Watch *watch, usec_t now) {
    const Window *window = watch->window;
    if (window->proximity != PROXIMITY_OUT)
        return USEC_NEVER;
    usec_t end = window->since + core->policy.grace_usec;
    if (MAX(end, watch->spared_until) <= now && window->job && !job_is_ended(window->job) &&
        job_is_awaited(window->job))
        watch->spared_until = now + MAX(core->policy.grace_usec, SPARED_LEAST_USEC);
    return MAX(end, watch->spared_until);
}

/* True if it has closed, which the caller must carry out. */
static bool judge(Leader *leader, Watch *watch, usec_t now) {
    Core *core = leader->core;
    Window *window = watch->window;
    watch->lead_usec = window_lead_usec(window, watch->lead_usec);
    Circumstances circumstances = {&watch->watchers[watch->count].known->facts, NULL,
                                   now + core->wall_offset_usec, watch->lead_usec};
    Proximity farthest = PROXIMITY_IN;
    usec_t due_at = USEC_NEVER;
    for (size_t i = 0; i < watch->count; i++) {
        circumstances.others = watch->watchers[i].known ? &watch->watchers[i].known->facts : NULL;
        due_at = MIN(due_at, condition_judge(&watch->conditions[i], &circumstances));
        farthest = MAX(farthest, watch->conditions[i].proximity);
    }
    if (farthest == PROXIMITY_CLOSED)
        return true;
    core_move_window(core, window, proximity_after(window->proximity, farthest), now);
    usec_t closes_at = grace_end(core, watch, now);
    if (closes_at != USEC_NEVER)
        due_at = MIN(due_at, closes_at + core->wall_offset_usec);
    Foresight foresight = window_foresee(window, watch->conditions, watch->count, now, circumstances.now);
    if (foresight.is_late)
        windows_note_late(leader, window->job, now);
    set_due(leader, watch, MIN(due_at, foresight.again_at));
    return closes_at <= now;
}

/* Closing would take watchers out of the list, so the next round does that. */
void watches_judge(Leader *leader, const Known *known, usec_t now) {
    list_foreach (Watcher, watcher, &known->watchers, link) {
        if (judge(leader, watcher->watch, now))
            set_due(leader, watcher->watch, 0);
    }
}

void watches_close(Leader *leader, const Known *known, Closing closing, usec_t now) {
    const Subject *subject = core_find_subject(leader->core, known->uid, known->name);
    list_foreach (Window, window, subject ? &subject->windows : &(List){}, of_subject) {
        if (window->watch &&
            closing_reaches(closing, window->job_id, window->opened_at + leader->core->wall_offset_usec))
            core_move_window(leader->core, watch_end(leader, window->watch), PROXIMITY_CLOSED, now);
    }
}

static void watch_subject(Leader *leader, Watch *watch, size_t index, const char *name, usec_t now) {
    Watcher *watcher = &watch->watchers[index];
    *watcher = (Watcher){watch, known_obtain(leader, watch->window->subject->user->uid, name, now)};
    list_append(&watcher->known->watchers, &watcher->link);
}

static void watch_open(Leader *leader, Window *window, const Strv *when, List *list, usec_t now) {
    Watch *watch = window->watch = NEW(Watch);
    *watch =
        (Watch){window, NEW_ARRAY(Condition, when->count), NEW_ARRAY(Watcher, when->count + 1), .list = list};
    list_append(list, &watch->link);
    for (size_t i = 0; i < when->count; i++) {
        Condition *condition = &watch->conditions[watch->count];
        if (condition_parse(when->items[i], now + leader->core->wall_offset_usec, condition, &(Error){}) < 0)
            continue;
        if (condition->dimension == DIMENSION_BESIDE)
            watch_subject(leader, watch, watch->count, condition->text, now);
        condition_resume(condition, window->proximity);
        watch->count++;
    }
    watch_subject(leader, watch, watch->count, window->subject->name, now);
    /* When it went out is not stored, so after a rebuild it has a whole grace. */
    if (window->proximity == PROXIMITY_OUT)
        window->since = now;
    set_due(leader, watch, 0);
}

static void watches_job_entered(Leader *leader, Job *job, const Spec *spec, Entrance entrance, usec_t now) {
    Window *window = job->window;
    if (window && window->own && !window->watch && window->proximity != PROXIMITY_CLOSED)
        watch_open(leader, window, &spec->when, &watches_of(leader)->with_jobs, now);
}

static void watches_window_leaving(Leader *leader, Job *job, usec_t now) {
    if (job->window && job->window->watch)
        watch_end(leader, job->window->watch);
}

static void watches_job_leaving(Leader *leader, Job *job, usec_t now) {
    List *lingering = &watches_of(leader)->lingering;
    Watch *watch = job->window ? job->window->watch : NULL;
    if (!watch)
        return;
    if (job->progress.state != JOB_DONE) {
        watch_end(leader, watch);
        return;
    }
    list_remove(watch->list, &watch->link);
    list_append(watch->list = lingering, &watch->link);
    if (lingering->count > LINGERING_MAX)
        core_drop_window(leader->core, watch_end(leader, list_first(lingering, Watch, link)));
}

/* The core takes it as a job that has just ended, and keeps the window. */
static void restore_lingering(Leader *leader, const json_t *row, usec_t now) {
    Core *core = leader->core;
    const char *text = json_text(row, "spec") ?: "";
    JobId id = (JobId)json_clamped(row, "job", JOB_ID_MAX);
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    if (id == 0 || core_find_job(core, id) || spec_parse(&spec, text, strlen(text), &(Error){}) < 0 ||
        spec.when.count == 0 || !spec.subject)
        return;
    CLEANUP(freep) char *kind = kind_of(&spec);
    usec_t submitted_at = MIN(json_clamped(row, "submitted_at", TIME_MAX_USEC) - core->wall_offset_usec, now);
    JobRequest request = {id,
                          leader_uid(leader, json_text(row, "user") ?: ""),
                          kind,
                          spec.subject,
                          .own_window = true,
                          .terms = {.submitted_at = submitted_at, .cpus = 1}};
    int proximity = name_index(proximity_names, json_text(row, "proximity") ?: "");
    JobProgress progress = {.since = now,
                            .state = JOB_DONE,
                            .why = WHY_EXITED,
                            .proximity = proximity < 0 || proximity == PROXIMITY_CLOSED
                                             ? PROXIMITY_DISTANT
                                             : (Proximity)proximity};
    Job *job = core_restore_job(core, &request, &progress, now);
    watch_open(leader, job->window, &spec.when, &watches_of(leader)->lingering, now);
    job->window->watch->lead_usec = USEC_PER_SEC;
    core_forget(core, job, now);
}

static void watches_restore(Leader *leader, const json_t *tables, usec_t now) {
    watches_of(leader)->due = HEAP_INIT(Watch, place, due_before);
    const json_t *rows = json_object_get(json_object_get(tables, "context"), "lingering");
    for (size_t i = 0; i < json_array_size(rows); i++)
        restore_lingering(leader, json_array_get(rows, i), now);
}

static usec_t watches_advance(Leader *leader, usec_t now) {
    usec_t offset = leader->core->wall_offset_usec;
    Watch *watch;
    while ((watch = heap_top(&watches_of(leader)->due)) && watch->due_at <= now + offset)
        if (judge(leader, watch, now))
            core_move_window(leader->core, watch_end(leader, watch), PROXIMITY_CLOSED, now);
    return watch ? watch->due_at - offset : USEC_NEVER;
}

/* The subjects may have gone already. */
static void watches_free(Leader *leader) {
    Watches *self = watches_of(leader);
    heap_clear(&self->due);
    for (List *list = &self->with_jobs; list; list = list == &self->with_jobs ? &self->lingering : NULL)
        list_foreach (Watch, watch, list, link) {
            watch_destroy(watch);
        }
}

const Extension watches_extension = {
    .state_size = sizeof(Watches),
    .restore = watches_restore,
    .job_entered = watches_job_entered,
    .window_leaving = watches_window_leaving,
    .job_leaving = watches_job_leaving,
    .advance = watches_advance,
    .free = watches_free,
};
