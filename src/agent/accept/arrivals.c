#include "agent/accept/arrivals.h"

#include <inttypes.h>

#include "agent/context/watch.h"
#include "core/array.h"
#include "core/ties.h"
#include "format/condition.h"
#include "format/resource.h"

#define FREED_AT_ONCE 1000
#define SPARE_BLOCK_BYTES ((size_t)64 << 10)
/* For malloc's own, a node of a tree, and small lists. */
#define OVERHEAD_BYTES 64

/* What a run of jobs have in common, as the tasks of an array do. */
typedef struct Shape {
    uid_t uid;
    JobId array;
    JobTerms terms;
    bool is_held;
    char *kind, *subject, *account, *pool, *chdir;
    Strv when, resources;
    Kind *model; /* these two are held, so that they need not be made when the jobs enter */
    Habit *habit;
    struct Shape *previous;
} Shape;

typedef struct Arrival {
    JobId id;
    const Shape *shape;
    Verdict verdict;
    uint32_t earlier[DEPENDENCY_COUNT]; /* how many of the ids in Arrivals are its own */
    uint32_t price;                     /* as its row has them */
    Proximity proximity;
} Arrival;

/* What one user's arrivals take of their limits. */
typedef struct Share {
    uid_t uid;
    size_t jobs, dependencies;
    size_t subjects; /* at most */
} Share;

typedef struct End {
    JobId id;
    JobState state;
} End;

struct Arrivals {
    Agent *agent;
    Arrival *items;
    Share *shares;
    End *ends;
    size_t count, share_count, end_count;
    Shape *shape; /* the latest */
    JobIds earlier;
    int64_t pool_cpus[POOLS_MAX + 1];
    void **spare;
    size_t spare_count, needed_bytes;
};

Arrivals *arrivals_new(Agent *agent) {
    Arrivals *self = NEW(Arrivals);
    self->agent = agent;
    return self;
}

static Shape *shape_free(Predictor *predictor, Shape *shape) {
    Shape *previous = shape->previous;
    predictor_release_kind(predictor, shape->model);
    if (shape->habit)
        predictor_release_habit(predictor, shape->habit);
    free(shape->kind);
    free(shape->subject);
    free(shape->account);
    free(shape->pool);
    free(shape->chdir);
    strv_clear(&shape->when);
    strv_clear(&shape->resources);
    free(shape);
    return previous;
}

Arrivals *arrivals_free_some(Arrivals *self) {
    for (size_t i = 0; self->shape && i < FREED_AT_ONCE; i++)
        self->shape = shape_free(self->agent->core->predictor, self->shape);
    if (self->shape)
        return self;
    for (size_t i = 0; i < self->spare_count; i++)
        free(self->spare[i]);
    free(self->spare);
    free(self->items);
    free(self->shares);
    free(self->ends);
    job_ids_clear(&self->earlier);
    free(self);
    return NULL;
}

static bool same_text(const char *a, const char *b) {
    return a && b ? streq(a, b) : a == b;
}

static bool same_texts(const Strv *a, const Strv *b) {
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = streq(a->items[i], b->items[i]);
    return same;
}

static void copy_texts(Strv *to, const Strv *from) {
    for (size_t i = 0; i < from->count; i++)
        strv_push(to, from->items[i]);
}

static bool shape_fits(const Shape *shape, const JobRequest *request, const Spec *spec) {
    /* Padding that differs costs only another shape. */
    const void *terms = &request->terms;
    return shape && shape->uid == request->uid && shape->array == request->array &&
           shape->is_held == spec->hold &&
           memcmp(terms, (const void *)&shape->terms, sizeof(JobTerms)) == 0 &&
           same_text(shape->kind, request->kind) && same_text(shape->subject, spec->subject) &&
           same_text(shape->account, spec->account) && same_text(shape->pool, spec->pool) &&
           same_text(shape->chdir, spec->chdir) && same_texts(&shape->when, &spec->when) &&
           same_texts(&shape->resources, &spec->resources);
}

static void add_shape(Arrivals *self, const JobRequest *request, const Spec *spec) {
    Shape *shape = NEW(Shape);
    *shape = (Shape){request->uid,
                     request->array,
                     .is_held = spec->hold,
                     .kind = string_copy(request->kind),
                     .subject = string_copy(spec->subject),
                     .account = string_copy(spec->account),
                     .pool = string_copy(spec->pool),
                     .chdir = string_copy(spec->chdir),
                     .previous = self->shape};
    shape->model = predictor_hold_kind(self->agent->core->predictor, request->uid, request->kind ?: "");
    if (spec->subject)
        shape->habit = predictor_hold_habit(self->agent->core->predictor, request->uid, spec->subject);
    memcpy(&shape->terms, &request->terms, sizeof(JobTerms));
    copy_texts(&shape->when, &spec->when);
    copy_texts(&shape->resources, &spec->resources);
    self->shape = shape;
}

