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
#define FRUITLESS_STOPS_MAX 10000

typedef struct Actor {
    const TraceJob *script;
    Fate *fate;
    Job *job;       /* NULL once it has ended */
    Window *window; /* which outlasts the job */

    Proximity next_proximity;
    usec_t moves_at;

    double appetite;  /* the CPUs that it can keep busy */
    double speed;     /* the share of those that it gets */
    double left_usec; /* at full speed, as of `since` */
    usec_t since, finishes_at;
    bool seated;

    HeapPlace move_place, finish_place;
    Link running;
} Actor;

typedef struct Engine {
    Core *core;
    Machine machine;
    usec_t now;
    Heap moves, finishes;
    List running;
    double appetite, seated_appetite; /* of the running jobs, and of those that hold slots */
    bool contended, shares_changed;
    size_t ended;
    size_t fruitless_stops; /* since a job last ended */
} Engine;

static bool moves_before(const void *first, const void *second) {
    const Actor *a = first, *b = second;
    return a->moves_at != b->moves_at ? a->moves_at < b->moves_at : a < b;
}

static bool finishes_before(const void *first, const void *second) {
    const Actor *a = first, *b = second;
    return a->finishes_at != b->finishes_at ? a->finishes_at < b->finishes_at : a < b;
}

static void set_speed(Engine *engine, Actor *actor, double speed) {
    if (actor->speed == speed)
        return;
    double done_usec = (double)(engine->now - actor->since) * actor->speed;
    actor->left_usec = fmax(actor->left_usec - done_usec, 0);
    actor->fate->cpu_seconds += done_usec * actor->appetite / (double)USEC_PER_SEC;
    actor->since = engine->now;
    actor->speed = speed;
    if (speed == 0) {
        heap_remove(&engine->finishes, actor);
        return;
    }
    /* A starved job is sped up long before this cap. */
    actor->finishes_at = engine->now + llround(fmin(actor->left_usec / speed, 0x1p62));
    heap_put(&engine->finishes, actor);
}

static void set_running(Engine *engine, Actor *actor, bool running) {
    engine->shares_changed = true;
    if (list_contains(&engine->running, &actor->running) == running)
        return;
    (running ? list_append : list_remove)(&engine->running, &actor->running);
    engine->appetite += running ? actor->appetite : -actor->appetite;
    set_speed(engine, actor, running);
    if (running)
        actor->fate->started_at = MIN(actor->fate->started_at, engine->now);
}

static double share_of(const Actor *actor) {
    return actor->job->weight == WEIGHT_IDLE ? IDLE_SHARE : actor->job->weight;
}

/* The CPUs that a unit of weight gets, when no job gets more than it can use and the others have the rest. */
static double cpus_per_weight(const Engine *engine) {
    for (double level = 0;;) {
        double cpus = engine->machine.cpus, weight = 0;
        list_foreach (Actor, actor, &engine->running, running) {
            if (level * share_of(actor) >= actor->appetite)
                cpus -= actor->appetite;
            else
                weight += share_of(actor);
        }
        if (weight == 0 || cpus / weight <= level)
            return level;
        level = cpus / weight;
    }
}

static void share_cpus(Engine *engine) {
    bool contended = engine->appetite > engine->machine.cpus + CPU_EPSILON;
    if (engine->shares_changed && (contended || engine->contended)) {
        double level = contended ? cpus_per_weight(engine) : INFINITY;
        list_foreach (Actor, actor, &engine->running, running) {
            set_speed(engine, actor, fmin(level * share_of(actor) / actor->appetite, 1));
        }
    }
    engine->contended = contended;
    engine->shares_changed = false;
}

static void exit_job(Engine *engine, Actor *actor, Outcome outcome) {
    set_running(engine, actor, false);
    actor->left_usec = (double)actor->script->run_usec;
    actor->fate->finished = outcome == OUTCOME_SUCCESS;
    core_exited(engine->core, actor->job, outcome, engine->now, engine->now);
}

static void note_seat(Engine *engine, Actor *actor, bool seated) {
    if (actor->seated != seated)
        engine->seated_appetite += seated ? actor->appetite : -actor->appetite;
    actor->fate->preemptions += actor->seated && !seated && !job_is_ended(actor->job);
    actor->seated = seated;
}

/* Returns whether a job was stopped, which frees slots. */
static bool apply_decisions(Engine *engine) {
    bool stopped = false;
    for (Decision decision; core_take_decision(engine->core, &decision);) {
        Actor *actor = decision.job->driver;
        note_seat(engine, actor, decision.job->progress.seated);
        switch (decision.action) {
        case ACTION_RUN:
        case ACTION_WAIT:
        case ACTION_FREEZE:
            set_running(engine, actor, decision.action == ACTION_RUN);
            break;
        case ACTION_STOP:
            exit_job(engine, actor, OUTCOME_STOPPED);
            engine->fruitless_stops++;
            stopped = true;
            break;
        case ACTION_RETIRE:
            actor->fate->ended_at = engine->now;
            core_forget(engine->core, TAKE(actor->job), engine->now);
            engine->ended++;
            engine->fruitless_stops = 0;
            break;
        }
    }
    return stopped;
}

