/* Each slot of a pool is a machine, which is ready when its part of the pool's backlog is done. */
#include "agent/jobs/batch.h"

#include "base/memory.h"
#include "plan/net.h"
#include "store/plans.h"

/* These bound the time for which planning holds up the agent's loop. */
#define PLANNED_JOBS_MAX 256
#define CELLS_MAX 32768 /* (jobs + machines) × machines */
#define SEARCH_USEC (USEC_PER_SEC / 50)

/* The time of a job in a pool that cannot take it: far beyond any plan that avoids those. */
#define NEVER_SECONDS 1e13

typedef struct Batch {
    Core *core;
    usec_t now;
    Job *jobs[PLANNED_JOBS_MAX];
    size_t count;
    double queued_seconds[POOLS_MAX]; /* of the jobs that already wait for each pool, times their slots */
    uint8_t *pools;                   /* of each machine */
    double *times, *ready;
} Batch;

static void batch_clear(Batch *batch) {
    free(batch->pools);
    free(batch->times);
    free(batch->ready);
}

static size_t pool_machines(const Pool *pool, size_t jobs) {
    return pool->terms.reserve ? 0 : MIN((size_t)pool->terms.slots, jobs);
}

static size_t count_machines(const Core *core, size_t jobs) {
    size_t count = 0;
    for (size_t i = 0; i < core->pool_count; i++)
        count += pool_machines(&core->pools[i], jobs);
    return count;
}

/* A job that cannot start yet is better placed when its turn comes. */
static void collect_jobs(Batch *batch, JobId after, JobId end) {
    for (JobId id = after + 1; id < end && batch->count < PLANNED_JOBS_MAX; id++) {
        Job *job = core_find_job(batch->core, id);
        if (!job || job->progress.state != JOB_QUEUED || job->terms.pinned || job->blockers > 0)
            continue;
        size_t machines = count_machines(batch->core, batch->count + 1);
        if ((batch->count + 1 + machines) * machines > CELLS_MAX)
            return;
        batch->jobs[batch->count++] = job;
    }
}

static double run_seconds(const Core *core, const Pool *pool, const Job *job) {
    return usec_to_seconds(pool_run_usec(core, pool, job));
}

static void add_if_queued(void *item, void *userdata) {
    const Job *job = item;
    Batch *batch = userdata;
    const Pool *pool = job_pool(batch->core, job);
    if (pool && job->progress.state == JOB_QUEUED)
        batch->queued_seconds[job->progress.pool - 1] +=
            run_seconds(batch->core, pool, job) * job->terms.cpus;
}

