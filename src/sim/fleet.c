/* Several hosts, each with a core of its own, under the dispatcher. Messages take no time, but a host acts on
 * what happens there before the dispatcher hears of it, and knows only what it is sent and has seen itself.
 */
#include "base/memory.h"
#include "core/need.h"
#include "sim/state.h"

typedef struct Fleet {
    Dispatcher *dispatcher;
    SimHost *hosts;
    size_t count;
    Heap alarms;    /* of hosts; one that has news is due now */
    List unstarted; /* the longest assigned first */
} Fleet;

static bool alarm_before(const void *first, const void *second) {
    const SimHost *a = first, *b = second;
    return a->alarm_at != b->alarm_at ? a->alarm_at < b->alarm_at : a < b;
}

static void set_alarm(Fleet *fleet, SimHost *host, usec_t at) {
    host->alarm_at = at;
    heap_put(&fleet->alarms, host);
}

/* The first hosts get what is left over. */
static uint32_t part_of(uint32_t whole, size_t index, size_t count) {
    return (uint32_t)(whole / count + (index < whole % count));
}

void fleet_open(Engine *engine, const Policy *policy, Machine machine) {
    const Hosts *hosts = &machine.hosts;
    size_t count = (size_t)hosts->count;
    Fleet *fleet = engine->fleet = NEW(Fleet);
    *fleet = (Fleet){dispatcher_new(policy), NEW_ARRAY(SimHost, count), count,
                     HEAP_INIT(SimHost, alarm_place, alarm_before)};
    engine->core = dispatcher_core(fleet->dispatcher);
    for (size_t i = 0; i < count; i++) {
        SimHost *host = &fleet->hosts[i];
        uint32_t slots = part_of(machine.slots, i, count);
        *host = host_new(policy, part_of(machine.cpus, i, count), slots, machine.backfill);
        if (hosts->speed_count > 0)
            host->speed = hosts->speeds[i % hosts->speed_count];
        CLEANUP(freep) char *name = string_format("%zu", i + 1);
        HostTerms terms = {slots, .speed = host->speed, .userdata = host,
                           .price = hosts->price_count > 0 ? hosts->prices[i % hosts->price_count] : 0};
        dispatcher_set_host(fleet->dispatcher, name, &terms);
    }
}

void fleet_close(Fleet *fleet) {
    for (size_t i = 0; i < fleet->count; i++)
        core_free(fleet->hosts[i].core);
    dispatcher_free(fleet->dispatcher);
    heap_clear(&fleet->alarms);
    free(fleet->hosts);
    free(fleet);
}

/* A job that is wider than every host takes all of a widest one. */
static JobRequest request_for_fleet(const Fleet *fleet, const SimJob *sim_job, JobId id) {
    JobRequest request = request_of_trace(sim_job->traced, id);
    request.terms.cpus = (uint16_t)MIN(request.terms.cpus, fleet->hosts[0].core->slots);
    return request;
}

Job *fleet_submit(Engine *engine, SimJob *sim_job, JobId id) {
    FleetRequest request = {request_for_fleet(engine->fleet, sim_job, id), .userdata = sim_job};
    Job *job = dispatcher_submit(engine->fleet->dispatcher, &request, engine->now);
    measure_job(engine, engine->core, job, sim_job->traced);
    return job;
}

static void release(Engine *engine, SimJob *sim_job) {
    update_slotted_demand(sim_job, false);
    list_remove(&engine->fleet->unstarted, &sim_job->unstarted);
    member_release(sim_job->host->core, &sim_job->member, engine->now);
    sim_job->local = NULL;
    set_alarm(engine->fleet, sim_job->host, engine->now);
}

void fleet_exit_job(Engine *engine, SimJob *sim_job, Outcome outcome) {
    usec_t run_usec = job_attempt_usec(sim_job->local, engine->now);
    exit_job(engine, sim_job, outcome);
    release(engine, sim_job);
    dispatcher_ended(engine->fleet->dispatcher, sim_job->binding, outcome, run_usec, engine->now);
}

static void hand_back(Engine *engine, SimJob *sim_job) {
    release(engine, sim_job);
    dispatcher_handed_back(engine->fleet->dispatcher, sim_job->binding, false, engine->now);
}

