/* Serial queues, giving way between users, the frozen set and leases, under every order. */
#include "scene.h"

#include <stdio.h>

#include "base/macro.h"
#include "core/shortage.h"

#define OTHER (UID + 1)
#define MIB(count) ((int64_t)(count) << 20)
#define GPUS(count) .resources = {1, {{"gpu", count}}}

static const char *const policies[] = {"adaptive", "context", "combined", "hpjf",
                                       "fair",     "token",   "hrrn",     "fifo"};
/* The first so many freeze a job that is out. */
#define FREEZING 3

static Allowance one_slot(const void *userdata, uint32_t uid) {
    return (Allowance){1, NO_LIMIT};
}

static void bound(uint32_t slots, Allowance (*allowance)(const void *, uint32_t)) {
    core_set_bounds(core, &(Bounds){slots, NO_LIMIT, allowance, NULL, &(ResourceWant){"gpu", 2}, 1}, now);
    settle();
}

static void set_paused(Job *job, bool paused) {
    core_set_paused(core, job, paused, now);
    settle();
}

static void tell(uint32_t uid, const char *subject, Proximity proximity) {
    core_set_proximity(core, uid, subject, proximity, now);
    settle();
}

static void priority_chooses_the_next_plain_job_and_freezes_none(void **state) {
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        scene_open(policies[i], 1);
        Job *first = submit(), *high = submit(.terms.priority = 5), *highest = submit(.terms.priority = 10);
        pass_to(60);
        assert_job(first, JOB_RUNNING, WHY_HAS_SLOT);
        core_cancel(core, first, WHY_CANCELLED, 0, now);
        settle();
        assert_job(highest, JOB_QUEUED, WHY_NO_SLOT);
        finish(first, OUTCOME_STOPPED);
        assert_job(highest, JOB_RUNNING, WHY_HAS_SLOT);
        assert_job(high, JOB_QUEUED, WHY_NO_SLOT);
    }
}

static void a_frozen_plain_job_goes_on_before_the_next_starts(void **state) {
    for (size_t i = 0; i < 2; i++) {
        scene_open(policies[i], 1);
        Job *first = submit();
        context("alice", PROXIMITY_IN);
        Job *needed = submit(.subject = "alice");
        pass_to(1);
        assert_job(first, JOB_FROZEN, WHY_DISPLACED);
        Job *high = submit(.terms.priority = 10);
        finish(needed, OUTCOME_SUCCESS);
        assert_job(first, JOB_RUNNING, WHY_HAS_SLOT);
        assert_job(high, JOB_QUEUED, WHY_NO_SLOT);
    }
}

static void assert_serial(const char *account, Why why) {
    Job *first = submit(.account = account), *next = submit(.account = account),
        *high = submit(.account = account, .terms.priority = 10);
    pass_to(60);
    set_paused(first, true);
    pass_to(120);
    assert_int_equal(core->started.count, 1);
    set_paused(first, false);
    assert_job(first, JOB_RUNNING, WHY_HAS_SLOT);
    set_paused(first, true);
    core_cancel(core, first, WHY_CANCELLED, 0, now);
    settle();
    assert_job(high, JOB_QUEUED, why);
    finish(first, OUTCOME_STOPPED);
    assert_job(high, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(next, JOB_QUEUED, why);
}

static void a_cap_and_slots_max_count_paused_and_stopping_jobs(void **state) {
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        scene_open(policies[i], 4);
        core_set_account(core, UID, "q", (AccountTerms){1, 1}, now);
        assert_serial("q", WHY_ACCOUNT);
        scene_open(policies[i], 4);
        bound(4, one_slot);
        assert_serial(NULL, WHY_USER_SLOTS);
    }
}

static void a_job_with_a_resource_runs_on_in_another_users_turn(void **state) {
    static const char *const sharing[] = {"adaptive", "context", "combined", "hpjf", "fair", "token"};
    for (size_t i = 0; i < COUNT_OF(sharing); i++) {
        scene_open(sharing[i], 2);
        bound(2, NULL);
        Job *holders[] = {submit(GPUS(1)), submit(GPUS(1))};
        for (int j = 0; j < 4; j++)
            submit(.uid = OTHER, .terms.priority = 1);
        pass_to(300);
        assert_true(core_find_user(core, OTHER)->slots_held > 0);
        for (size_t j = 0; j < COUNT_OF(holders); j++) {
            assert_int_equal(progress_frozen_usec(&holders[j]->progress, now), 0);
            assert_true(holders[j]->progress.seated || holders[j]->weight == core->policy.yield_weight);
        }
    }
}

static void leave_frozen(uint32_t uid, int count, int64_t memory_bytes) {
    for (int i = 0; i < count; i++) {
        char subject[16];
        snprintf(subject, sizeof(subject), "s%d", i);
        tell(uid, subject, PROXIMITY_IN);
        Job *job = submit(.uid = uid, .subject = subject);
        core_measure(core, job, (Demand){1, (float)memory_bytes}, now);
        tell(uid, subject, PROXIMITY_OUT);
        assert_job(job, JOB_FROZEN, WHY_PROXIMITY);
    }
}

