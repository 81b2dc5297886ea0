#include "scene.h"

#include <math.h>

#include "base/random.h"
#include "core/predict/predictor.h"

#define RIVAL (UID + 1)

static void pass(double seconds) {
    pass_to(usec_to_seconds(now) + seconds);
}

static void report(Job *job, double fraction) {
    core_report(core, job, fraction, job_attempt_usec(job, now), now);
    settle();
}

static double left(const Job *job) {
    return usec_to_seconds(predict_left_usec(job, job_attempt_usec(job, now)));
}

static double left_by_kind(const Job *job) {
    usec_t run_usec = job_attempt_usec(job, now);
    return usec_to_seconds(predict_service_usec(job, run_usec) - run_usec);
}

static void teach(const char *kind, double seconds) {
    for (int i = 0; i < 10; i++) {
        Job *job = submit(.kind = kind);
        pass(seconds);
        finish(job, OUTCOME_SUCCESS);
    }
}

/* Jobs of one kind take from 10 s to 1,000 s, in 20 steps that each vary by half. */
static void reports_sharpen_the_time_left(void **state) {
    scene_open("adaptive", 1);
    Random random = {17};
    double with = 0, without = 0;
    int count = 0;
    for (int i = 0; i < 200; i++) {
        double steps[20], rest = 0, length = 10 * pow(100, random_unit(&random));
        for (int k = 0; k < 20; k++)
            rest += steps[k] = length / 20 * (0.5 + random_unit(&random));
        Job *job = submit(.kind = "render");
        for (int k = 0; k < 20; k++) {
            pass(steps[k]);
            rest -= steps[k];
            report(job, (k + 1) / 20.0);
            if (i < 100 || k == 19)
                continue;
            with += fabs(log(left(job) / rest));
            without += fabs(log(left_by_kind(job) / rest));
            count++;
        }
        finish(job, OUTCOME_SUCCESS);
    }
    print_message("off by a factor of %.2f with reports, and %.2f without\n", exp(with / count),
                  exp(without / count));
    assert_true(exp(with / count) < 1.3);
    assert_true(exp(without / count) > 2);
}

static void without_a_fraction_nothing_changes(void **state) {
    scene_open("adaptive", 3);
    teach("render", 100);
    Job *silent = submit(.kind = "render"), *wordy = submit(.kind = "render"),
        *counting = submit(.kind = "render");
    for (int i = 1; i < 20; i++) {
        pass(10);
        report(wordy, -1);
        report(counting, i / 1000.0);
        float cases[2][12];
        predict_work_left(silent, job_attempt_usec(silent, now), cases[0], 12);
        predict_work_left(wordy, job_attempt_usec(wordy, now), cases[1], 12);
        assert_memory_equal(cases[0], cases[1], sizeof(cases[0]));
        assert_true(left(silent) == left_by_kind(silent) && left(wordy) == left(silent));
        /* The orders that compare users' jobs go by this. */
        assert_true(left_by_kind(counting) == left_by_kind(silent));
    }
}

static void the_pace_is_that_of_the_attempt_s_own_work(void **state) {
    scene_open("adaptive", 1);
    Job *job = submit(.subject = "a", .terms.retries = 1);
    assert_int_equal(predict_known_left_usec(job, 0), -1);
    /* It loads a checkpoint, and then does 1% a second. */
    pass(300);
    report(job, 0.5);
    pass(10);
    report(job, 0.6);
    assert_float_equal(left(job), 40, 0.01);
    pass(4);
    assert_float_equal(left(job), 36, 0.01);

    context("a", PROXIMITY_IN);
    context("a", PROXIMITY_OUT);
    assert_job(job, JOB_FROZEN, WHY_PROXIMITY);
    pass(20);
    assert_float_equal(left(job), 36, 0.01);
    context("a", PROXIMITY_IN);

    /* Its next step is overdue. */
    pass(46);
    assert_float_equal(left(job), 90, 0.01);
    /* A second pass begins. */
    report(job, 0.1);
    assert_true(left(job) == left_by_kind(job));
    pass(1);
    report(job, 0.2);
    assert_float_equal(left(job), 8, 0.01);
    pass(1);
    report(job, 1);
    pass(500);
    assert_float_equal(left(job), 500, 0.01);

    finish(job, OUTCOME_FAILURE);
    assert_int_equal(job->progress.attempt, 2);
    assert_true(left(job) == left_by_kind(job));
}

/* Returns a job that has run for 10 s, of a kind that takes 1,000 s, and has said this of itself. */
static Job *slow_job_at(double fraction) {
    scene_open("adaptive", 1);
    teach("slow", 1000);
    teach("middling", 50);
    context("a", PROXIMITY_IN);
    Job *job = submit(.subject = "a", .kind = "slow");
    pass(10);
    report(job, fraction);
    context("b", PROXIMITY_IN);
    return job;
}

static void a_job_that_is_nearly_done_keeps_its_slot(void **state) {
    Job *job = slow_job_at(-1);
    submit(.subject = "b", .kind = "middling");
    assert_job(job, JOB_FROZEN, WHY_DISPLACED);

    job = slow_job_at(0.8);
    submit(.subject = "b", .kind = "middling");
    assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
    /* The rank follows a report at once. */
    report(job, -1);
    assert_job(job, JOB_FROZEN, WHY_DISPLACED);
}

static void one_that_is_always_nearly_done_gives_way_in_the_end(void **state) {
    Job *liar = slow_job_at(0.99), *other = submit(.subject = "b", .kind = "middling");
    assert_job(liar, JOB_RUNNING, WHY_HAS_SLOT);
    for (int i = 1; i < 1000 && liar->progress.state == JOB_RUNNING; i++) {
        pass(10);
        report(liar, 1 - 0.001 / i);
    }
    assert_job(other, JOB_RUNNING, WHY_HAS_SLOT);
}

static usec_t rival_s_run_time(const char *policy, bool lies) {
    scene_open(policy, 1);
    context("a", PROXIMITY_IN);
    core_set_proximity(core, RIVAL, "b", PROXIMITY_IN, now);
    Job *job = submit(.subject = "a"), *rival = submit(.uid = RIVAL, .subject = "b");
    for (int i = 1; i <= 600; i++) {
        pass(1);
        if (job_is_started(job))
            report(job, lies ? 1 - 0.001 / i : -1);
    }
    return progress_run_usec(&rival->progress, now);
}

static void a_lie_takes_nothing_from_another_user(void **state) {
    usec_t usual = rival_s_run_time("adaptive", false);
    assert_in_range(usual, SECONDS(280), SECONDS(320));
    assert_in_range(rival_s_run_time("adaptive", true), usual - SECONDS(10), usual + SECONDS(10));
    assert_int_equal(rival_s_run_time("combined", true), rival_s_run_time("combined", false));
    assert_int_equal(rival_s_run_time("hrrn", true), rival_s_run_time("hrrn", false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(reports_sharpen_the_time_left),
        scene_test(without_a_fraction_nothing_changes),
        scene_test(the_pace_is_that_of_the_attempt_s_own_work),
        scene_test(a_job_that_is_nearly_done_keeps_its_slot),
        scene_test(one_that_is_always_nearly_done_gives_way_in_the_end),
        scene_test(a_lie_takes_nothing_from_another_user),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
