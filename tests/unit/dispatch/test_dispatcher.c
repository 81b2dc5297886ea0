#include "base/memory.h"
#include "rig.h"

static const ResourceWant one_gpu[] = {{"gpu", 1}};
#define GPUS(count) .job.resources = {1, {{"gpu", count}}}

static void a_nearer_job_displaces_the_weakest_of_any_host(void **state) {
    rig_open("adaptive");
    join(1), join(1);
    rig_context(0, "near", PROXIMITY_NEAR);
    JobId near = submit(.job.subject = "near"), far = submit(.job.subject = "far");
    JobId urgent = submit(.job.subject = "urgent");
    assert_on(near, "a");
    assert_on(far, "b");
    assert_null(rig.jobs[urgent].host);
    rig_context(0, "urgent", PROXIMITY_IN);
    assert_on(urgent, "b");
    assert_int_equal(rig.jobs[urgent].displaces, far);
    assert_int_equal(local_job(far)->progress.state, JOB_FROZEN);
    assert_int_equal(fleet_job(far)->progress.state, JOB_FROZEN);
    rig_finish(urgent, OUTCOME_SUCCESS);
    assert_on(far, "b");
    rig_context(0, "far", PROXIMITY_CLOSED);
    assert_int_equal(rig.jobs[far].end, JOB_CANCELLED);
}

static void need_passes_through_a_dependency_to_another_host(void **state) {
    rig_open("adaptive");
    join(1), join(1);
    JobId first = submit(.job.subject = "far"), second = rig_queue((FleetRequest){.job.subject = "ann", "b"});
    core_depend(dispatcher_core(rig.dispatcher), fleet_job(second), fleet_job(first), DEPENDENCY_SUCCESS, 0);
    rig_context(0, "ann", PROXIMITY_IN);
    assert_int_equal(local_job(first)->need, PROXIMITY_IN);
    assert_on(second, "");
    rig_finish(first, OUTCOME_SUCCESS);
    assert_on(second, "b");
}

static void a_job_has_not_started_until_its_host_says_so(void **state) {
    rig_open("fifo");
    RigHost *slow = join(1);
    join(1);
    slow->is_mute = true;
    JobId first = submit(), second = rig_queue((FleetRequest){});
    core_depend(dispatcher_core(rig.dispatcher), fleet_job(second), fleet_job(first), DEPENDENCY_START, 0);
    rig_settle();
    assert_on(second, "");
    slow->is_mute = false;
    rig_settle();
    assert_on(second, "b");
}

static void a_job_that_is_handed_back_goes_elsewhere_and_late_reports_are_refused(void **state) {
    rig_open("fifo");
    core_set_pressed(join(1)->core, true, 0);
    join(1);
    JobId job = submit();
    Binding old = rig.jobs[job].binding;
    assert_on(job, "");
    rig_pass(1);
    assert_on(job, "b");
    assert_int_equal(fleet_job(job)->progress.attempt, 1);
    assert_int_equal(fleet_job(job)->progress.run_usec, 0);
    assert_false(dispatcher_running(rig.dispatcher, old, true, rig.now));
    assert_false(dispatcher_ended(rig.dispatcher, old, OUTCOME_SUCCESS, 1, rig.now));
    assert_false(dispatcher_handed_back(rig.dispatcher, old, false, rig.now));
    assert_true(dispatcher_handed_back(rig.dispatcher, rig.jobs[job].binding, true, rig.now));
    assert_int_equal(fleet_job(job)->progress.attempt, 0);
}

static void a_refused_displacement_leaves_its_victim_and_is_tried_again(void **state) {
    rig_open("adaptive");
    RigHost *host = join(1);
    JobId far = submit(.job.subject = "far");
    core_set_pressed(host->core, true, 0);
    rig_context(0, "ann", PROXIMITY_IN);
    JobId urgent = submit(.job.subject = "ann");
    rig_pass(1);
    assert_null(rig.jobs[urgent].host);
    assert_true(fleet_job(far)->progress.seated);
    assert_true(dispatcher_round(rig.dispatcher, rig.now) <= rig.now + USEC_PER_SEC);
    core_set_pressed(host->core, false, rig.now);
    rig_pass(1);
    assert_on(urgent, "a");
}

static void assert_misfit(JobId id, const char *reason) {
    CLEANUP(freep) char *text = dispatcher_explain_misfit(rig.dispatcher, fleet_job(id));
    assert_non_null(text);
    assert_string_equal(text, reason);
}