static void past_their_share_only_that_users_jobs_wait(void **state) {
    for (size_t i = 0; i < (size_t)2 * FREEZING; i++) {
        bool by_memory = i % 2;
        scene_open(policies[i / 2], 1);
        core->frozen_memory_max_bytes = MIB(1000);
        leave_frozen(UID, by_memory ? 3 : 66, by_memory ? MIB(400) : 0);
        Job *own = submit(.terms.priority = 10);
        leave_frozen(OTHER, 1, MIB(1));
        Job *others = submit(.uid = OTHER);
        assert_job(others, JOB_RUNNING, WHY_HAS_SLOT);
        finish(others, OUTCOME_SUCCESS);
        pass_to(599);
        assert_job(own, JOB_QUEUED, WHY_USER_FROZEN);
        assert_int_equal(core->frozen.jobs, by_memory ? 4 : 67);
        pass_to(600);
        assert_job(own, JOB_RUNNING, WHY_HAS_SLOT);
    }
}

static void a_full_share_keeps_no_other_user_from_a_slot(void **state) {
    for (size_t i = 0; i < FREEZING; i++) {
        scene_open(policies[i], 1);
        for (int16_t step = 0; step < 66; step++)
            submit(.subject = "far", .terms.priority = (int16_t)(10 * step));
        context("here", PROXIMITY_IN);
        for (int j = 0; j < 3; j++)
            submit(.subject = "here");
        assert_in_range(core->frozen.jobs, 48, 64);
        tell(OTHER, "bob", PROXIMITY_IN);
        Job *needed = submit(.uid = OTHER, .subject = "bob");
        pass_to(30);
        assert_int_equal(needed->progress.attempt, 1);
    }
}

static void paused_jobs_count_as_any_frozen_ones_do(void **state) {
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        scene_open(policies[i], 1);
        core->frozen_max = 2;
        Job *paused = NULL;
        for (int j = 0; j < 3; j++)
            set_paused(paused = submit(), true);
        Job *next = submit();
        assert_job(next, JOB_QUEUED, WHY_USER_FROZEN);
        set_paused(paused, false);
        finish(paused, OUTCOME_SUCCESS);
        assert_job(next, JOB_RUNNING, WHY_HAS_SLOT);
    }
}

static void in_a_shortage_frozen_jobs_past_their_share_go_first(void **state) {
    const MemoryReading low = {MIB(4000), MIB(40), MIB(200)};
    scene_open("context", 3);
    Job *one = submit(.subject = "a"), *two = submit(.subject = "a"), *others = submit(.uid = OTHER);
    context("a", PROXIMITY_OUT);
    assert_ptr_equal(shortage_choose((Holding[]){{one, MIB(900), true}, {others, MIB(2000)}}, 2, &low), one);
    assert_ptr_equal(shortage_choose((Holding[]){{one, MIB(1), true}, {others, MIB(2000)}}, 2, &low), others);
    assert_ptr_equal(shortage_choose((Holding[]){{one, MIB(9), true}, {two, MIB(12), true}}, 2, &low), two);
    assert_null(shortage_choose((Holding[]){{one, MIB(1), true}, {two, MIB(1), true}}, 2, &low));
}

/* Who has the slot in each second, while every second brings a reload or none. */
static uint64_t turns_under(const char *policy, bool reloads) {
    scene_open(policy, 1);
    Policy again = shipped_policy(policy);
    Job *first = submit();
    submit(.uid = OTHER);
    uint64_t turns = 0;
    for (int second = 1; second <= 64; second++) {
        pass_to(second);
        settle();
        turns = turns << 1 | first->progress.seated;
        if (!reloads)
            continue;
        again.grace_usec += USEC_PER_SEC;
        again.yield_weight++;
        core_set_policy(core, &again, now);
        bound(1, second % 2 ? one_slot : NULL);
    }
    return turns;
}

static void a_reload_keeps_turns_and_shares(void **state) {
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        assert_int_equal(turns_under(policies[i], true), turns_under(policies[i], false));
}

static void a_cleanup_keeps_its_jobs_resources_but_no_slot(void **state) {
    scene_open("adaptive", 1);
    bound(1, NULL);
    Job *first = submit(GPUS(2), .terms.cleans_up = true), *next = submit(GPUS(1)), *other = submit();
    JobId id = first->id;
    finish(first, OUTCOME_SUCCESS);
    core_forget(core, first, now);
    assert_job(other, JOB_RUNNING, WHY_HAS_SLOT);
    finish(other, OUTCOME_SUCCESS);
    assert_job(next, JOB_QUEUED, WHY_RESOURCE);
    core_end_lease(core, id);
    settle();
    assert_job(next, JOB_RUNNING, WHY_HAS_SLOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(priority_chooses_the_next_plain_job_and_freezes_none),
        scene_test(a_frozen_plain_job_goes_on_before_the_next_starts),
        scene_test(a_cap_and_slots_max_count_paused_and_stopping_jobs),
        scene_test(a_job_with_a_resource_runs_on_in_another_users_turn),
        scene_test(past_their_share_only_that_users_jobs_wait),
        scene_test(a_full_share_keeps_no_other_user_from_a_slot),
        scene_test(paused_jobs_count_as_any_frozen_ones_do),
        scene_test(in_a_shortage_frozen_jobs_past_their_share_go_first),
        scene_test(a_reload_keeps_turns_and_shares),
        scene_test(a_cleanup_keeps_its_jobs_resources_but_no_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
