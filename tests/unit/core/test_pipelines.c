/* Pipelines at the limits that jobs hold from their start to their end. */
#include "core/need.h"
#include "scene.h"

#define GPU ((ResourceWants){1, {{"gpu", 1}}})

static Tie *ties[16];
static size_t tie_count;

static int close_scene(void **state) {
    while (tie_count > 0)
        core_untie(core, ties[--tie_count]);
    return scene_close(state);
}

static void open_with_gpus(uint32_t slots, uint16_t gpus) {
    scene_open("adaptive", slots);
    core_set_bounds(core, &(Bounds){slots, NO_LIMIT, NULL, NULL, &(ResourceWant){"gpu", gpus}, 1}, now);
}

static void tie(TieKind kind, Job *waiter, Job *job) {
    ties[tie_count++] = core_tie(core, kind, waiter, job);
}

static void join(Job *writer, Job *reader) {
    tie(TIE_PIPE, writer, reader);
    tie(TIE_PIPE, reader, writer);
    settle();
}

static void a_pipeline_waits_until_all_of_it_fits(void **state) {
    open_with_gpus(2, 2);
    Job *holder = submit(.resources = GPU), *plain = submit();
    Job *writer = submit(.resources = GPU), *reader = submit(.resources = GPU);
    join(writer, reader);
    finish(plain, OUTCOME_SUCCESS);
    assert_job(writer, JOB_QUEUED, WHY_RESOURCE);
    finish(holder, OUTCOME_SUCCESS);
    assert_true(job_is_started(writer) && job_is_started(reader));
}

static void of_two_that_race_under_a_cap_one_goes_past_it(void **state) {
    scene_open("adaptive", 2);
    core_set_account(core, UID, "acme", (AccountTerms){.weight = 1, .running_max = 2}, now);
    Job *writers[] = {submit(.account = "acme"), submit(.account = "acme")};
    Job *readers[] = {submit(.account = "acme"), submit(.account = "acme")};
    join(writers[0], readers[0]);
    assert_job(readers[0], JOB_QUEUED, WHY_ACCOUNT);
    join(writers[1], readers[1]);
    assert_job(readers[0], JOB_RUNNING, WHY_IN_PIPELINE);
    finish(writers[0], OUTCOME_SUCCESS);
    assert_false(job_is_started(readers[1]));
    finish(readers[0], OUTCOME_SUCCESS);
    assert_true(job_is_started(readers[1]));
}

static void of_two_that_race_for_a_resource_the_younger_is_cancelled(void **state) {
    open_with_gpus(3, 2);
    Job *writers[] = {submit(.resources = GPU), submit(.resources = GPU), submit()};
    Job *readers[] = {submit(.resources = GPU), submit(.resources = GPU), submit(.resources = GPU)};
    for (size_t i = COUNT_OF(writers); i-- > 0;)
        join(writers[i], readers[i]);
    assert_job(readers[1], JOB_CANCELLED, WHY_PIPELINE_UNFIT);
    assert_int_equal(job_action(writers[1]), ACTION_STOP);
    /* The third holds nothing that the others lack. */
    assert_int_equal(job_action(writers[2]), ACTION_RUN);
    finish(writers[1], OUTCOME_STOPPED);
    assert_true(job_is_started(readers[0]));
}

static void a_second_writer_that_can_end_makes_no_standstill(void **state) {
    open_with_gpus(2, 2);
    Job *reader = submit(.resources = GPU), *second = submit(.resources = GPU),
        *first = submit(.resources = GPU);
    tie(TIE_PIPE, second, reader);
    join(first, reader);
    assert_job(first, JOB_QUEUED, WHY_RESOURCE);
    finish(second, OUTCOME_SUCCESS);
    assert_true(job_is_started(first));
}

static void a_started_member_lends_to_the_prerequisite_of_another(void **state) {
    scene_open("adaptive", 1);
    Job *writer = submit(), *earlier = submit(), *reader = submit();
    core_depend(core, reader, earlier, DEPENDENCY_SUCCESS, now);
    join(writer, reader);
    assert_job(earlier, JOB_RUNNING, WHY_ON_LOAN);
    finish(earlier, OUTCOME_SUCCESS);
    assert_job(reader, JOB_RUNNING, WHY_IN_PIPELINE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_pipeline_waits_until_all_of_it_fits, close_scene),
        cmocka_unit_test_teardown(of_two_that_race_under_a_cap_one_goes_past_it, close_scene),
        cmocka_unit_test_teardown(of_two_that_race_for_a_resource_the_younger_is_cancelled, close_scene),
        cmocka_unit_test_teardown(a_second_writer_that_can_end_makes_no_standstill, close_scene),
        cmocka_unit_test_teardown(a_started_member_lends_to_the_prerequisite_of_another, close_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
