/* A job that waits for what a frozen one holds. */
#include "rig.h"

static const ResourceWant gpus[] = {{"gpu", 1}};
#define WANTS_GPU .job.resources = {1, {{"gpu", 1}}}

static void open_with_hosts(int count) {
    rig_open("context");
    for (int i = 0; i < count; i++)
        join(2, 100, .resources = gpus, .resource_count = 1);
    rig_context(0, "ann", PROXIMITY_IN);
}

static bool runs(JobId id) {
    return local_job(id) && local_job(id)->progress.state == JOB_RUNNING;
}

static void holders_are_thawed_on_one_host(FleetRequest request) {
    open_with_hosts(2);
    request.job.subject = "bo";
    JobId first = rig_submit(request), second = rig_submit(request);
    rig_context(0, "bo", PROXIMITY_OUT);
    assert_false(runs(first) || runs(second));
    request.job.subject = "ann";
    JobId urgent = rig_submit(request);
    rig_pass(2);
    rig_rebuild();
    assert_true(runs(first) && !runs(second));
    assert_int_equal(local_job(first)->need, PROXIMITY_IN);

    rig_context(0, "ann", PROXIMITY_OUT);
    assert_false(runs(first) || runs(second));
    rig_context(0, "ann", PROXIMITY_IN);
    rig_pause(first, true);
    assert_true(runs(second));
    rig_pause(first, false);
    assert_true(!runs(first) && runs(second));
    rig_finish(second, OUTCOME_SUCCESS);
    assert_on(urgent, "b");
    assert_false(runs(first));
}

static void a_resource_is_freed_on_one_host(void **state) {
    holders_are_thawed_on_one_host((FleetRequest){WANTS_GPU});
}

static void memory_is_freed_on_one_host(void **state) {
    holders_are_thawed_on_one_host((FleetRequest){.job.terms.memory_bytes = 60});
}

static void the_loan_moves_when_its_host_leaves_and_ends_with_the_waiter(void **state) {
    open_with_hosts(2);
    JobId first = submit(.job.subject = "bo", WANTS_GPU), second = submit(.job.subject = "bo", WANTS_GPU);
    rig_context(0, "bo", PROXIMITY_OUT);
    JobId urgent = submit(.job.subject = "ann", WANTS_GPU);
    rig_leave(rig.jobs[first].host);
    assert_true(runs(second));
    core_cancel(dispatcher_core(rig.dispatcher), fleet_job(urgent), WHY_CANCELLED, 0, rig.now);
    rig_settle();
    assert_false(runs(second));
}

static void another_users_holder_is_thawed_and_learns_nothing(void **state) {
    open_with_hosts(1);
    JobId holder = submit(.job.uid = 1, .job.subject = "bo", WANTS_GPU);
    rig_context(1, "bo", PROXIMITY_OUT);
    JobId urgent = submit(.job.subject = "ann", WANTS_GPU);
    assert_true(runs(holder));
    assert_int_equal(local_job(holder)->need, PROXIMITY_NEAR);
    assert_string_equal(local_job(holder)->window->subject->name, "bo");
    rig_finish(holder, OUTCOME_SUCCESS);
    assert_on(urgent, "a");
}

static void a_holder_that_asks_for_it_is_requeued_when_it_gives_way(void **state) {
    open_with_hosts(1);
    JobId holder = submit(.job.subject = "bo", .job.terms.preempt = PREEMPT_REQUEUE, WANTS_GPU);
    JobId urgent = submit(.job.subject = "ann", WANTS_GPU);
    assert_int_equal(local_job(holder)->need, PROXIMITY_DISTANT);
    rig_context(0, "bo", PROXIMITY_OUT);
    assert_on(urgent, "a");
    assert_int_equal(fleet_job_state(fleet_job(holder)), JOB_QUEUED);
}

static void the_holder_of_a_place_under_a_cap_is_thawed(void **state) {
    open_with_hosts(1);
    core_set_account(dispatcher_core(rig.dispatcher), 0, "shop", (AccountTerms){1, 1}, rig.now);
    JobId holder = submit(.job.subject = "bo", .job.account = "shop");
    rig_context(0, "bo", PROXIMITY_OUT);
    JobId urgent = submit(.job.subject = "ann", .job.account = "shop");
    assert_true(runs(holder));
    rig_finish(holder, OUTCOME_SUCCESS);
    assert_on(urgent, "a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_resource_is_freed_on_one_host),
        rig_test(memory_is_freed_on_one_host),
        rig_test(the_loan_moves_when_its_host_leaves_and_ends_with_the_waiter),
        rig_test(another_users_holder_is_thawed_and_learns_nothing),
        rig_test(a_holder_that_asks_for_it_is_requeued_when_it_gives_way),
        rig_test(the_holder_of_a_place_under_a_cap_is_thawed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
