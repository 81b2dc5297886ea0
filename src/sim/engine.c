#include "sim/engine.h"

#include <math.h>

#include "base/memory.h"
#include "core/core.h"

/* An idle job's share beside weight 1, small enough to count as none. */
#define IDLE_SHARE 1e-6
#define CPU_EPSILON 1e-6
#define REPORT_EVERY 256
/* Stops take no time here, so jobs that displace each other in a circle would hold the clock still. */
#define ROUNDS_MAX 100
#define ROUNDS_PAUSE_USEC (100 * USEC_PER_MSEC)
/* Jobs that lose their work to each other can do so for ever. */
#define STOPS_WITHOUT_PROGRESS_MAX 10000

typedef struct SimJob {
    const TraceJob *traced;
    JobResult *result;
    Job *job;       /* NULL once it has ended */
    Window *window; /* which outlasts the job */

    Proximity next_proximity;
    usec_t moves_at;

    double cpu_demand; /* the CPUs that it can keep busy */
    double speed;      /* the share of those that it gets */
    double left_usec;  /* at full speed, as of `since` */
    usec_t since, finishes_at;
    bool holds_slots;

    HeapPlace move_place, finish_place;
    Link running;
} SimJob;

typedef struct Engine {
    Core *core;
    Machine machine;
    usec_t now;
    Heap moves, finishes;
    List running;
    double cpu_demand, slotted_cpu_demand; /* of the running jobs, and of those that hold slots */
    bool contended, shares_changed;
    size_t ended;
    size_t stops_without_progress; /* since a job last ended */
} Engine;

static bool moves_before(const void *first, const void *second) {
    const SimJob *a = first, *b = second;
    return a->moves_at != b->moves_at ? a->moves_at < b->moves_at : a < b;
}

static bool finishes_before(const void *first, const void *second) {
    const SimJob *a = first, *b = second;
    return a->finishes_at != b->finishes_at ? a->finishes_at < b->finishes_at : a < b;
}

static void set_speed(Engine *engine, SimJob *sim_job, double speed) {
    if (sim_job->speed == speed)
        return;
    double done_usec = (double)(engine->now - sim_job->since) * sim_job->speed;
    sim_job->left_usec = fmax(sim_job->left_usec - done_usec, 0);
    sim_job->result->cpu_seconds += done_usec * sim_job->cpu_demand / (double)USEC_PER_SEC;
    sim_job->since = engine->now;
    sim_job->speed = speed;
    if (speed == 0) {
        heap_remove(&engine->finishes, sim_job);
        return;
    }
    /* A starved job is sped up long before this cap. */
    sim_job->finishes_at = engine->now + llround(fmin(sim_job->left_usec / speed, 0x1p62));
    heap_put(&engine->finishes, sim_job);
}

static void set_running(Engine *engine, SimJob *sim_job, bool running) {
    engine->shares_changed = true;
    if (list_contains(&engine->running, &sim_job->running) == running)
        return;
    (running ? list_append : list_remove)(&engine->running, &sim_job->running);
    engine->cpu_demand += running ? sim_job->cpu_demand : -sim_job->cpu_demand;
    set_speed(engine, sim_job, running);
    if (running)
        sim_job->result->started_at = MIN(sim_job->result->started_at, engine->now);
}

static double share_of(const SimJob *sim_job) {
    return sim_job->job->weight == WEIGHT_IDLE ? IDLE_SHARE : sim_job->job->weight;
}

/* The CPUs that a unit of weight gets, when no job gets more than it can use and the others have the rest. */
static double cpus_per_weight(const Engine *engine) {
    for (double level = 0;;) {
        double cpus = engine->machine.cpus, weight = 0;
        list_foreach (SimJob, sim_job, &engine->running, running) {
            if (level * share_of(sim_job) >= sim_job->cpu_demand)
                cpus -= sim_job->cpu_demand;
            else
                weight += share_of(sim_job);
        }
        if (weight == 0 || cpus / weight <= level)
            return level;
        level = cpus / weight;
    }
}

static void share_cpus(Engine *engine) {
    bool contended = engine->cpu_demand > engine->machine.cpus + CPU_EPSILON;
    if (engine->shares_changed && (contended || engine->contended)) {
        double level = contended ? cpus_per_weight(engine) : INFINITY;
        list_foreach (SimJob, sim_job, &engine->running, running) {
            set_speed(engine, sim_job, fmin(level * share_of(sim_job) / sim_job->cpu_demand, 1));
        }
    }
    engine->contended = contended;
    engine->shares_changed = false;
}