/* The core hears of each move only when it happens. */
static void plan_move(Engine *engine, Actor *actor, Proximity from) {
    const TraceJob *script = actor->script;
    if (from == PROXIMITY_DISTANT && script->near_at != USEC_NEVER) {
        actor->next_proximity = PROXIMITY_NEAR;
        actor->moves_at = script->near_at;
    } else if (from != PROXIMITY_IN && script->in_at != USEC_NEVER) {
        actor->next_proximity = PROXIMITY_IN;
        actor->moves_at = script->in_at;
    } else {
        actor->next_proximity = PROXIMITY_CLOSED;
        actor->moves_at = script->closed_at;
    }
    (from == PROXIMITY_CLOSED || actor->moves_at == USEC_NEVER ? heap_remove : heap_put)(&engine->moves,
                                                                                         actor);
}

static void submit(Engine *engine, Actor *actor, JobId id) {
    const TraceJob *script = actor->script;
    JobRequest request = {.id = id,
                          .uid = script->uid,
                          .kind = script->kind,
                          .subject = script->user,
                          .own_window = true,
                          .terms = script->terms};
    actor->job = core_submit(engine->core, &request, engine->now);
    actor->job->driver = actor;
    actor->window = actor->job->window;
    actor->left_usec = (double)script->run_usec;
    actor->appetite = MIN(script->terms.cpus, MIN(engine->machine.slots, engine->machine.cpus));
    if (script->cpu_demand > 0) {
        actor->appetite = fmin(actor->appetite, script->cpu_demand);
        Demand demand = {script->cpu_demand, (float)script->terms.memory_bytes,
                         (float)script->terms.bandwidth};
        core_measure(engine->core, actor->job, demand, engine->now);
    }
    if (actor->window)
        plan_move(engine, actor, PROXIMITY_DISTANT);
}

/* A job for each whole CPU that the holders of the slots leave unused. Returns whether that has changed. */
static bool allow_backfill(Engine *engine) {
    Core *core = engine->core;
    if (core->backfill_max == 0)
        return false;
    uint32_t before = core->backfill_allowed;
    core->backfill_allowed = (uint32_t)fmax(core->slots_held - engine->seated_appetite + CPU_EPSILON, 0);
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
    const Actor *moving = heap_top(&engine->moves), *finishing = heap_top(&engine->finishes);
    return MIN(moving ? moving->moves_at : USEC_NEVER, finishing ? finishing->finishes_at : USEC_NEVER);
}

Fate *engine_play(const Trace *trace, const Policy *policy, Machine machine, atomic_size_t *ended) {
    Fate *fates = NEW_ARRAY(Fate, trace->count);
    CLEANUP(freep) Actor *actors = NEW_ARRAY(Actor, trace->count);
    for (size_t i = 0; i < trace->count; i++) {
        fates[i] = (Fate){.started_at = USEC_NEVER, .ended_at = USEC_NEVER};
        actors[i] = (Actor){.script = &trace->jobs[i], .fate = &fates[i]};
    }
    Engine engine = {.core = core_new(policy, machine.slots),
                     .machine = machine,
                     .now = trace->jobs[0].terms.submitted_at,
                     .moves = HEAP_INIT(Actor, move_place, moves_before),
                     .finishes = HEAP_INIT(Actor, finish_place, finishes_before)};
    engine.core->backfill_max = machine.backfill && policy->backfill ? machine.slots : 0;

    size_t submitted = 0, reported = 0;
    while (engine.ended < trace->count && engine.now != USEC_NEVER) {
        for (Actor *actor; (actor = heap_top(&engine.finishes)) && actor->finishes_at <= engine.now;)
            exit_job(&engine, actor, OUTCOME_SUCCESS);
        for (; submitted < trace->count && trace->jobs[submitted].terms.submitted_at <= engine.now;
             submitted++)
            submit(&engine, &actors[submitted], submitted + 1);
        for (Actor *actor; (actor = heap_top(&engine.moves)) && actor->moves_at <= engine.now;) {
            core_move_window(engine.core, actor->window, actor->next_proximity, engine.now);
            plan_move(&engine, actor, actor->next_proximity);
        }
        usec_t wanted = dispatch(&engine), event = next_event(&engine);
        usec_t arrival = submitted < trace->count ? trace->jobs[submitted].terms.submitted_at : USEC_NEVER;
        if (engine.fruitless_stops > FRUITLESS_STOPS_MAX && arrival == USEC_NEVER && !heap_top(&engine.moves))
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
    return fates;
}
