/* What the engine's own files share. */
#pragma once

#include "dispatch/member.h"
#include "sim/engine.h"

/* Stops take no time here, so jobs that displace each other in a circle would hold the clock still. */
#define ROUNDS_MAX 100
#define ROUNDS_PAUSE_USEC (100 * USEC_PER_MSEC)

typedef struct SimHost {
    Core *core;
    uint32_t cpus;
    double speed;
    List running;
    double cpu_demand, slotted_cpu_demand; /* of the running jobs, and of those that hold slots */
    bool contended, shares_changed;

    /* In a fleet. */
    usec_t alarm_at;
    HeapPlace alarm_place;
} SimHost;

typedef struct SimJob {
    const TraceJob *traced;
    JobResult *result;
    Job *job;       /* NULL once it has ended */
    Window *window; /* which outlasts the job */
    SimHost *host;
    Job *local; /* in its host's core; without a fleet, the same as `job` */

    Proximity next_proximity;
    usec_t moves_at;

    double cpu_demand; /* the CPUs that it can keep busy */
    double speed;      /* the share of those that it gets */
    double left_usec;  /* with all of them at speed 1, as of `since` */
    usec_t since, finishes_at;
    bool holds_slots;

    HeapPlace move_place, finish_place;
    Link running;

    /* In a fleet. */
    MemberJob member;
    Binding binding;
    usec_t assigned_at;
    Link unstarted;
} SimJob;

typedef struct Engine {
    Core *core;          /* that has every job: the lone host's, or the dispatcher's */
    struct Fleet *fleet; /* NULL for a lone host */
    SimHost host;
    usec_t now;
    Heap moves, finishes;
    size_t ended;
    size_t stops_without_progress; /* since a job last ended */
} Engine;

static inline JobRequest request_of_trace(const TraceJob *traced, JobId id) {
    return (JobRequest){.id = id,
                        .uid = traced->uid,
                        .kind = traced->kind,
                        .subject = traced->user,
                        .own_window = true,
                        .terms = traced->terms};
}

/* host.c */

SimHost host_new(const Policy *policy, uint32_t cpus, uint32_t slots, bool backfill);
/* The job has just been submitted to the host's core. */
void host_take_job(Engine *engine, SimHost *host, SimJob *sim_job, Job *job);
void measure_job(const Engine *engine, Core *core, Job *job, const TraceJob *traced);
void set_running(Engine *engine, SimJob *sim_job, bool running);
void update_slotted_demand(SimJob *sim_job, bool holds_slots);
void exit_job(Engine *engine, SimJob *sim_job, Outcome outcome);
void share_cpus(Engine *engine, SimHost *host);
/* A job for each whole CPU that the holders of the slots leave unused. Returns whether that has changed. */
bool allow_backfill(SimHost *host);

/* fleet.c */

void fleet_open(Engine *engine, const Policy *policy, Machine machine);
void fleet_close(struct Fleet *fleet);
Job *fleet_submit(Engine *engine, SimJob *sim_job, JobId id);
void fleet_exit_job(Engine *engine, SimJob *sim_job, Outcome outcome);
/* Returns when it wants to be called next. */
usec_t fleet_dispatch(Engine *engine);