static void a_job_that_no_host_can_take_says_why_and_holds_up_nobody(void **state) {
    rig_open("fifo");
    JobId wide = submit(.job.terms.cpus = 4);
    assert_misfit(wide, "There are no hosts.");
    RigHost *small = join(2, 100);
    JobId large = submit(.job.terms.memory_bytes = 101), gpu = submit(GPUS(1)), lost = submit(.host = "z");
    assert_misfit(wide, "It needs 4 CPUs, which is more than any host has.");
    assert_misfit(large, "It needs more memory than any host with enough CPUs has.");
    assert_misfit(gpu, "It needs 1 gpu, which is more than any host that otherwise suits it has.");
    assert_misfit(lost, "There is no host named z.");
    assert_misfit(submit(.job.terms.cpus = 3, .host = "a"),
                  "It needs 3 CPUs, which is more than host a has.");
    assert_on(submit(), "a");

    small->is_mute = true;
    JobId refused = submit();
    member_release(small->core, &rig.jobs[refused].member, 0);
    rig.jobs[refused].host = NULL;
    assert_true(dispatcher_handed_back(rig.dispatcher, rig.jobs[refused].binding, true, 0));
    assert_misfit(refused, "Every host that is large enough for it has refused it, such as a.");
    rig_drain(small, true);
    JobId late = submit();
    assert_misfit(late, "Every host that could take it is draining, such as a.");

    join(8, .resources = one_gpu, 1);
    for (size_t i = 0; i < 5; i++)
        assert_on(((JobId[]){wide, large, gpu, refused, late})[i], "b");
}

static void a_job_that_waits_for_one_host_or_resource_holds_up_nobody_else(void **state) {
    rig_open("fifo");
    join(1), join(3, 100, .resources = one_gpu, 1);
    JobId first = submit(.host = "a"), pinned = submit(.host = "a");
    JobId holder = submit(GPUS(1), .job.terms.memory_bytes = 60), gpu = submit(GPUS(1));
    JobId large = submit(.job.terms.memory_bytes = 60, .host = "b");
    assert_on(submit(), "b");
    assert_null(rig.jobs[pinned].host ?: rig.jobs[gpu].host ?: rig.jobs[large].host);
    rig_finish(first, OUTCOME_SUCCESS);
    rig_finish(holder, OUTCOME_SUCCESS);
    assert_on(pinned, "a");
    assert_on(gpu, "b");
    assert_on(large, "b");
}

/* Each second the oldest job that runs ends, and narrow ones keep the queue full. */
static void assert_not_starved(const char *policy, FleetRequest large, FleetRequest small) {
    rig_open(policy);
    join(4, 100), join(4, 100), join(4, 100);
    for (int i = 0; i < 20; i++)
        rig_submit(small);
    JobId id = rig_submit(large);
    for (int step = 0; step < 40 && !*seat_of(id); step++) {
        rig_submit(small);
        rig_pass(1);
        JobId oldest = 1;
        while (!*seat_of(oldest))
            oldest++;
        rig_finish(oldest, OUTCOME_SUCCESS);
    }
    assert_string_not_equal(seat_of(id), "");
    size_t seated = 0;
    for (JobId other = 1; other <= rig.last; other++)
        seated += *seat_of(other) && rig.jobs[other].host != rig.jobs[id].host;
    assert_int_equal(seated, 8);
    rig_close(NULL);
}

static void wide_and_large_jobs_do_not_starve_and_idle_only_one_host(void **state) {
    for (size_t i = 0; i < 2; i++) {
        const char *policy = i == 0 ? "fifo" : "adaptive";
        assert_not_starved(policy, (FleetRequest){.job.terms.cpus = 4}, (FleetRequest){});
        assert_not_starved(policy, (FleetRequest){.job.terms.memory_bytes = 100},
                           (FleetRequest){.job.terms.memory_bytes = 20});
    }
}

static Allowance two_slots_for_user_1(const void *userdata, uint32_t uid) {
    return (Allowance){uid == 1 ? 2 : NO_LIMIT, NO_LIMIT};
}

static void caps_hold_across_hosts(void **state) {
    rig_open("fifo");
    join(2), join(2), join(2);
    dispatcher_set_allowance(rig.dispatcher, two_slots_for_user_1, NULL);
    core_set_account(dispatcher_core(rig.dispatcher), 2, "shop", (AccountTerms){1, 1}, 0);
    JobId first = submit(.job.uid = 1), second = submit(.job.uid = 1), third = submit(.job.uid = 1);
    submit(.job.uid = 2, .job.account = "shop");
    JobId capped = submit(.job.uid = 2, .job.account = "shop");
    assert_on(second, "b");
    assert_int_equal(fleet_job(third)->progress.why, WHY_USER_SLOTS);
    assert_int_equal(fleet_job(capped)->progress.why, WHY_ACCOUNT);
    rig_finish(first, OUTCOME_SUCCESS);
    assert_on(third, "a");
}

