/* A dispatcher and hosts with real cores, to tell a story to. Jobs end only when they are told to. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "dispatch/member.h"

#define RIG_HOSTS 8
#define RIG_JOBS 512

typedef struct RigHost {
    char name[2]; /* a, b and so on */
    HostTerms terms;
    Core *core;   /* NULL once it has left */
    bool is_mute; /* it decides and reports nothing */
    bool is_cut_off;
    LocalUse use;
} RigHost;

typedef struct RigJob {
    FleetRequest request, sent; /* as it is, and as it was when it was last assigned */
    JobId earlier;
    Dependency dependency;
    bool is_awaited;
    JobProgress recorded;
    BindingState recorded_binding;
    RigHost *host; /* NULL unless one has it */
    MemberJob member;
    Binding binding;
    JobId displaces;
    usec_t assigned_at, estimate_usec;
    uint32_t attempt, starts;
    bool may_retry, has_started, was_revised; /* of its last binding */
    bool has_ended;
    JobState end;
} RigJob;

typedef struct Rig {
    char title[64]; /* for failures */
    Policy policy;
    Dispatcher *dispatcher;
    usec_t now;
    RigHost hosts[RIG_HOSTS];
    size_t host_count;
    RigJob jobs[RIG_JOBS + 1]; /* by id */
    JobId last;
} Rig;

extern Rig rig;

void rig_open(const char *policy);
int rig_close(void **state);
#define rig_test(function) cmocka_unit_test_teardown(function, rig_close)

RigHost *rig_join(HostTerms terms);
#define join(...) rig_join((HostTerms){__VA_ARGS__})
void rig_drain(RigHost *host, bool draining);
/* Its attempts that may be retried are fenced, and so are as good as gone. */
void rig_cut_off(RigHost *host, bool is_cut_off);
/* Only the dispatcher is told. */
void rig_use(RigHost *host, LocalUse use);
void rig_leave(RigHost *host);
/* Replaces the dispatcher with one that knows only what a database would. */
void rig_rebuild(void);

/* These two alone are not followed by rig_settle(). */
JobId rig_queue(FleetRequest request);
void rig_depend(JobId id, JobId earlier, Dependency dependency);
/* Rounds, until neither the dispatcher nor a host has anything to say. */
void rig_settle(void);
JobId rig_submit(FleetRequest request);
#define submit(...) rig_submit((FleetRequest){.userdata = NULL, __VA_ARGS__})
void rig_context(uint32_t uid, const char *subject, Proximity proximity);
void rig_await(JobId id, bool awaited);
void rig_pause(JobId id, bool paused);
/* After a change of its request. */
void rig_revise(JobId id);
void rig_finish(JobId id, Outcome outcome);
void rig_pass(int seconds);
/* The dispatcher has seen that user's jobs of this kind succeed often, in that time. */
void rig_teach(uint32_t uid, const char *kind, usec_t run_usec);

/* As the dispatcher has it, and as its host does; or NULL. */
Job *fleet_job(JobId id);
Job *local_job(JobId id);
/* The name of the host on which it holds slots, or "". */
const char *seat_of(JobId id);
#define assert_on(id, name) assert_string_equal(seat_of(id), name)
