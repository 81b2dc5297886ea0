#include "core/start_time.h"
#include "scene.h"

#define EPOCH SECONDS(1800000000)

static void open_with_clock(const char *policy) {
    scene_open(policy, 1);
    core->wall_offset_usec = EPOCH;
}

static void a_start_time_follows_the_wall_clock_and_holds_no_slot(void **state) {
    open_with_clock("adaptive");
    Job *late = submit(.subject = "a", .terms.begin_at = EPOCH + SECONDS(3600)), *other = submit();
    context("a", PROXIMITY_IN);
    assert_job(late, JOB_QUEUED, WHY_BEGIN);
    assert_job(other, JOB_RUNNING, WHY_HAS_SLOT);
    finish(other, OUTCOME_SUCCESS);
    assert_int_equal(next_alarm, USEC_NEVER);
    assert_int_equal(core_next_start(core), EPOCH + SECONDS(3600));

    core->wall_offset_usec -= SECONDS(60);
    pass_to(3600);
    settle();
    assert_job(late, JOB_QUEUED, WHY_BEGIN);
    core->wall_offset_usec += SECONDS(60); /* as after a suspend */
    settle();
    assert_job(late, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(late->terms.submitted_at, now);
    assert_int_equal(core_next_start(core), USEC_NEVER);
}

static void the_pause_doubles_up_to_its_bound_and_a_requeue_has_none(void **state) {
    open_with_clock("fifo");
    Job *job = submit(.terms.retries = 4, .terms.retry_first_usec = SECONDS(1),
                      .terms.retry_longest_usec = SECONDS(5));
    static const int pauses[] = {1, 2, 4, 5};
    for (size_t i = 0; i < COUNT_OF(pauses); i++) {
        core_requeue(core, job, now);
        core_time_out(core, job, now);
        finish(job, i % 2 ? OUTCOME_SUCCESS : OUTCOME_FAILURE);
        assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);

        finish(job, OUTCOME_FAILURE);
        assert_job(job, JOB_QUEUED, WHY_RETRY_DELAY);
        assert_int_equal(job_early_usec(core, job, now), SECONDS(pauses[i]));
        pass_to(usec_to_seconds(now) + pauses[i]);
        settle();
    }
    finish(job, OUTCOME_FAILURE);
    assert_job(job, JOB_FAILED, WHY_EXITED);
    assert_int_equal(job->progress.attempt, 9);
}

static void never_keeps_its_slot_from_its_own_user_only(void **state) {
    static const char *const policies[] = {"adaptive", "context", "combined", "fair", "token", "hpjf"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        scene_open(policies[i], 1);
        Job *kept = submit(.subject = "a", .terms.preempt = PREEMPT_NEVER);
        Job *urgent = submit(.subject = "b", .terms.priority = 5);
        context("b", PROXIMITY_IN);
        pass_to(300);
        assert_job(kept, JOB_RUNNING, WHY_HAS_SLOT);
        assert_int_equal(urgent->progress.state, JOB_QUEUED);
        scene_close(state);
    }
    /* Not even a job of its user that is ahead of them keeps the others from their turns. */
    for (size_t i = 0; i < 2; i++) {
        scene_open(i ? "token" : "adaptive", 1);
        Job *kept = submit(.terms.preempt = PREEMPT_NEVER);
        submit();
        Job *foreign = submit(.uid = UID + 1);
        for (int step = 1; step < 3000 && foreign->progress.attempt == 0; step++)
            pass_to(step / 10.0);
        assert_int_equal(foreign->progress.attempt, 1);
        assert_int_equal(kept->progress.state, JOB_RUNNING);
        scene_close(state);
    }
}

static void a_stream_of_never_jobs_does_not_starve_a_wide_one(void **state) {
    static const char *const policies[] = {"adaptive", "context", "combined", "fair", "token", "hpjf"};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        scene_open(policies[i], 2);
        Job *first = submit(.terms.preempt = PREEMPT_NEVER), *second = submit(.terms.preempt = PREEMPT_NEVER);
        Job *wide = submit(.terms.cpus = 2, .terms.priority = 5, .subject = "a");
        context("a", PROXIMITY_IN);
        Job *next = submit(.terms.preempt = PREEMPT_NEVER);
        pass_to(1);
        finish(first, OUTCOME_SUCCESS);
        assert_int_equal(next->progress.state, JOB_QUEUED);
        finish(second, OUTCOME_SUCCESS);
        assert_int_equal(wide->progress.state, JOB_RUNNING);
        scene_close(state);
    }
}

static void never_runs_on_while_out_unless_it_is_paused_or_closed(void **state) {
    scene_open("context", 1);
    Job *job = submit(.subject = "a", .terms.preempt = PREEMPT_NEVER);
    context("a", PROXIMITY_OUT);
    assert_job(job, JOB_RUNNING, WHY_PROXIMITY);
    assert_false(job->progress.seated);
    core_set_paused(core, job, true, now);
    assert_job(job, JOB_FROZEN, WHY_PAUSED);
    context("a", PROXIMITY_CLOSED);
    assert_int_equal(job->progress.stop, STOP_CANCEL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_start_time_follows_the_wall_clock_and_holds_no_slot),
        scene_test(the_pause_doubles_up_to_its_bound_and_a_requeue_has_none),
        scene_test(never_keeps_its_slot_from_its_own_user_only),
        scene_test(a_stream_of_never_jobs_does_not_starve_a_wide_one),
        scene_test(never_runs_on_while_out_unless_it_is_paused_or_closed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