static void apply_host_decisions(Engine *engine, SimHost *host) {
    for (Decision decision; core_take_decision(host->core, &decision);) {
        SimJob *sim_job = decision.job->driver;
        bool seated = decision.job->progress.seated;
        update_slotted_demand(sim_job, seated);
        switch (decision.action) {
        case ACTION_WAIT:
            break;
        case ACTION_RUN:
        case ACTION_FREEZE:
            set_running(engine, sim_job, decision.action == ACTION_RUN);
            list_remove(&engine->fleet->unstarted, &sim_job->unstarted);
            if (decision.progressed)
                dispatcher_running(engine->fleet->dispatcher, sim_job->binding, seated, engine->now);
            break;
        case ACTION_STOP:
            fleet_exit_job(engine, sim_job, OUTCOME_STOPPED);
            engine->stops_without_progress++;
            break;
        case ACTION_RETIRE: /* it was cancelled before it started */
            hand_back(engine, sim_job);
            break;
        }
    }
}

static void advance_host(Engine *engine, SimHost *host) {
    Fleet *fleet = engine->fleet;
    usec_t now = engine->now;
    apply_host_decisions(engine, host);
    for (int round = 0; host->alarm_at <= now && round < ROUNDS_MAX; round++) {
        set_alarm(fleet, host, core_advance(host->core, now));
        apply_host_decisions(engine, host);
        if (allow_backfill(host))
            set_alarm(fleet, host, now);
    }
    if (host->alarm_at <= now)
        set_alarm(fleet, host, now + ROUNDS_PAUSE_USEC);
    share_cpus(engine, host);
}

/* Returns whether any host was told something. */
static bool apply_directives(Engine *engine) {
    Fleet *fleet = engine->fleet;
    bool has_told = false;
    for (Directive directive; dispatcher_take_directive(fleet->dispatcher, &directive);) {
        SimJob *sim_job = fleet_job_userdata(directive.job);
        switch (directive.kind) {
        case DIRECT_ASSIGN: {
            SimHost *host = host_userdata(directive.host);
            JobRequest request = request_for_fleet(fleet, sim_job, directive.job->id);
            sim_job->member =
                member_accept(host->core, &request, &directive.need, directive.estimate_usec, engine->now);
            host_take_job(engine, host, sim_job, sim_job->member.job);
            sim_job->binding = directive.binding;
            sim_job->assigned_at = engine->now;
            list_append(&fleet->unstarted, &sim_job->unstarted);
            break;
        }
        case DIRECT_NEED: {
            JobRequest request = request_for_fleet(fleet, sim_job, directive.job->id);
            member_follow_need(sim_job->host->core, &sim_job->member, &request, &directive.need, engine->now);
            break;
        }
        case DIRECT_PAUSE: /* a trace has nothing that brings these two */
        case DIRECT_REVISE:
        case DIRECT_RECORD:
            continue;
        case DIRECT_STOP:
            core_cancel(sim_job->host->core, sim_job->local, directive.job->progress.why, 0, engine->now);
            break;
        case DIRECT_RETIRE:
            sim_job->result->ended_at = engine->now;
            dispatcher_forget(fleet->dispatcher, TAKE(sim_job->job), engine->now);
            engine->ended++;
            engine->stops_without_progress = 0;
            continue;
        }
        set_alarm(fleet, sim_job->host, engine->now);
        has_told = true;
    }
    return has_told;
}

static usec_t next_hand_back(const Fleet *fleet) {
    const SimJob *oldest = list_first(&fleet->unstarted, SimJob, unstarted);
    return oldest ? oldest->assigned_at + HAND_BACK_USEC : USEC_NEVER;
}

static void advance_hosts(Engine *engine) {
    for (SimHost *host; (host = heap_top(&engine->fleet->alarms)) && host->alarm_at <= engine->now;)
        advance_host(engine, host);
}

usec_t fleet_dispatch(Engine *engine) {
    Fleet *fleet = engine->fleet;
    while (next_hand_back(fleet) <= engine->now)
        hand_back(engine, list_first(&fleet->unstarted, SimJob, unstarted));
    core_settle_needs(engine->core, engine->now);
    apply_directives(engine);
    advance_hosts(engine);
    usec_t next = USEC_NEVER;
    bool unsettled = true;
    for (int round = 0; unsettled && round < ROUNDS_MAX; round++) {
        next = dispatcher_round(fleet->dispatcher, engine->now);
        unsettled = apply_directives(engine);
        advance_hosts(engine);
    }
    if (unsettled)
        next = MIN(next, engine->now + ROUNDS_PAUSE_USEC);
    const SimHost *host = heap_top(&fleet->alarms);
    return MIN(MIN(next, next_hand_back(fleet)), host ? host->alarm_at : USEC_NEVER);
}
