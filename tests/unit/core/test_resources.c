/* Counted resources. */
#include "scene.h"

#define GPUS(count) ((ResourceWants){1, {{"gpu", count}}})

static void open_with_gpus(const char *policy, uint32_t slots, uint16_t gpus) {
    scene_open(policy, slots);
    core_set_bounds(core, &(Bounds){slots, NO_LIMIT, NULL, NULL, &(ResourceWant){"gpu", gpus}, 1}, now);
}

static void a_job_that_waits_for_one_blocks_nobody(void **state) {
    open_with_gpus("adaptive", 2, 1);
    Job *holder = submit(.resources = GPUS(1)), *waiter = submit(.resources = GPUS(1)), *plain = submit();
    assert_job(waiter, JOB_QUEUED, WHY_RESOURCE);
    assert_job(plain, JOB_RUNNING, WHY_HAS_SLOT);
    finish(holder, OUTCOME_SUCCESS);
    assert_job(waiter, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_freed_index_is_the_next_one_given(void **state) {
    open_with_gpus("fifo", 4, 3);
    submit(.resources = GPUS(1));
    Job *middle = submit(.resources = GPUS(1));
    submit(.resources = GPUS(1));
    Job *next = submit(.resources = GPUS(1));
    finish(middle, OUTCOME_SUCCESS);
    assert_int_equal(next->holdings->indices[0], 1);
}

static void a_frozen_job_keeps_its_resources(void **state) {
    open_with_gpus("context", 1, 1);
    Job *holder = submit(.subject = "a", .resources = GPUS(1)), *wanted = submit(.subject = "b"),
        *waiter = submit(.subject = "b", .resources = GPUS(1));
    context("b", PROXIMITY_IN);
    assert_job(holder, JOB_FROZEN, WHY_DISPLACED);
    finish(wanted, OUTCOME_SUCCESS);
    assert_job(waiter, JOB_QUEUED, WHY_RESOURCE);
    assert_job(holder, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_large_request_does_not_starve(void **state) {
    open_with_gpus("adaptive", 4, 2);
    Job *first = submit(.resources = GPUS(1)), *second = submit(.resources = GPUS(1)),
        *large = submit(.resources = GPUS(2)), *later = submit(.resources = GPUS(1));
    finish(first, OUTCOME_SUCCESS);
    assert_job(later, JOB_QUEUED, WHY_RESOURCE);
    finish(second, OUTCOME_SUCCESS);
    assert_job(large, JOB_RUNNING, WHY_HAS_SLOT);
}

static void crossed_requests_do_not_deadlock(void **state) {
    scene_open("fifo", 4);
    core_set_bounds(core, &(Bounds){4, NO_LIMIT, NULL, NULL, (ResourceWant[]){{"a", 1}, {"b", 1}}, 2}, now);
    Job *has_a = submit(.resources = {1, {{"a", 1}}}), *has_b = submit(.resources = {1, {{"b", 1}}}),
        *first = submit(.resources = {2, {{"a", 1}, {"b", 1}}}),
        *second = submit(.resources = {2, {{"b", 1}, {"a", 1}}});
    finish(has_b, OUTCOME_SUCCESS);
    finish(has_a, OUTCOME_SUCCESS);
    assert_job(first, JOB_RUNNING, WHY_HAS_SLOT);
    finish(first, OUTCOME_SUCCESS);
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_job_that_waits_for_one_blocks_nobody), scene_test(a_freed_index_is_the_next_one_given),
        scene_test(a_frozen_job_keeps_its_resources),       scene_test(a_large_request_does_not_starve),
        scene_test(crossed_requests_do_not_deadlock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
