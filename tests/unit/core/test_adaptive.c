#include "scene.h"

#include "core/need.h"

#define RIVAL (UID + 1)

/* Plays one second, in which every running job works. Those that have had `length` seconds end. */
static void work(double length) {
    pass_to(usec_to_seconds(now) + 1);
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state == JOB_RUNNING && job_attempt_usec(job, now) >= SECONDS(length))
            core_exited(core, job, OUTCOME_SUCCESS, now, now);
    }
    settle();
}

static void submit_urgent(uint32_t uid, int count) {
    core_set_proximity(core, uid, "eager", PROXIMITY_IN, now);
    for (int i = 0; i < count; i++)
        submit(.uid = uid, .subject = "eager", .kind = "quick");
}

/* Keeps more jobs `in` than the slots can serve, until the job is done. */
static void assert_done_despite_stream(const Job *job, int seconds) {
    for (int i = 0; i < seconds && !job_is_ended(job); i++) {
        submit_urgent(UID, 1);
        work(3);
    }
    assert_job(job, JOB_DONE, WHY_EXITED);
}

static void teach(const char *kind, double seconds) {
    for (int i = 0; i < 10; i++) {
        Job *job = submit(.kind = kind);
        pass_to(usec_to_seconds(now) + seconds);
        finish(job, OUTCOME_SUCCESS);
    }
}

