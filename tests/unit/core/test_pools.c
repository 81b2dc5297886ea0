#include "scene.h"

enum {
    SLOW = 1,
    FAST,
    SPARE
};

static void open_pools(const char *policy) {
    static const PoolTerms pools[] = {
        {"slow", .slots = 1, .speed = 1, .price = 10},
        {"fast", .slots = 1, .speed = 2, .price = 100, .memory_bytes = 50},
        {"spare", .slots = 1, .speed = 4, .reserve = true},
    };
    scene_open(policy, 2);
    core_set_pools(core, pools, COUNT_OF(pools));
}

static void a_job_takes_the_best_pool_with_room(void **state) {
    open_pools("fifo");
    Job *a = submit(), *b = submit(), *c = submit();
    assert_int_equal(a->progress.pool, FAST);
    assert_int_equal(b->progress.pool, SLOW);
    assert_job(c, JOB_QUEUED, WHY_NO_SLOT);
    finish(b, OUTCOME_SUCCESS);
    assert_int_equal(c->progress.pool, SLOW);
}

static void the_rule_and_a_job_s_memory_decide_which_is_best(void **state) {
    open_pools("fifo");
    Job *large = submit(.terms.memory_bytes = 60);
    assert_int_equal(large->progress.pool, SLOW);
    finish(large, OUTCOME_SUCCESS);
    core->policy.placement = PLACE_CHEAPEST;
    assert_int_equal(submit()->progress.pool, SLOW);
}

static void a_pinned_job_waits_for_its_pool_and_holds_nobody_up(void **state) {
    open_pools("fifo");
    Job *first = submit(.pool = SLOW, .terms.pinned = true),
        *second = submit(.pool = SLOW, .terms.pinned = true);
    assert_job(second, JOB_QUEUED, WHY_POOL_SLOTS);
    assert_int_equal(submit()->progress.pool, FAST);
    finish(first, OUTCOME_SUCCESS);
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_reserve_is_for_jobs_that_are_in_when_the_rest_is_full(void **state) {
    open_pools("context");
    context("a", PROXIMITY_IN);
    assert_int_equal(submit(.subject = "a")->progress.pool, FAST);
    Job *plain = submit(), *waiting = submit();
    assert_job(waiting, JOB_QUEUED, WHY_NO_SLOT);
    assert_int_equal(submit(.subject = "a")->progress.pool, SPARE);
    assert_job(plain, JOB_RUNNING, WHY_HAS_SLOT);
    Job *last = submit(.subject = "a");
    assert_int_equal(last->progress.pool, SLOW);
    assert_job(plain, JOB_FROZEN, WHY_POOL_SLOTS);
    finish(last, OUTCOME_SUCCESS);
    assert_job(plain, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_price_is_fixed_at_admission(void **state) {
    open_pools("fifo");
    Job *jobs[3];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = submit(.pool = SLOW, .terms.pinned = true);
    finish(jobs[0], OUTCOME_SUCCESS);
    finish(jobs[1], OUTCOME_SUCCESS);
    assert_int_equal(jobs[0]->progress.price, 10);
    assert_int_equal(jobs[2]->progress.price, 20);
    assert_int_equal(pool_price(core, &core->pools[FAST - 1]), 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_job_takes_the_best_pool_with_room),
        scene_test(the_rule_and_a_job_s_memory_decide_which_is_best),
        scene_test(a_pinned_job_waits_for_its_pool_and_holds_nobody_up),
        scene_test(a_reserve_is_for_jobs_that_are_in_when_the_rest_is_full),
        scene_test(a_price_is_fixed_at_admission),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
