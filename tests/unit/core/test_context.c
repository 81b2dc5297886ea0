#include "scene.h"

static void the_nearest_subject_takes_the_slot(void **state) {
    scene_open("context", 1);
    Job *a = submit(.subject = "a"), *b = submit(.subject = "b");
    assert_job(a, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(b, JOB_QUEUED, WHY_NO_SLOT);
    assert_int_equal(a->weight, 10);

    context("b", PROXIMITY_NEAR);
    assert_job(a, JOB_FROZEN, WHY_DISPLACED);
    assert_int_equal(a->progress.other, b->id);
    assert_int_equal(b->weight, 100);

    context("a", PROXIMITY_NEAR); /* only a strictly nearer one preempts */
    assert_job(b, JOB_RUNNING, WHY_HAS_SLOT);
    context("a", PROXIMITY_IN);
    assert_job(a, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(a->weight, 1000);
    assert_int_equal(a->progress.attempt, 1);
}

static void out_freezes_and_closes_after_the_grace(void **state) {
    scene_open("context", 2);
    Job *job = submit(.subject = "a");
    pass_to(5);
    context("a", PROXIMITY_OUT);
    assert_job(job, JOB_FROZEN, WHY_PROXIMITY);
    assert_int_equal(core->slots_held, 0);
    pass_to(300);
    context("a", PROXIMITY_OUT);
    pass_to(604);
    assert_int_equal(job_action(job), ACTION_FREEZE);
    pass_to(605);
    assert_int_equal(job_action(job), ACTION_STOP);
    finish(job, OUTCOME_STOPPED);
    assert_job(job, JOB_CANCELLED, WHY_PROXIMITY);
    assert_int_equal(job->progress.frozen_usec, SECONDS(600));
}

static void closed_takes_present_jobs_only(void **state) {
    scene_open("context", 1);
    Job *plain = submit(), *present = submit(.subject = "a");
    Job *kept = submit(.subject = "a", .terms.must_finish = true);
    Job *others = submit(.uid = UID + 1, .subject = "a");
    context("a", PROXIMITY_CLOSED);
    Job *later = submit(.subject = "a");
    assert_job(plain, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(present, JOB_CANCELLED, WHY_PROXIMITY);
    assert_job(others, JOB_QUEUED, WHY_NO_SLOT);
    assert_job(kept, JOB_QUEUED, WHY_NO_SLOT);
    assert_int_equal(kept->progress.proximity, PROXIMITY_DISTANT);
    assert_int_equal(later->progress.proximity, PROXIMITY_DISTANT);
}

static void each_job_gives_way_as_it_asked(void **state) {
    scene_open("context", 2);
    Job *light = submit(.subject = "a", .terms.preempt = PREEMPT_WEIGHT);
    Job *again = submit(.subject = "a", .terms.preempt = PREEMPT_REQUEUE);
    Job *wide = submit(.terms.cpus = 2);
    assert_job(wide, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(light, JOB_RUNNING, WHY_DISPLACED);
    assert_int_equal(light->weight, 1);
    assert_int_equal(job_action(again), ACTION_STOP);
    finish(again, OUTCOME_STOPPED);
    assert_job(again, JOB_QUEUED, WHY_DISPLACED);

    finish(wide, OUTCOME_SUCCESS);
    assert_int_equal(light->weight, 10);
    assert_int_equal(again->progress.attempt, 2);
    assert_int_equal(again->progress.failures, 0);
    context("a", PROXIMITY_OUT);
    assert_job(light, JOB_RUNNING, WHY_PROXIMITY);
}

static void nothing_is_displaced_unless_that_makes_room(void **state) {
    scene_open("context", 2);
    context("in", PROXIMITY_IN);
    Job *low = submit(.subject = "a"), *high = submit(.subject = "in");
    Job *wide = submit(.terms.cpus = 2);
    assert_job(low, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(wide, JOB_QUEUED, WHY_NO_SLOT);
    finish(high, OUTCOME_SUCCESS);
    assert_job(low, JOB_FROZEN, WHY_DISPLACED);
    assert_job(wide, JOB_RUNNING, WHY_HAS_SLOT);
}

static void fifo_ignores_context(void **state) {
    scene_open("fifo", 1);
    Job *a = submit(.subject = "a"), *b = submit(.subject = "b"), *c = submit(.subject = "c");
    context("c", PROXIMITY_IN);
    context("a", PROXIMITY_OUT);
    context("b", PROXIMITY_CLOSED);
    assert_job(a, JOB_RUNNING, WHY_HAS_SLOT);
    finish(a, OUTCOME_SUCCESS);
    assert_job(b, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(c, JOB_QUEUED, WHY_NO_SLOT);
}

static void a_subject_with_nothing_to_remember_is_freed(void **state) {
    scene_open("context", 1);
    Job *job = submit(.subject = "a");
    context("b", PROXIMITY_IN);
    context("c", PROXIMITY_CLOSED);
    finish(job, OUTCOME_SUCCESS);
    core_forget(core, job, now);
    core_release_subjects(core);
    assert_null(core_find_subject(core, UID, "c"));
    assert_non_null(core_find_subject(core, UID, "a")); /* its window outlasts the job */
    context("a", PROXIMITY_CLOSED);
    core_release_subjects(core);
    assert_int_equal(core->subjects.count, 1);
    assert_non_null(core_find_subject(core, UID, "b"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(the_nearest_subject_takes_the_slot),
        scene_test(out_freezes_and_closes_after_the_grace),
        scene_test(closed_takes_present_jobs_only),
        scene_test(each_job_gives_way_as_it_asked),
        scene_test(nothing_is_displaced_unless_that_makes_room),
        scene_test(fifo_ignores_context),
        scene_test(a_subject_with_nothing_to_remember_is_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
