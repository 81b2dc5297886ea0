/* Ways in which jobs could wait for ever, or beside an idle slot. */
#include "core/need.h"
#include "scene.h"

#define GPU(number) .resources = {1, {{"gpu", number}}}
#define MEMORY(amount) .terms.memory_bytes = (amount)

static int64_t user_slots;

static Allowance allowance_of(const void *userdata, uint32_t uid) {
    return (Allowance){user_slots, NO_LIMIT};
}

static void open_host(const char *policy, uint32_t slots, int64_t memory_bytes, int64_t slots_max) {
    scene_open(policy, slots);
    user_slots = slots_max;
    core_set_bounds(core, &(Bounds){slots, memory_bytes, allowance_of, NULL, &(ResourceWant){"gpu", 1}, 1},
                    now);
    context("here", PROXIMITY_IN);
    context("close", PROXIMITY_NEAR);
}

static void open_pools(const char *policy, int64_t memory_bytes) {
    scene_open(policy, 4);
    const PoolTerms pools[] = {{"a", .slots = 2, .speed = 1, .memory_bytes = memory_bytes},
                               {"b", .slots = 2, .speed = 1, .memory_bytes = memory_bytes}};
    core_set_pools(core, pools, 2);
}

static void assert_seated(const Job *job) {
    assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
}

static Job *first_finished(void) {
    list_foreach (Job, job, &core->started, started) {
        if (job_attempt_usec(job, now) >= SECONDS(3))
            return job;
    }
    return NULL;
}

/* Every job takes three seconds, and rivals keep coming. */
static void assert_outlasts_flood(const Job *victim, JobRequest rival) {
    for (int i = 0; i < 4; i++) {
        pass_to(i);
        submit_request(rival);
    }
    for (int second = 4; second < 3600 && !job_is_ended(victim); second++) {
        pass_to(second);
        for (Job *job; (job = first_finished()); submit_request(rival))
            finish(job, OUTCOME_SUCCESS);
    }
    assert_job(victim, JOB_DONE, WHY_EXITED);
}

static void a_job_that_goes_to_the_head_of_a_wait_queue_takes_the_room_there_is(void **state) {
    open_host("fifo", 4, 3, NO_LIMIT);
    submit(MEMORY(1));
    Job *large = submit(MEMORY(3)), *urgent = submit(MEMORY(1), .terms.priority = 1);
    assert_job(large, JOB_QUEUED, WHY_HOST_MEMORY);
    assert_seated(urgent);
}

static void wait_queues_from_before_and_after_a_cap_do_not_wait_for_each_other(void **state) {
    open_host("fifo", 4, 3, NO_LIMIT);
    Job *holder = submit(MEMORY(3)), *large = submit(MEMORY(3), .account = "acme");
    core_set_account(core, UID, "acme", (AccountTerms){1, 2}, now);
    Job *urgent = submit(MEMORY(1), .account = "acme", .terms.priority = 1);
    finish(holder, OUTCOME_SUCCESS);
    assert_seated(urgent);
    finish(urgent, OUTCOME_SUCCESS);
    assert_seated(large);
}

static void a_job_without_memory_enters_a_pool_whose_memory_is_overdrawn(void **state) {
    open_pools("fifo", 2);
    for (uint8_t pool = 1; pool <= 2; pool++)
        submit(MEMORY(3), .terms.pinned = true, .pool = pool);
    assert_seated(submit());
}

static void a_job_that_waits_for_the_memory_of_any_pool_holds_nobody_up(void **state) {
    open_pools("fifo", 2);
    submit(MEMORY(2));
    Job *second = submit(MEMORY(2)), *third = submit(MEMORY(2));
    assert_job(third, JOB_QUEUED, WHY_POOL_MEMORY);
    assert_seated(submit());
    finish(second, OUTCOME_SUCCESS);
    assert_seated(third);
    assert_int_equal(third->progress.pool, second->progress.pool);
}

static void jobs_without_a_pool_do_not_starve_a_wide_pinned_one(void **state) {
    open_pools("fifo", 0);
    submit(.terms.pinned = true, .pool = 1);
    assert_outlasts_flood(submit(.terms.cpus = 2, .terms.pinned = true, .pool = 1), (JobRequest){});
}

static void a_frozen_job_comes_to_free_what_a_plain_one_waits_for(void **state) {
    open_host("adaptive", 1, NO_LIMIT, NO_LIMIT);
    Job *holder = submit(.subject = "away", GPU(1));
    submit(.subject = "here");
    assert_job(holder, JOB_FROZEN, WHY_DISPLACED);
    assert_outlasts_flood(submit(GPU(1)), (JobRequest){.subject = "here"});
}

static void it_does_so_behind_other_plain_jobs_too(void **state) {
    open_host("adaptive", 2, NO_LIMIT, 1);
    Job *holder = submit(.subject = "away", GPU(1));
    submit();
    assert_job(holder, JOB_FROZEN, WHY_USER_SLOTS);
    assert_outlasts_flood(submit(GPU(1)), (JobRequest){});
}