static Share *obtain_share(Arrivals *self, uid_t uid) {
    for (size_t i = 0; i < self->share_count; i++)
        if (self->shares[i].uid == uid)
            return &self->shares[i];
    GROW(self->shares, self->share_count);
    self->shares[self->share_count] = (Share){uid};
    return &self->shares[self->share_count++];
}

static int check_share(const Agent *agent, const Share *share, Error *error) {
    int r = jobs_check_room(agent, share->uid, share->jobs, error);
    return r < 0 ? r : dependencies_check_room(agent, share->uid, share->dependencies, error);
}

/* What core_submit() will give it, unless something changes until then. */
static JobProgress expect_progress(Arrivals *self, const JobRequest *request, bool is_held) {
    const Core *core = self->agent->core;
    JobProgress progress = {.state = JOB_QUEUED, .proximity = PROXIMITY_NEAR, .paused = is_held};
    if (request->subject) {
        const Subject *subject = core_find_subject(core, request->uid, request->subject);
        progress.proximity = subject && !request->own_window ? subject->proximity : PROXIMITY_DISTANT;
        if (request->terms.must_finish)
            progress.proximity = MIN(progress.proximity, PROXIMITY_DISTANT);
    }
    progress.pool = request->terms.pinned ? request->pool : core->pool_count == 1;
    self->pool_cpus[progress.pool] += request->terms.cpus;
    if (progress.pool > 0) {
        const Pool *pool = &core->pools[progress.pool - 1];
        double demand = pool_demand(core, pool) + (double)self->pool_cpus[progress.pool];
        progress.price = (uint32_t)price_at(pool->terms.price, demand, pool_slots(core, pool));
    }
    return progress;
}

/* Page faults would be much of the one pass in which they enter, so the slices take them instead. */
static void set_memory_aside(Arrivals *self, const Spec *spec, bool is_new_subject) {
    size_t ties = 0;
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
        ties += spec->after[kind].ids.count;
    self->needed_bytes += sizeof(Job) + OVERHEAD_BYTES + (spec->subject ? sizeof(Window) : 0) +
                          (is_new_subject ? sizeof(Subject) + 2 * (size_t)OVERHEAD_BYTES : 0) +
                          (ties > 0 ? sizeof(Ties) + OVERHEAD_BYTES + ties * sizeof(Tie) : 0) +
                          (spec->when.count > 0 ? sizeof(Watch) : 0) +
                          spec->when.count * (sizeof(Condition) + 2 * sizeof(Watcher) + OVERHEAD_BYTES);
    while (self->spare_count * SPARE_BLOCK_BYTES < self->needed_bytes) {
        void *block = must(malloc(SPARE_BLOCK_BYTES));
        explicit_bzero(block, SPARE_BLOCK_BYTES);
        GROW(self->spare, self->spare_count);
        self->spare[self->spare_count++] = block;
    }
}

/* The last block stays, or malloc would give the others back to the kernel. */
static void release_memory(Arrivals *self) {
    for (size_t i = 0; i + 1 < self->spare_count; i++)
        free(TAKE(self->spare[i]));
}

int arrivals_add(Arrivals *self, const JobRequest *request, const Spec *spec, Verdict verdict,
                 JobProgress *ret, Error *error) {
    Share *share = obtain_share(self, request->uid);
    bool is_new_subject = spec->subject && !(self->shape && same_text(self->shape->subject, spec->subject));
    if (!shape_fits(self->shape, request, spec)) {
        add_shape(self, request, spec);
        share->subjects += (spec->subject != NULL) + spec->when.count;
    }
    *ret = expect_progress(self, request, spec->hold);
    Arrival arrival = {request->id, self->shape, verdict, .price = ret->price, .proximity = ret->proximity};
    for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++) {
        const JobIds *ids = &spec->after[kind].ids;
        arrival.earlier[kind] = (uint32_t)ids->count;
        share->dependencies += ids->count;
        for (size_t i = 0; i < ids->count; i++)
            job_ids_push(&self->earlier, ids->items[i]);
    }
    GROW(self->items, self->count);
    self->items[self->count++] = arrival;
    share->jobs++;
    int r = check_share(self->agent, share, error);
    if (r >= 0)
        set_memory_aside(self, spec, is_new_subject);
    return r;
}

static void add_end(Arrivals *self, JobId id, JobState state) {
    GROW(self->ends, self->end_count);
    self->ends[self->end_count++] = (End){id, state};
}

