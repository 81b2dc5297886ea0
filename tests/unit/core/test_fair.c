/* `fair`, and the two baselines. */
#include "scene.h"

#define OTHER 1001

/* Groups p and q have weights 2 and 1. Users are equal, so p's weight comes from its proximity here. */
static void the_weights_follow_the_papers_formulas(void **state) {
    scene_open("fair", 11);
    core->policy.rows[PROXIMITY_DISTANT].weight = 2000;
    Job *a = submit(.subject = "p", .terms.cpus = 3);
    Job *b = submit(.subject = "p", .terms = {.cpus = 7, .priority = 1}), *c = submit(.uid = OTHER);
    assert_int_equal(a->weight, 500);
    assert_int_equal(b->weight, 1500);
    assert_int_equal(c->weight, 1000);
    finish(b, OUTCOME_SUCCESS);
    assert_int_equal(a->weight, 2000);
}

static void users_take_one_slot_by_turns_whatever_their_priorities(void **state) {
    scene_open("fair", 1);
    Job *flood[3], *others[2];
    for (size_t i = 0; i < 3; i++)
        flood[i] = submit(.terms.priority = 9);
    for (size_t i = 0; i < 2; i++)
        others[i] = submit(.uid = OTHER);
    Job *sequence[] = {flood[0], others[0], flood[1], others[1], flood[2]};
    for (size_t i = 0; i < 5; i++) {
        assert_job(sequence[i], JOB_RUNNING, WHY_HAS_SLOT);
        finish(sequence[i], OUTCOME_SUCCESS);
    }
}

static void a_late_user_gets_half_of_the_slots_and_no_more(void **state) {
    scene_open("fair", 4);
    for (size_t i = 0; i < 8; i++)
        submit();
    Job *late = submit(.uid = OTHER);
    assert_int_equal(late->weight, 1000);
    for (size_t i = 0; i < 8; i++)
        submit(.uid = OTHER);
    assert_int_equal(late->user->slots_held, 2);
    assert_int_equal(late->weight, 500);
    assert_int_equal(core->started.count, 6);
}

static void hpjf_preempts_by_priority_and_ignores_context(void **state) {
    scene_open("hpjf", 1);
    Job *low = submit(.subject = "a"), *equal = submit(.subject = "b");
    context("b", PROXIMITY_IN);
    context("a", PROXIMITY_CLOSED);
    assert_job(low, JOB_RUNNING, WHY_HAS_SLOT);
    Job *high = submit(.terms.priority = 1);
    assert_job(low, JOB_FROZEN, WHY_DISPLACED);
    finish(high, OUTCOME_SUCCESS);
    assert_job(low, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(equal, JOB_QUEUED, WHY_NO_SLOT);
}

static void fifo_cancel_only_cancels(void **state) {
    scene_open("fifo-cancel", 1);
    Job *a = submit(.subject = "a"), *b = submit(.subject = "b"), *c = submit(.subject = "c");
    Job *d = submit(.subject = "d");
    context("d", PROXIMITY_IN);
    context("a", PROXIMITY_OUT);
    context("b", PROXIMITY_CLOSED);
    assert_job(a, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(b, JOB_CANCELLED, WHY_PROXIMITY);
    pass_to(600);
    assert_int_equal(job_action(a), ACTION_STOP);
    finish(a, OUTCOME_STOPPED);
    assert_job(c, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(d, JOB_QUEUED, WHY_NO_SLOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(the_weights_follow_the_papers_formulas),
        scene_test(users_take_one_slot_by_turns_whatever_their_priorities),
        scene_test(a_late_user_gets_half_of_the_slots_and_no_more),
        scene_test(hpjf_preempts_by_priority_and_ignores_context),
        scene_test(fifo_cancel_only_cancels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