static void nearer_jobs_do_not_starve_a_plain_one_of_a_resource(void **state) {
    open_host("adaptive", 2, NO_LIMIT, NO_LIMIT);
    submit(.subject = "here", GPU(1));
    assert_outlasts_flood(submit(GPU(1)), (JobRequest){.subject = "here", GPU(1)});
}

static void nearer_jobs_do_not_starve_a_plain_one_of_its_users_slots(void **state) {
    open_host("adaptive", 2, NO_LIMIT, 1);
    submit(.subject = "here");
    assert_outlasts_flood(submit(), (JobRequest){.subject = "here"});
}

static void nor_do_they_displace_a_wide_one_whenever_it_is_let_through(void **state) {
    open_pools("adaptive", 0);
    context("here", PROXIMITY_IN);
    assert_outlasts_flood(submit(.terms.cpus = 2),
                          (JobRequest){.subject = "here", .terms.pinned = true, .pool = 1});
}

static void room_is_not_saved_for_ever_for_a_job_that_is_overtaken(void **state) {
    open_host("adaptive", 4, 4, NO_LIMIT);
    submit(.subject = "here", MEMORY(2));
    submit(.subject = "close", MEMORY(4), .account = "acme");
    assert_outlasts_flood(submit(MEMORY(2)), (JobRequest){.subject = "here", MEMORY(2)});
}

static void room_is_not_saved_for_a_job_that_lacks_only_a_slot(void **state) {
    open_host("adaptive", 2, 4, NO_LIMIT);
    submit(.subject = "here", MEMORY(4));
    submit(.subject = "close", MEMORY(4), .terms.priority = -20);
    assert_outlasts_flood(submit(MEMORY(2)), (JobRequest){.subject = "here"});
}

static void a_job_that_returns_from_a_limit_does_not_lose_every_vote(void **state) {
    open_host("token", 2, 3, NO_LIMIT);
    JobRequest rival = {.account = "acme", .terms.cpus = 4, MEMORY(2), .terms.bandwidth = 1 << 20};
    submit_request(rival);
    assert_outlasts_flood(submit(MEMORY(2), .kind = "small"), rival);
}

static void jobs_that_return_from_a_limit_do_not_starve_a_wide_one(void **state) {
    open_host("token", 2, 2, NO_LIMIT);
    JobRequest rival = {MEMORY(2), .terms.preempt = PREEMPT_REQUEUE};
    submit_request(rival);
    assert_outlasts_flood(submit(.terms.cpus = 2), rival);
}

static void slots_that_a_displacement_leaves_over_go_to_a_job_that_was_passed_over(void **state) {
    open_host("adaptive", 4, NO_LIMIT, 2);
    submit(.uid = UID + 1, .terms.cpus = 1);
    Job *wide = submit(.subject = "away", .terms.cpus = 3);
    Job *passed = submit(.uid = UID + 1, .subject = "away");
    assert_job(passed, JOB_QUEUED, WHY_NO_SLOT);
    assert_seated(submit());
    assert_int_equal(wide->progress.state, JOB_FROZEN);
    assert_seated(passed);
}

static void a_place_under_a_cap_is_lent_through_a_job_of_another_account(void **state) {
    scene_open("fifo", 1);
    core_set_account(core, UID, "acme", (AccountTerms){1, 1}, now);
    Job *outer = submit(.account = "acme"), *middle = submit(), *inner = submit(.account = "acme");
    Tie *first = core_tie(core, TIE_CALL, outer, middle);
    settle();
    Tie *second = core_tie(core, TIE_CALL, middle, inner);
    settle();
    assert_job(inner, JOB_RUNNING, WHY_ON_LOAN);
    core_untie(core, first);
    core_untie(core, second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_job_that_goes_to_the_head_of_a_wait_queue_takes_the_room_there_is),
        scene_test(a_place_under_a_cap_is_lent_through_a_job_of_another_account),
        scene_test(wait_queues_from_before_and_after_a_cap_do_not_wait_for_each_other),
        scene_test(a_job_without_memory_enters_a_pool_whose_memory_is_overdrawn),
        scene_test(a_job_that_waits_for_the_memory_of_any_pool_holds_nobody_up),
        scene_test(jobs_without_a_pool_do_not_starve_a_wide_pinned_one),
        scene_test(a_frozen_job_comes_to_free_what_a_plain_one_waits_for),
        scene_test(it_does_so_behind_other_plain_jobs_too),
        scene_test(nearer_jobs_do_not_starve_a_plain_one_of_a_resource),
        scene_test(nearer_jobs_do_not_starve_a_plain_one_of_its_users_slots),
        scene_test(nor_do_they_displace_a_wide_one_whenever_it_is_let_through),
        scene_test(room_is_not_saved_for_ever_for_a_job_that_is_overtaken),
        scene_test(room_is_not_saved_for_a_job_that_lacks_only_a_slot),
        scene_test(a_job_that_returns_from_a_limit_does_not_lose_every_vote),
        scene_test(jobs_that_return_from_a_limit_do_not_starve_a_wide_one),
        scene_test(slots_that_a_displacement_leaves_over_go_to_a_job_that_was_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
