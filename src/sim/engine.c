#include "sim/engine.h"

#include "base/memory.h"
#include "sim/state.h"

#define REPORT_EVERY 256
/* Jobs that lose their work to each other can do so for ever. */
#define STOPS_WITHOUT_PROGRESS_MAX 10000

static bool moves_before(const void *first, const void *second) {
    const SimJob *a = first, *b = second;
    return a->moves_at != b->moves_at ? a->moves_at < b->moves_at : a < b;
}

static bool finishes_before(const void *first, const void *second) {
    const SimJob *a = first, *b = second;
    return a->finishes_at != b->finishes_at ? a->finishes_at < b->finishes_at : a < b;
}

/* Returns whether a job was stopped, which frees slots. */
static bool apply_decisions(Engine *engine) {
    bool stopped = false;
    for (Decision decision; core_take_decision(engine->core, &decision);) {
        SimJob *sim_job = decision.job->driver;
        update_slotted_demand(sim_job, decision.job->progress.seated);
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
    if (engine->fleet) {
        sim_job->job = fleet_submit(engine, sim_job, id);
    } else {
        JobRequest request = request_of_trace(sim_job->traced, id);
        sim_job->job = core_submit(engine->core, &request, engine->now);
        host_take_job(engine, &engine->host, sim_job, sim_job->job);
    }
    sim_job->window = sim_job->job->window;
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

/* Returns when the core wants to be called next. */
static usec_t dispatch(Engine *engine) {
    usec_t next = USEC_NEVER;
    bool unsettled = true;
    apply_decisions(engine);
    for (int round = 0; unsettled && round < ROUNDS_MAX; round++) {
        next = core_advance(engine->core, engine->now);
        unsettled = apply_decisions(engine) || allow_backfill(&engine->host);
    }
    if (unsettled)
        next = MIN(next, engine->now + ROUNDS_PAUSE_USEC);
    share_cpus(engine, &engine->host);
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
    Engine engine = {.now = trace->jobs[0].terms.submitted_at,
                     .moves = HEAP_INIT(SimJob, move_place, moves_before),
                     .finishes = HEAP_INIT(SimJob, finish_place, finishes_before)};
    if (machine.hosts.count > 0) {
        fleet_open(&engine, policy, machine);
    } else {
        engine.host = host_new(policy, machine.cpus, machine.slots, machine.backfill);
        engine.core = engine.host.core;
    }

    size_t submitted = 0, depended = 0, reported = 0;
    while (engine.ended < trace->count && engine.now != USEC_NEVER) {
        for (SimJob *sim_job; (sim_job = heap_top(&engine.finishes)) && sim_job->finishes_at <= engine.now;)
            (engine.fleet ? fleet_exit_job : exit_job)(&engine, sim_job, OUTCOME_SUCCESS);
        /* A request closes before the one that replaces it begins. */
        move_windows(&engine);
        for (; submitted < trace->count && trace->jobs[submitted].terms.submitted_at <= engine.now;
             submitted++) {
            submit(&engine, &sim_jobs[submitted], submitted + 1);
            while (depended < trace->dependency_count && trace->dependencies[depended].job == submitted)
                depend(&engine, sim_jobs, trace->dependencies[depended++]);
        }
        move_windows(&engine);
        usec_t wanted = (engine.fleet ? fleet_dispatch : dispatch)(&engine), event = next_event(&engine);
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
    if (engine.fleet)
        fleet_close(engine.fleet);
    else
        core_free(engine.core);
    return results;
}
