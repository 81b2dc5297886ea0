/* Bounds besides the host's slots. */
#include "scene.h"

#define OTHER (UID + 1)

static Allowance allowance;

static Allowance allowance_of(const void *userdata, uint32_t uid) {
    return uid == UID ? allowance : (Allowance){NO_LIMIT, NO_LIMIT};
}

static void bound(uint32_t slots, int64_t memory_bytes, Allowance of_user) {
    allowance = of_user;
    core_set_bounds(core, &(Bounds){slots, memory_bytes, allowance_of}, now);
    settle();
}

static void bound_memory(int64_t memory_bytes) {
    bound(core->slots, memory_bytes, (Allowance){NO_LIMIT, NO_LIMIT});
}

static void a_user_at_their_slots_holds_nobody_up(void **state) {
    scene_open("fifo", 3);
    bound(3, NO_LIMIT, (Allowance){1, NO_LIMIT});
    Job *first = submit(), *second = submit(), *third = submit(), *others = submit(.uid = OTHER);
    assert_job(second, JOB_QUEUED, WHY_USER_SLOTS);
    assert_job(others, JOB_RUNNING, WHY_HAS_SLOT);
    finish(first, OUTCOME_SUCCESS);
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(third, JOB_QUEUED, WHY_USER_SLOTS);
    bound(3, NO_LIMIT, (Allowance){2, NO_LIMIT});
    assert_job(third, JOB_RUNNING, WHY_HAS_SLOT);
}

static void context_works_within_a_users_slots(void **state) {
    scene_open("context", 3);
    bound(3, NO_LIMIT, (Allowance){1, NO_LIMIT});
    Job *others = submit(.uid = OTHER, .subject = "c"), *a = submit(.subject = "a"),
        *b = submit(.subject = "b");
    context("b", PROXIMITY_IN);
    assert_job(b, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(a, JOB_FROZEN, WHY_USER_SLOTS);
    assert_job(others, JOB_RUNNING, WHY_HAS_SLOT);
    context("a", PROXIMITY_NEAR);
    assert_job(a, JOB_FROZEN, WHY_USER_SLOTS);
    context("b", PROXIMITY_DISTANT);
    assert_job(a, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_frozen_job_keeps_its_memory(void **state) {
    scene_open("context", 2);
    bound_memory(100);
    Job *frozen = submit(.subject = "a", .terms.memory_bytes = 60);
    context("a", PROXIMITY_OUT);
    Job *large = submit(.terms.memory_bytes = 50), *undeclared = submit();
    assert_job(large, JOB_QUEUED, WHY_HOST_MEMORY);
    assert_job(undeclared, JOB_RUNNING, WHY_HAS_SLOT);
    context("a", PROXIMITY_IN);
    finish(frozen, OUTCOME_SUCCESS);
    assert_job(large, JOB_RUNNING, WHY_HAS_SLOT);
}

static void small_requests_do_not_starve_a_large_one(void **state) {
    scene_open("fifo", 4);
    bound_memory(100);
    Job *a = submit(.terms.memory_bytes = 40), *b = submit(.terms.memory_bytes = 40);
    Job *large = submit(.uid = OTHER, .terms.memory_bytes = 90), *small = submit(.terms.memory_bytes = 20);
    finish(a, OUTCOME_SUCCESS);
    assert_job(small, JOB_QUEUED, WHY_HOST_MEMORY);
    finish(b, OUTCOME_SUCCESS);
    assert_job(large, JOB_RUNNING, WHY_HAS_SLOT);
    finish(large, OUTCOME_SUCCESS);
    assert_job(small, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_users_own_bound_keeps_no_room_from_others(void **state) {
    scene_open("fifo", 4);
    bound(4, 100, (Allowance){NO_LIMIT, 50});
    submit(.terms.memory_bytes = 50);
    Job *second = submit(.terms.memory_bytes = 50), *others = submit(.uid = OTHER, .terms.memory_bytes = 30);
    assert_job(second, JOB_QUEUED, WHY_USER_MEMORY);
    assert_job(others, JOB_RUNNING, WHY_HAS_SLOT);
}

static void fewer_slots_stop_no_running_job(void **state) {
    scene_open("fifo", 2);
    Job *a = submit(), *b = submit(), *c = submit();
    bound(1, NO_LIMIT, (Allowance){NO_LIMIT, NO_LIMIT});
    assert_job(b, JOB_RUNNING, WHY_HAS_SLOT);
    finish(a, OUTCOME_SUCCESS);
    assert_job(c, JOB_QUEUED, WHY_NO_SLOT);
    finish(b, OUTCOME_SUCCESS);
    assert_job(c, JOB_RUNNING, WHY_HAS_SLOT);
}

static void under_pressure_nothing_starts_but_frozen_jobs_go_on(void **state) {
    scene_open("context", 2);
    Job *started = submit(.subject = "a");
    context("a", PROXIMITY_OUT);
    core_set_pressed(core, true, now);
    Job *queued = submit();
    context("a", PROXIMITY_IN);
    assert_job(started, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(queued, JOB_QUEUED, WHY_PRESSURE);
    core_set_pressed(core, false, now);
    settle();
    assert_job(queued, JOB_RUNNING, WHY_HAS_SLOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_user_at_their_slots_holds_nobody_up),
        scene_test(context_works_within_a_users_slots),
        scene_test(a_frozen_job_keeps_its_memory),
        scene_test(small_requests_do_not_starve_a_large_one),
        scene_test(a_users_own_bound_keeps_no_room_from_others),
        scene_test(fewer_slots_stop_no_running_job),
        scene_test(under_pressure_nothing_starts_but_frozen_jobs_go_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