static void a_job_that_is_in_takes_a_distant_one_s_slot(void **state) {
    scene_open("adaptive", 1);
    teach("quick", 1);
    teach("slow", 3000);
    Job *distant = submit(.subject = "a", .kind = "quick");
    assert_job(distant, JOB_RUNNING, WHY_HAS_SLOT);
    context("b", PROXIMITY_IN);
    Job *needed = submit(.subject = "b", .kind = "slow");
    assert_job(needed, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(distant, JOB_FROZEN, WHY_DISPLACED);
}

static void a_job_that_will_be_late_still_goes_before_less_needed_ones(void **state) {
    scene_open("adaptive", 1);
    teach("slow", 3000);
    for (int i = 0; i < 50; i++) {
        Job *job = submit(.subject = "a", .kind = "quick");
        pass_to(usec_to_seconds(now) + 1);
        context("a", PROXIMITY_IN);
        pass_to(usec_to_seconds(now) + 1);
        finish(job, OUTCOME_SUCCESS);
        pass_to(usec_to_seconds(now) + 5);
        context("a", PROXIMITY_CLOSED);
    }
    Job *distant = submit(.subject = "a", .kind = "quick");
    context("b", PROXIMITY_IN);
    Job *late = submit(.subject = "b", .kind = "slow");
    assert_job(distant, JOB_FROZEN, WHY_DISPLACED);
    context("a", PROXIMITY_NEAR);
    pass_to(usec_to_seconds(now) + 1000);
    assert_job(late, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(late->progress.frozen_usec, 0);
}

static void of_needed_jobs_the_short_kind_goes_first(void **state) {
    scene_open("adaptive", 1);
    teach("quick", 1);
    teach("slow", 30);
    context("a", PROXIMITY_IN);
    context("b", PROXIMITY_IN);
    Job *slow = submit(.subject = "a", .kind = "slow"), *quick = submit(.subject = "b", .kind = "quick");
    assert_job(quick, JOB_RUNNING, WHY_HAS_SLOT);
    finish(quick, OUTCOME_SUCCESS);
    Job *alike = submit(.subject = "b", .kind = "slow");
    assert_job(slow, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(alike, JOB_QUEUED, WHY_NO_SLOT);
}

static void coming_in_never_costs_a_job_its_slot(void **state) {
    scene_open("adaptive", 1);
    teach("quick", 1);
    teach("slow", 3000);
    context("a", PROXIMITY_NEAR);
    context("b", PROXIMITY_NEAR);
    Job *slow = submit(.subject = "a", .kind = "slow");
    context("a", PROXIMITY_IN);
    for (int i = 0; i < 5; i++) {
        submit(.subject = "b", .kind = "quick");
        pass_to(usec_to_seconds(now) + 500);
    }
    assert_job(slow, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(slow->progress.frozen_usec, 0);
}

static void an_awaited_plain_job_goes_before_near_ones_and_leaves_no_debt(void **state) {
    scene_open("adaptive", 1);
    context("a", PROXIMITY_NEAR);
    Job *near = submit(.subject = "a"), *ahead = submit(), *awaited = submit(), *next = submit();
    Tie *person = core_tie(core, TIE_PERSON, NULL, awaited);
    settle();
    pass_to(1000);
    finish(ahead, OUTCOME_SUCCESS);
    pass_to(2000);
    finish(awaited, OUTCOME_SUCCESS);
    core_untie(core, person);
    assert_int_equal(job_attempt_usec(near, now), 0);
    pass_to(3000);
    assert_in_range(job_attempt_usec(next, now), SECONDS(150), SECONDS(250));
}

static void plain_jobs_do_not_starve(void **state) {
    scene_open("adaptive", 1);
    submit_urgent(UID, 20);
    Job *plain[10];
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        plain[i] = submit();
    /* 30 seconds of work, at a fifth of the slot. */
    assert_done_despite_stream(plain[COUNT_OF(plain) - 1], 200);
}

static void plain_jobs_keep_their_order(void **state) {
    scene_open("adaptive", 1);
    teach("quick", 1);
    teach("slow", 30);
    Job *jobs[6];
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] = submit(.kind = i % 2 ? "quick" : "slow");
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        pass_to(usec_to_seconds(now) + 1000);
        assert_job(jobs[i], JOB_RUNNING, WHY_HAS_SLOT);
        for (size_t later = i + 1; later < COUNT_OF(jobs); later++)
            assert_job(jobs[later], JOB_QUEUED, WHY_NO_SLOT);
        finish(jobs[i], OUTCOME_SUCCESS);
        assert_int_equal(jobs[i]->progress.frozen_usec, 0);
    }
}

/* The percentage of slot time that a user with a few endless plain jobs gets beside a rival's jobs. */
static int share_beside(uint32_t slots, int rival_jobs, bool urgent, double rival_length) {
    scene_open("adaptive", slots);
    core_set_proximity(core, RIVAL, "eager", PROXIMITY_IN, now);
    for (int i = 0; i < rival_jobs; i++)
        submit(.uid = RIVAL, .subject = urgent ? "eager" : NULL, .terms.priority = urgent ? 100 : 0);
    for (uint32_t i = 0; i < slots; i++)
        submit();
    uint32_t held = 0, seconds = 1000;
    for (uint32_t second = 1; second <= seconds; second++) {
        pass_to(second);
        held += core_find_user(core, UID)->slots_held;
        list_foreach (Job, job, &core->started, started) {
            if (job->user->uid == RIVAL && job_attempt_usec(job, now) >= SECONDS(rival_length))
                core_exited(core, job, OUTCOME_SUCCESS, now, now);
        }
        settle();
    }
    return (int)(100 * held / (seconds * slots));
}

static void flooding_and_calling_everything_in_gain_nothing(void **state) {
    for (uint32_t slots = 1; slots <= 4; slots++) {
        assert_in_range(share_beside(slots, (int)slots, false, 1e6), 47, 53);
        assert_in_range(share_beside(slots, 500, false, 5), 47, 53);
        assert_in_range(share_beside(slots, 500, true, 5), 47, 53);
        assert_in_range(share_beside(slots, 500, true, 1e6), 47, 53);
    }
}

static void a_lone_distant_job_gets_its_user_s_share(void **state) {
    scene_open("adaptive", 2);
    submit_urgent(RIVAL, 100);
    Job *job = submit(.subject = "a");
    pass_to(1000);
    assert_true(job_attempt_usec(job, now) > SECONDS(900));
}

static void one_long_plain_job_gets_the_plain_share(void **state) {
    scene_open("adaptive", 1);
    submit_urgent(UID, 1);
    Job *job = submit();
    pass_to(5000);
    assert_in_range(job_attempt_usec(job, now), SECONDS(900), SECONDS(1100));
}

static void calling_a_job_in_gains_no_weight_over_another_user(void **state) {
    scene_open("adaptive", 2);
    context("a", PROXIMITY_IN);
    Job *needed = submit(.subject = "a"), *others = submit(.uid = RIVAL, .subject = "b");
    assert_int_equal(needed->weight, others->weight);
}

static void a_job_that_must_finish_does(void **state) {
    scene_open("adaptive", 1);
    submit_urgent(UID, 20);
    Job *job = submit(.subject = "gone", .terms.must_finish = true);
    context("gone", PROXIMITY_CLOSED);
    assert_done_despite_stream(job, 800);
}

static void a_wide_job_gets_its_slots(void **state) {
    scene_open("adaptive", 2);
    submit_urgent(UID, 200);
    assert_done_despite_stream(submit(.terms.cpus = 2), 200);
}

static void jobs_that_are_requeued_in_turn_both_finish(void **state) {
    scene_open("adaptive", 1);
    Job *jobs[] = {submit(.terms.preempt = PREEMPT_REQUEUE),
                   submit(.uid = RIVAL, .terms.preempt = PREEMPT_REQUEUE)};
    for (int second = 0; second < 600; second++) {
        work(60);
        for (size_t i = 0; i < COUNT_OF(jobs); i++)
            if (job_action(jobs[i]) == ACTION_STOP)
                finish(jobs[i], OUTCOME_STOPPED);
    }
    assert_job(jobs[0], JOB_DONE, WHY_EXITED);
    assert_job(jobs[1], JOB_DONE, WHY_EXITED);
}

/* The distant job outranks the near one, whose share is ahead of the plain one's, which outclasses the first.
 */
static void three_jobs_do_not_pass_a_slot_round_in_a_circle(void **state) {
    scene_open("adaptive", 1);
    context("a", PROXIMITY_NEAR);
    Job *near = submit(.subject = "a");
    submit(.kind = "plain");
    submit(.subject = "b", .terms.priority = 50);
    for (int i = 0; i < 4; i++) {
        assert_job(near, JOB_RUNNING, WHY_HAS_SLOT);
        settle();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_job_that_is_in_takes_a_distant_one_s_slot),
        scene_test(a_job_that_will_be_late_still_goes_before_less_needed_ones),
        scene_test(of_needed_jobs_the_short_kind_goes_first),
        scene_test(coming_in_never_costs_a_job_its_slot),
        scene_test(an_awaited_plain_job_goes_before_near_ones_and_leaves_no_debt),
        scene_test(plain_jobs_do_not_starve),
        scene_test(plain_jobs_keep_their_order),
        scene_test(flooding_and_calling_everything_in_gain_nothing),
        scene_test(a_lone_distant_job_gets_its_user_s_share),
        scene_test(one_long_plain_job_gets_the_plain_share),
        scene_test(calling_a_job_in_gains_no_weight_over_another_user),
        scene_test(a_job_that_must_finish_does),
        scene_test(a_wide_job_gets_its_slots),
        scene_test(three_jobs_do_not_pass_a_slot_round_in_a_circle),
        scene_test(jobs_that_are_requeued_in_turn_both_finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
