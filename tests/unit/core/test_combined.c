#include "base/memory.h"
#include "base/random.h"
#include "core/order.h"
#include "scene.h"

static void jobs_take_turns_within_the_highest_class(void **state) {
    scene_open("combined", 1);
    Job *far = submit(.subject = "far"), *a = submit(), *b = submit();
    pass_to(30);
    assert_int_equal(progress_run_usec(&far->progress, now), 0);
    assert_in_range(progress_run_usec(&a->progress, now), SECONDS(19), SECONDS(21));
    assert_in_range(progress_run_usec(&b->progress, now), SECONDS(9), SECONDS(11));

    context("far", PROXIMITY_IN);
    pass_to(40);
    assert_int_equal(progress_run_usec(&far->progress, now), SECONDS(10));
    context("far", PROXIMITY_OUT);
    assert_job(far, JOB_FROZEN, WHY_PROXIMITY);
    context("far", PROXIMITY_CLOSED);
    assert_int_equal(job_action(far), ACTION_STOP);
}

static void waiting_raises_a_weight_but_not_to_that_of_the_next_class(void **state) {
    scene_open("combined", 3);
    core_set_draining(core, true, now);
    Job *oldest = submit(.terms.estimate_usec = SECONDS(10));
    pass_to(990);
    Job *older = submit(.terms.estimate_usec = SECONDS(10));
    pass_to(1000);
    core_set_draining(core, false, now);
    Job *fresh = submit(.terms.estimate_usec = SECONDS(10));
    assert_int_equal(fresh->weight, 100);
    assert_int_equal(older->weight, 200);
    assert_int_equal(oldest->weight, 800);
}

static const char *const policies[] = {"token", "token-unit",  "hrrn",    "fair",
                                       "hpjf",  "fifo-cancel", "combined"};

static void end_attempt(Job *job) {
    finish(job, job_action(job) == ACTION_STOP ? OUTCOME_STOPPED : OUTCOME_SUCCESS);
}

static void disturb(Random *random, Job **place) {
    const char *subject = (const char *[]){"a", "b", "c"}[random_below(random, 3)];
    Job *job = *place;
    if (!job) {
        JobTerms terms = {.cpus = (uint16_t)(1 + random_below(random, 6) / 5 * random_below(random, 5))};
        terms.priority = (int16_t)(random_below(random, 5) / 4);
        terms.preempt = (Preempt)(random_below(random, 6) % 4 % 3);
        terms.estimate_usec = SECONDS(random_below(random, 4));
        *place = submit(.uid = UID + random_below(random, 3),
                        .subject = random_below(random, 2) ? subject : NULL, .terms = terms);
        return;
    }
    uint32_t event = random_below(random, 8);
    if (job_is_ended(job))
        core_forget(core, TAKE(*place), now);
    else if (event == 0)
        core_set_paused(core, job, !job->progress.paused, now);
    else if (event == 1)
        core_set_proximity(core, job->user->uid, subject, (Proximity)random_below(random, PROXIMITY_COUNT),
                           now);
    else if (event == 2)
        core_measure(core, job, (Demand){.cpus = (float)random_below(random, 4)}, now);
    else if (event == 3)
        core_cancel(core, job, WHY_CANCELLED, 0, now);
    else if (job->progress.state == JOB_RUNNING)
        end_attempt(job);
    settle();
}

/* Only jobs that the core runs can end, so one that an order has lost would be left over. */
static void no_job_is_lost_among_random_events_and_changes_of_policy(void **state) {
    for (uint64_t seed = 0; seed < 70; seed++) {
        Random random = {seed};
        Job *jobs[40] = {};
        scene_open(policies[seed % COUNT_OF(policies)], 1 + random_below(&random, 4));
        core->frozen_max = seed % 2 ? random_below(&random, 5) : core->frozen_max;
        for (int step = 1; step < 1000; step++) {
            if (step % 250 == 0) {
                Policy policy = shipped_policy(policies[random_below(&random, COUNT_OF(policies))]);
                core_set_policy(core, &policy, now);
            }
            disturb(&random, &jobs[random_below(&random, COUNT_OF(jobs))]);
            pass_to(usec_to_seconds(now) + random_between(&random, 0.01, 0.2));
            assert_true(core->slots_held <= core->slots);
            assert_true(core->slots_held > 0 || core->waiting == 0);
        }
        for (size_t round = 0; core->waiting > 0; round++) {
            assert_true(round < 2 * COUNT_OF(jobs));
            for (size_t i = 0; i < COUNT_OF(jobs); i++)
                if (jobs[i] && jobs[i]->progress.state == JOB_RUNNING)
                    end_attempt(jobs[i]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(jobs_take_turns_within_the_highest_class),
        scene_test(waiting_raises_a_weight_but_not_to_that_of_the_next_class),
        scene_test(no_job_is_lost_among_random_events_and_changes_of_policy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