void arrivals_note_end(Arrivals *self, const StoredJob *job) {
    if (self->earlier.count == 0)
        return;
    add_end(self, job->id, job->progress.state);
    const Array *array = core_find_array(self->agent->core, stored_job_array(job));
    if (array && job_is_ended(&array->whole))
        add_end(self, array->whole.id, array->whole.progress.state);
}

static int compare_ends(const void *a, const void *b) {
    return COMPARE(((const End *)a)->id, ((const End *)b)->id);
}

/* One that had ended when the job was checked is in its verdict. */
static void follow_earlier(const Arrivals *self, Job *job, JobId id, Dependency kind, usec_t now) {
    Core *core = self->agent->core;
    Job *earlier = core_find_earlier(core, id);
    const End *end = earlier || self->end_count == 0
                         ? NULL
                         : bsearch(&(End){id}, self->ends, self->end_count, sizeof(End), compare_ends);
    if (earlier)
        core_depend(core, job, earlier, kind, now);
    else if (end && dependency_verdict(kind, end->state) != WHY_NO_SLOT)
        core_cancel(core, job, dependency_verdict(kind, end->state), id, now);
}

static Job *enter(const Arrivals *self, const Arrival *arrival, usec_t now) {
    Agent *agent = self->agent;
    const Shape *shape = arrival->shape;
    JobRequest request = {.id = arrival->id,
                          .uid = shape->uid,
                          .kind = shape->kind,
                          .subject = shape->subject,
                          .account = shape->account,
                          .array = shape->array,
                          .resources = resource_wants_read(&shape->resources),
                          .pool = core_find_pool(agent->core, shape->pool),
                          .own_window = shape->when.count > 0,
                          .is_paused = shape->is_held,
                          .terms = shape->terms};
    Job *job = core_submit(agent->core, &request, now);
    if (job->progress.proximity != arrival->proximity || job->progress.price != arrival->price)
        core_report_progress(agent->core, job);
    array_follow(agent, job);
    if (request.own_window)
        watch_open(agent, job, &(Spec){.when = shape->when, .chdir = shape->chdir});
    if (arrival->verdict.other > 0)
        core_cancel(agent->core, job, arrival->verdict.why, arrival->verdict.other, now);
    return job;
}

static void note_if_new(const Core *core, uid_t uid, const char *name, Index *names) {
    if (name && !core_find_subject(core, uid, name) && !index_find(names, name))
        index_add(names, string_copy(name));
}

static int check_subjects(const Arrivals *self, const Share *share, Error *error) {
    const Core *core = self->agent->core;
    if (subjects_check_room(self->agent, share->uid, share->subjects, error) >= 0)
        return 0;
    Index names = {index_compare_text};
    for (const Shape *shape = self->shape; shape; shape = shape->previous) {
        if (shape->uid != share->uid)
            continue;
        note_if_new(core, shape->uid, shape->subject, &names);
        for (size_t i = 0; i < shape->when.count; i++) {
            CLEANUP(condition_clear) Condition condition = {};
            if (condition_parse(shape->when.items[i], clock_usec(CLOCK_REALTIME), &condition, error) >= 0 &&
                condition.dimension == DIMENSION_BESIDE)
                note_if_new(core, shape->uid, condition.text, &names);
        }
    }
    size_t count = names.count;
    index_clear(&names, free);
    return subjects_check_room(self->agent, share->uid, count, error);
}

int arrivals_enter(Arrivals *self, usec_t now, Error *error) {
    int r;
    for (size_t i = 0; i < self->share_count; i++)
        if ((r = check_share(self->agent, &self->shares[i], error)) < 0 ||
            (r = check_subjects(self, &self->shares[i], error)) < 0)
            return r;
    if (self->end_count > 0)
        qsort(self->ends, self->end_count, sizeof(End), compare_ends);
    release_memory(self);
    size_t next = 0;
    for (size_t i = 0; i < self->count; i++) {
        Job *job = enter(self, &self->items[i], now);
        for (Dependency kind = 0; kind < DEPENDENCY_COUNT; kind++)
            for (uint32_t j = 0; j < self->items[i].earlier[kind]; j++)
                follow_earlier(self, job, self->earlier.items[next++], kind, now);
    }
    return 0;
}

int jobs_check_room(const Agent *agent, uid_t uid, size_t count, Error *error) {
    const User *user = core_find_user(agent->core, uid);
    int64_t jobs_max = agent_limits(agent, uid)->jobs_max;
    if ((int64_t)((user ? user_unfinished(user) : 0) + count) > jobs_max)
        return error_set(error, EDQUOT,
                         "you may have %" PRId64 " unfinished jobs; wait for some, or cancel them", jobs_max);
    return 0;
}
