/* A core to tell a story to. Times are in seconds. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/core.h"

#define SECONDS(s) ((usec_t)((s) * (double)USEC_PER_SEC))
#define UID 1000

extern Core *core;
extern usec_t now, next_alarm;

/* One of policies/. */
Policy shipped_policy(const char *name);
void scene_open(const char *policy, uint32_t slots);
int scene_close(void **state);

/* Moves the clock through every alarm on the way. */
void pass_to(double seconds);
/* Each of these is one event, with the dispatch that follows it. */
void settle(void);
Job *submit_request(JobRequest request);
#define submit(...) submit_request((JobRequest){.id = 0, __VA_ARGS__})
void context(const char *subject, Proximity proximity);
void finish(Job *job, Outcome outcome);

#define assert_job(job, wanted_state, wanted_why)                                                            \
    do {                                                                                                     \
        assert_string_equal(job_state_names[(job)->progress.state], job_state_names[wanted_state]);          \
        assert_int_equal((job)->progress.why, wanted_why);                                                   \
    } while (0)

#define scene_test(function) cmocka_unit_test_teardown(function, scene_close)