static int compare_seconds(const void *a, const void *b) {
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* When the first `count` of the pool's slots will be free. */
static void find_ready(const Batch *batch, const Pool *pool, double *ret, size_t count) {
    size_t slots = (size_t)pool->terms.slots, used = 0;
    CLEANUP(freep) double *left = NEW_ARRAY(double, slots);
    list_foreach (Job, job, &batch->core->started, started) {
        if (!job->progress.seated || job_pool(batch->core, job) != pool)
            continue;
        double whole = run_seconds(batch->core, pool, job);
        double done = usec_to_seconds(job_attempt_usec(job, batch->now));
        /* One that has outrun its prediction is taken to be half way. */
        for (int i = 0; i < job->terms.cpus && used < slots; i++)
            left[used++] = done < whole ? whole - done : done;
    }
    qsort(left, slots, sizeof(double), compare_seconds);
    for (size_t i = 0; i < count; i++)
        ret[i] = left[i] + batch->queued_seconds[pool - batch->core->pools] / (double)slots;
}

static Matrix build_matrix(Batch *batch) {
    const Core *core = batch->core;
    size_t machines = count_machines(core, batch->count), first = 0;
    batch->pools = NEW_ARRAY(uint8_t, machines);
    batch->ready = NEW_ARRAY(double, machines);
    batch->times = NEW_ARRAY(double, batch->count *machines);
    index_visit(&core->jobs, add_if_queued, batch);
    for (const Pool *pool = core->pools; pool < core->pools + core->pool_count; pool++) {
        size_t count = pool_machines(pool, batch->count);
        find_ready(batch, pool, &batch->ready[first], count);
        memset(&batch->pools[first], (int)(pool - core->pools + 1), count);
        for (size_t row = 0; row < batch->count; row++) {
            const Job *job = batch->jobs[row];
            double seconds = pool_takes(core, pool, job->terms.cpus, job->terms.memory_bytes)
                                 ? run_seconds(core, pool, job) * job->terms.cpus
                                 : NEVER_SECONDS;
            for (size_t i = 0; i < count; i++)
                batch->times[row * machines + first + i] = seconds;
        }
        first += count;
    }
    return (Matrix){.jobs = batch->count, .machines = machines, .times = batch->times};
}

/* When the batch's last job would end. */
static double plan_end(const Matrix *matrix, const double *ready, const uint32_t *plan) {
    CLEANUP(freep) double *loads = NEW_ARRAY(double, matrix->machines);
    assign_score(matrix, plan, loads);
    double end = 0;
    for (size_t job = 0; job < matrix->jobs; job++)
        end = MAX(end, ready[plan[job]] + loads[plan[job]]);
    return end;
}

/* The search knows only idle machines, so each backlog becomes a job that fits no other machine. Whatever
 * lasts beyond the end to beat is cut to it, so that a long backlog does not hide the batch. */
static void search(const Matrix *matrix, const double *ready, double to_beat, uint32_t *ret) {
    size_t machines = matrix->machines, jobs = matrix->jobs;
    double too_long = 2 * to_beat + 1;
    CLEANUP(matrix_clear) Matrix whole = {jobs, machines, NEW_ARRAY(double, (jobs + machines) * machines)};
    for (size_t i = 0; i < jobs * machines; i++)
        whole.times[i] = ready[i % machines] < to_beat ? MIN(matrix->times[i], too_long) : too_long;
    for (size_t busy = 0; busy < machines; busy++) {
        if (ready[busy] == 0 || ready[busy] >= to_beat)
            continue;
        for (size_t i = 0; i < machines; i++)
            whole.times[whole.jobs * machines + i] = i == busy ? ready[busy] : too_long;
        whole.jobs++;
    }
    CLEANUP(freep) uint32_t *plan = NEW_ARRAY(uint32_t, whole.jobs);
    assign_search(&whole, &(SearchLimits){SEARCH_USEC, .threads = 1, .seed = 1, .now = agent_now}, plan);
    memcpy(ret, plan, jobs * sizeof(uint32_t));
}

/* Returns the method whose plan it kept. */
static Placement make_plan(Placement method, const Matrix *matrix, const double *ready, uint32_t *ret) {
    assign_min_min(matrix, ready, ret, NULL);
    if (method == PLACE_MIN_MIN)
        return method;
    double to_beat = plan_end(matrix, ready, ret);
    uint32_t other[PLANNED_JOBS_MAX];
    if (method == PLACE_ANN)
        assign_net(&net_shipped, matrix, ready, other);
    else
        search(matrix, ready, to_beat, other);
    if (plan_end(matrix, ready, other) > to_beat)
        return PLACE_MIN_MIN;
    memcpy(ret, other, matrix->jobs * sizeof(uint32_t));
    return method;
}

void batch_place(Agent *agent, JobId after, JobId end, usec_t now) {
    Core *core = agent->core;
    Placement method = core->policy.placement;
    if (core->pool_count < 2 || !placement_plans_batches(method))
        return;
    CLEANUP(batch_clear) Batch batch = {core, now};
    collect_jobs(&batch, after, end);
    if (batch.count < 2)
        return;
    Matrix matrix = build_matrix(&batch);
    uint32_t plan[PLANNED_JOBS_MAX];
    method = make_plan(method, &matrix, batch.ready, plan);
    for (size_t i = 0; i < batch.count; i++) {
        Job *job = batch.jobs[i];
        const Pool *pool = &core->pools[batch.pools[plan[i]] - 1];
        if (!pool_takes(core, pool, job->terms.cpus, job->terms.memory_bytes))
            continue;
        core_pin(core, job, batch.pools[plan[i]], now);
        store_note_plan(agent->store, job->id, pool->terms.name, job->progress.price,
                        placement_names[method]);
    }
}

bool batch_keeps_pool(Agent *agent, const StoredJob *stored, const JobTerms *terms) {
    const Core *core = agent->core;
    uint8_t number = core_find_pool(core, stored->pool);
    if (number == 0 || core->pool_count < 2)
        return false;
    const Pool *pool = &core->pools[number - 1];
    CLEANUP(freep) char *method = store_plan_method(agent->store, stored->id);
    if (!method)
        return false;
    return !pool->terms.reserve && pool_takes(core, pool, terms->cpus, terms->memory_bytes);
}

char *batch_explain(Agent *agent, const StoredJob *stored) {
    const Job *job = core_find_job(agent->core, stored->id);
    CLEANUP(freep) char *method = store_plan_method(agent->store, stored->id);
    if (!method || !stored->pool || (job && !job->terms.pinned))
        return NULL;
    return string_format("The %s plan for its batch chose the pool %s.", method, stored->pool);
}