static void users_and_accounts_share_the_fleet(void **state) {
    rig_open("adaptive");
    core_set_account(dispatcher_core(rig.dispatcher), 2, "big", (AccountTerms){3, NO_LIMIT}, 0);
    for (int i = 0; i < 60; i++)
        rig_queue((FleetRequest){.job.uid = i < 20 ? 1 : 2, .job.account = i < 40 ? NULL : "big"});
    join(4), join(4);
    int ended[3] = {};
    for (int step = 0; step < 4; step++) {
        rig_pass(5);
        JobId seated[8];
        size_t count = 0;
        for (JobId id = 1; id <= rig.last; id++)
            if (*seat_of(id))
                seated[count++] = id;
        for (size_t i = 0; i < count; i++) {
            ended[(seated[i] - 1) / 20]++;
            rig_finish(seated[i], OUTCOME_SUCCESS);
        }
    }
    assert_in_range(ended[0], 14, 18);
    assert_in_range(ended[1], 3, 5);
    assert_in_range(ended[2], 10, 14);
}

static void a_host_that_leaves_loses_its_attempts(void **state) {
    rig_open("fifo");
    RigHost *host = join(2);
    JobId once = submit(), retried = submit(.job.terms.retries = 1);
    join(2);
    rig_leave(host);
    assert_int_equal(rig.jobs[once].end, JOB_LOST);
    assert_on(retried, "b");
    assert_int_equal(fleet_job(retried)->progress.attempt, 2);
}

static void the_placement_rule_chooses_among_hosts(void **state) {
    rig_open("fifo");
    join(4, .speed = 1, .price = 10, .bandwidth = 1000), join(4, .speed = 2, .price = 100, .bandwidth = 10);
    Policy *policy = &dispatcher_core(rig.dispatcher)->policy;
    assert_on(submit(), "b");
    policy->placement = PLACE_CHEAPEST;
    assert_on(submit(), "a");
    policy->placement = PLACE_BERG;
    assert_on(submit(.job.terms.class = CLASS_TIME), "b");
    assert_on(submit(.job.terms.class = CLASS_BANDWIDTH), "a");
}

static void a_kind_that_is_slow_on_the_fast_host_learns_to_avoid_it(void **state) {
    rig_open("fifo");
    join(1, .speed = 1), join(1, .speed = 2);
    for (int i = 0; i < 3; i++) {
        JobId on_fast = submit(.job.kind = "odd", .host = "b"),
              on_slow = submit(.job.kind = "odd", .host = "a");
        rig_pass(2);
        rig_finish(on_slow, OUTCOME_SUCCESS);
        rig_pass(8);
        rig_finish(on_fast, OUTCOME_SUCCESS);
    }
    assert_on(submit(.job.kind = "odd"), "a");
}

static void a_lesson_that_lowers_every_rank_does_not_start_the_whole_queue(void **state) {
    rig_open("adaptive");
    for (int i = 0; i < 400; i++) {
        static char subjects[40][12];
        snprintf(subjects[i / 10], sizeof(subjects[0]), "%d", i / 10);
        rig_queue((FleetRequest){.job.subject = subjects[i / 10]});
    }
    join(1), join(1);
    JobId first = 1;
    while (!*seat_of(first))
        first++;
    Binding binding = rig.jobs[first].binding;
    member_release(TAKE(rig.jobs[first].host)->core, &rig.jobs[first].member, rig.now += 1000);
    dispatcher_ended(rig.dispatcher, binding, OUTCOME_SUCCESS, USEC_PER_SEC, rig.now);
    /* The hosts start whatever they are sent. */
    rig.hosts[0].is_mute = rig.hosts[1].is_mute = true;
    for (int round = 0; round < 20; round++) {
        rig_settle();
        for (JobId id = 1; id <= rig.last; id++) {
            const RigJob *job = &rig.jobs[id];
            if (!job->host || fleet_job_binding(fleet_job(id)).confirmed)
                continue;
            dispatcher_running(rig.dispatcher, rig.jobs[job->displaces].binding, false, rig.now);
            dispatcher_running(rig.dispatcher, job->binding, true, rig.now);
        }
    }
    assert_in_range(dispatcher_core(rig.dispatcher)->started.count, 2, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_nearer_job_displaces_the_weakest_of_any_host),
        rig_test(need_passes_through_a_dependency_to_another_host),
        rig_test(a_job_has_not_started_until_its_host_says_so),
        rig_test(a_job_that_is_handed_back_goes_elsewhere_and_late_reports_are_refused),
        rig_test(a_refused_displacement_leaves_its_victim_and_is_tried_again),
        rig_test(a_job_that_no_host_can_take_says_why_and_holds_up_nobody),
        rig_test(a_job_that_waits_for_one_host_or_resource_holds_up_nobody_else),
        rig_test(wide_and_large_jobs_do_not_starve_and_idle_only_one_host),
        rig_test(caps_hold_across_hosts),
        rig_test(users_and_accounts_share_the_fleet),
        rig_test(a_host_that_leaves_loses_its_attempts),
        rig_test(the_placement_rule_chooses_among_hosts),
        rig_test(a_lesson_that_lowers_every_rank_does_not_start_the_whole_queue),
        rig_test(a_kind_that_is_slow_on_the_fast_host_learns_to_avoid_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