static void exit_job(Engine *engine, SimJob *sim_job, Outcome outcome) {
    set_running(engine, sim_job, false);
    sim_job->left_usec = (double)sim_job->traced->run_usec;
    sim_job->result->finished = outcome == OUTCOME_SUCCESS;
    core_exited(engine->core, sim_job->job, outcome, engine->now, engine->now);
}

static void update_slotted_demand(Engine *engine, SimJob *sim_job, bool holds_slots) {
    if (sim_job->holds_slots != holds_slots)
        engine->slotted_cpu_demand += holds_slots ? sim_job->cpu_demand : -sim_job->cpu_demand;
    sim_job->result->preemptions += sim_job->holds_slots && !holds_slots && !job_is_ended(sim_job->job);
    sim_job->holds_slots = holds_slots;
}

/* Returns whether a job was stopped, which frees slots. */
static bool apply_decisions(Engine *engine) {
    bool stopped = false;
    for (Decision decision; core_take_decision(engine->core, &decision);) {
        SimJob *sim_job = decision.job->driver;
        update_slotted_demand(engine, sim_job, decision.job->progress.seated);
        switch (decision.action) {
        case ACTION_RUN:
        case ACTION_WAIT:
        case ACTION_FREEZE:
            set_running(engine, sim_job, decision.action == ACTION_RUN);
            break;
        case ACTION_STOP:
            exit_job(engine, sim_job, OUTCOME_STOPPED);
            engine->stops_without_progress++;
            stopped = true;
            break;
        case ACTION_RETIRE:
            sim_job->result->ended_at = engine->now;
            core_forget(engine->core, TAKE(sim_job->job), engine->now);
            engine->ended++;
            engine->stops_without_progress = 0;
            break;
        }
    }
    return stopped;
}

/* The core hears of each move only when it happens. */
static void schedule_proximity_change(Engine *engine, SimJob *sim_job, Proximity from) {
    const TraceJob *traced = sim_job->traced;
    if (from == PROXIMITY_DISTANT && traced->near_at != USEC_NEVER) {
        sim_job->next_proximity = PROXIMITY_NEAR;
        sim_job->moves_at = traced->near_at;
    } else if (from != PROXIMITY_IN && traced->in_at != USEC_NEVER) {
        sim_job->next_proximity = PROXIMITY_IN;
        sim_job->moves_at = traced->in_at;
    } else {
        sim_job->next_proximity = PROXIMITY_CLOSED;
        sim_job->moves_at = traced->closed_at;
    }
    (from == PROXIMITY_CLOSED || sim_job->moves_at == USEC_NEVER ? heap_remove : heap_put)(&engine->moves,
                                                                                           sim_job);
}

static void submit(Engine *engine, SimJob *sim_job, JobId id) {
    const TraceJob *traced = sim_job->traced;
    JobRequest request = {.id = id,
                          .uid = traced->uid,
                          .kind = traced->kind,
                          .subject = traced->user,
                          .own_window = true,
                          .terms = traced->terms};
    sim_job->job = core_submit(engine->core, &request, engine->now);
    sim_job->job->driver = sim_job;
    sim_job->window = sim_job->job->window;
    sim_job->left_usec = (double)traced->run_usec;
    sim_job->cpu_demand = MIN(traced->terms.cpus, MIN(engine->machine.slots, engine->machine.cpus));
    if (traced->cpu_demand > 0) {
        sim_job->cpu_demand = fmin(sim_job->cpu_demand, traced->cpu_demand);
        Demand demand = {traced->cpu_demand, (float)traced->terms.memory_bytes,
                         (float)traced->terms.bandwidth};
        core_measure(engine->core, sim_job->job, demand, engine->now);
    }
    if (sim_job->window)
        schedule_proximity_change(engine, sim_job, PROXIMITY_DISTANT);
}

static void depend(Engine *engine, SimJob *sim_jobs, TraceDependency dependency) {
    Job *job = sim_jobs[dependency.job].job;
    const SimJob *earlier = &sim_jobs[dependency.earlier];
    if (earlier->job)
        core_depend(engine->core, job, earlier->job, dependency.any ? DEPENDENCY_END : DEPENDENCY_SUCCESS,
                    engine->now);
    else if (!dependency.any && !earlier->result->finished)
        core_cancel(engine->core, job, WHY_DEPENDENCY_FAILED, dependency.earlier + 1, engine->now);
}

