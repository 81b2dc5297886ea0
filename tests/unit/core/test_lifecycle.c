#include "scene.h"

static void frozen_time_does_not_count_towards_a_timeout(void **state) {
    scene_open("context", 1);
    Job *job = submit(.terms.timeout_usec = SECONDS(3), .terms.retries = 1);
    pass_to(1);
    core_set_paused(core, job, true, now);
    settle();
    pass_to(100);
    core_set_paused(core, job, false, now);
    settle();
    assert_int_equal(next_alarm, SECONDS(102));
    pass_to(102);
    assert_int_equal(job_action(job), ACTION_STOP);

    finish(job, OUTCOME_STOPPED); /* the retry has the whole time again */
    assert_int_equal(next_alarm, SECONDS(105));
    pass_to(105);
    finish(job, OUTCOME_STOPPED);
    assert_job(job, JOB_FAILED, WHY_TIMEOUT);
}

static void a_pause_outlasts_context_and_policy(void **state) {
    scene_open("context", 1);
    Job *job = submit(.subject = "a", .terms.preempt = PREEMPT_WEIGHT);
    core_set_paused(core, job, true, now);
    context("a", PROXIMITY_IN);
    Policy fifo = shipped_policy("fifo");
    core_set_policy(core, &fifo, now);
    settle();
    assert_job(job, JOB_FROZEN, WHY_PAUSED);
}

static void a_stopping_job_keeps_its_slot_from_its_equals(void **state) {
    scene_open("context", 1);
    Job *first = submit(), *second = submit();
    core_cancel(core, first, WHY_CANCELLED, 0, now);
    settle();
    assert_job(second, JOB_QUEUED, WHY_NO_SLOT);
    context("a", PROXIMITY_IN);
    Job *urgent = submit(.subject = "a");
    assert_job(urgent, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(job_action(first), ACTION_STOP);
}

static void a_job_that_ended_before_its_stop_keeps_its_result(void **state) {
    scene_open("context", 2);
    Job *good = submit(), *bad = submit(.terms.retries = 3);
    core_cancel(core, good, WHY_CANCELLED, 0, now);
    core_cancel(core, bad, WHY_CANCELLED, 0, now);
    finish(good, OUTCOME_SUCCESS);
    finish(bad, OUTCOME_FAILURE);
    assert_job(good, JOB_DONE, WHY_EXITED);
    assert_job(bad, JOB_FAILED, WHY_EXITED);
}

static void a_lost_job_is_retried_if_it_asked(void **state) {
    scene_open("context", 1);
    Job *job = submit(.terms.retries = 1);
    finish(job, OUTCOME_LOST);
    assert_int_equal(job->progress.attempt, 2);
    finish(job, OUTCOME_LOST);
    assert_job(job, JOB_LOST, WHY_EXITED);
}

static void a_failure_runs_down_a_long_chain(void **state) {
    scene_open("context", 1);
    Job *first = submit(), *last = first;
    for (int i = 0; i < 100000; i++) {
        Job *next = submit();
        core_depend(core, next, last, DEPENDENCY_SUCCESS, now);
        last = next;
    }
    Job *cleanup = submit();
    core_depend(core, cleanup, last, DEPENDENCY_END, now);
    assert_job(cleanup, JOB_QUEUED, WHY_DEPENDENCY);
    finish(first, OUTCOME_FAILURE);
    assert_job(last, JOB_CANCELLED, WHY_DEPENDENCY_FAILED);
    assert_int_equal(last->progress.other, last->id - 1);
    assert_job(cleanup, JOB_RUNNING, WHY_HAS_SLOT);
}

static void draining_finishes_started_jobs_only(void **state) {
    scene_open("context", 1);
    Job *frozen = submit(), *running = submit(.terms.priority = 1), *queued = submit();
    core_set_draining(core, true, now);
    finish(running, OUTCOME_SUCCESS);
    assert_job(frozen, JOB_RUNNING, WHY_HAS_SLOT);
    finish(frozen, OUTCOME_SUCCESS);
    assert_job(queued, JOB_QUEUED, WHY_DRAINING);
}

static void an_event_decides_only_about_the_jobs_that_it_moves(void **state) {
    scene_open("context", 1);
    Job *running = submit(), *last = NULL;
    for (int i = 0; i < 1000; i++)
        submit();
    last = submit(.subject = "a");
    Decision decision;
    while (core_take_decision(core, &decision))
        continue;
    context("a", PROXIMITY_IN);
    assert_true(core_take_decision(core, &decision));
    assert_ptr_equal(decision.job, last);
    assert_int_equal(decision.action, ACTION_RUN);
    assert_true(core_take_decision(core, &decision));
    assert_ptr_equal(decision.job, running);
    assert_int_equal(decision.action, ACTION_FREEZE);
    assert_int_equal(decision.why, WHY_DISPLACED);
    assert_false(core_take_decision(core, &decision));
}

static void a_restored_job_goes_on_where_it_stood(void **state) {
    scene_open("context", 1);
    now = SECONDS(10);
    JobRequest request = {.id = 7, .uid = UID, .terms = {.cpus = 4, .timeout_usec = SECONDS(30)}};
    JobProgress progress = {.state = JOB_RUNNING,
                            .proximity = PROXIMITY_NEAR,
                            .seated = true,
                            .attempt = 1,
                            .since = SECONDS(4),
                            .run_usec = SECONDS(20)};
    Job *job = core_restore_job(core, &request, &progress, now);
    settle();
    assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(core->slots_held, 1);
    assert_int_equal(next_alarm, SECONDS(14));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(frozen_time_does_not_count_towards_a_timeout),
        scene_test(a_pause_outlasts_context_and_policy),
        scene_test(a_stopping_job_keeps_its_slot_from_its_equals),
        scene_test(a_job_that_ended_before_its_stop_keeps_its_result),
        scene_test(a_lost_job_is_retried_if_it_asked),
        scene_test(a_failure_runs_down_a_long_chain),
        scene_test(draining_finishes_started_jobs_only),
        scene_test(an_event_decides_only_about_the_jobs_that_it_moves),
        scene_test(a_restored_job_goes_on_where_it_stood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