static void move_windows(Engine *engine) {
    for (SimJob *sim_job; (sim_job = heap_top(&engine->moves)) && sim_job->moves_at <= engine->now;) {
        core_move_window(engine->core, sim_job->window, sim_job->next_proximity, engine->now);
        schedule_proximity_change(engine, sim_job, sim_job->next_proximity);
    }
}

/* A job for each whole CPU that the holders of the slots leave unused. Returns whether that has changed. */
static bool allow_backfill(Engine *engine) {
    Core *core = engine->core;
    if (core->backfill_max == 0)
        return false;
    uint32_t before = core->backfill_allowed;
    core->backfill_allowed = (uint32_t)fmax(core->slots_held - engine->slotted_cpu_demand + CPU_EPSILON, 0);
    return core->backfill_allowed != before;
}

/* Returns when the core wants to be called next. */
static usec_t dispatch(Engine *engine) {
    usec_t next = USEC_NEVER;
    bool unsettled = true;
    apply_decisions(engine);
    for (int round = 0; unsettled && round < ROUNDS_MAX; round++) {
        next = core_advance(engine->core, engine->now);
        unsettled = apply_decisions(engine) || allow_backfill(engine);
    }
    if (unsettled)
        next = MIN(next, engine->now + ROUNDS_PAUSE_USEC);
    share_cpus(engine);
    return next;
}

static usec_t next_event(const Engine *engine) {
    const SimJob *moving = heap_top(&engine->moves), *finishing = heap_top(&engine->finishes);
    return MIN(moving ? moving->moves_at : USEC_NEVER, finishing ? finishing->finishes_at : USEC_NEVER);
}

JobResult *engine_run(const Trace *trace, const Policy *policy, Machine machine, atomic_size_t *ended) {
    JobResult *results = NEW_ARRAY(JobResult, trace->count);
    CLEANUP(freep) SimJob *sim_jobs = NEW_ARRAY(SimJob, trace->count);
    for (size_t i = 0; i < trace->count; i++) {
        results[i] = (JobResult){.started_at = USEC_NEVER, .ended_at = USEC_NEVER};
        sim_jobs[i] = (SimJob){.traced = &trace->jobs[i], .result = &results[i]};
    }
    Engine engine = {.core = core_new(policy, machine.slots),
                     .machine = machine,
                     .now = trace->jobs[0].terms.submitted_at,
                     .moves = HEAP_INIT(SimJob, move_place, moves_before),
                     .finishes = HEAP_INIT(SimJob, finish_place, finishes_before)};
    engine.core->backfill_max = machine.backfill && policy->backfill ? machine.slots : 0;

    size_t submitted = 0, depended = 0, reported = 0;
    while (engine.ended < trace->count && engine.now != USEC_NEVER) {
        for (SimJob *sim_job; (sim_job = heap_top(&engine.finishes)) && sim_job->finishes_at <= engine.now;)
            exit_job(&engine, sim_job, OUTCOME_SUCCESS);
        /* A request closes before the one that replaces it begins. */
        move_windows(&engine);
        for (; submitted < trace->count && trace->jobs[submitted].terms.submitted_at <= engine.now;
             submitted++) {
            submit(&engine, &sim_jobs[submitted], submitted + 1);
            while (depended < trace->dependency_count && trace->dependencies[depended].job == submitted)
                depend(&engine, sim_jobs, trace->dependencies[depended++]);
        }
        move_windows(&engine);
        usec_t wanted = dispatch(&engine), event = next_event(&engine);
        usec_t arrival = submitted < trace->count ? trace->jobs[submitted].terms.submitted_at : USEC_NEVER;
        if (engine.stops_without_progress > STOPS_WITHOUT_PROGRESS_MAX && arrival == USEC_NEVER &&
            !heap_top(&engine.moves))
            break;
        engine.now = MIN(wanted, MIN(event, arrival));
        if (engine.ended - reported >= REPORT_EVERY) {
            *ended += engine.ended - reported;
            reported = engine.ended;
        }
    }
    *ended += trace->count - reported;

    heap_clear(&engine.moves);
    heap_clear(&engine.finishes);
    core_free(engine.core);
    return results;
}
