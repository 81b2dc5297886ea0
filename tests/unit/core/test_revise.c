/* New terms for a job that is already in the core. */
#include "base/random.h"
#include "scene.h"

#define KEEP ((Renewal){})
#define NEW_WINDOW ((Renewal){.window = true})
#define NEW_PLACE ((Renewal){.place = true})

#define STORM_JOBS 12
#define STORM_STEPS 3000

static void revise_request(Job *job, Renewal renewal, JobRequest request) {
    request.terms.cpus = request.terms.cpus ?: 1;
    core_revise(core, job, &request, renewal, now);
    settle();
}

#define revise(job, renewal, ...) revise_request(job, renewal, (JobRequest){.id = 0, __VA_ARGS__})

static void a_higher_priority_goes_first(void **state) {
    scene_open("fifo", 1);
    Job *running = submit(), *second = submit(), *third = submit();
    revise(third, KEEP, .terms.priority = 1);
    finish(running, OUTCOME_SUCCESS);
    assert_job(third, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(second, JOB_QUEUED, WHY_NO_SLOT);
}

static void another_change_keeps_the_jobs_place(void **state) {
    scene_open("fifo", 1);
    Job *running = submit(), *second = submit();
    submit();
    pass_to(5);
    revise(second, KEEP, .kind = "other", .terms.submitted_at = now);
    assert_int_equal(second->terms.submitted_at, 0);
    finish(running, OUTCOME_SUCCESS);
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_running_job_that_is_lowered_gives_way(void **state) {
    scene_open("context", 1);
    Job *first = submit(.subject = "a"), *second = submit(.subject = "b");
    revise(first, KEEP, .terms.priority = -1);
    assert_job(first, JOB_FROZEN, WHY_DISPLACED);
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_timeout_counts_from_the_start_of_the_attempt(void **state) {
    scene_open("fifo", 3);
    Job *longer = submit(.terms.timeout_usec = SECONDS(10)), *past = submit();
    Job *freed = submit(.terms.timeout_usec = SECONDS(10));
    pass_to(8);
    revise(longer, KEEP, .terms.timeout_usec = SECONDS(20));
    revise(past, KEEP, .terms.timeout_usec = SECONDS(5));
    revise(freed, KEEP);
    assert_job(past, JOB_RUNNING, WHY_TIMEOUT);
    pass_to(19.9);
    assert_job(longer, JOB_RUNNING, WHY_HAS_SLOT);
    pass_to(20);
    assert_job(longer, JOB_RUNNING, WHY_TIMEOUT);
    assert_job(freed, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_job_follows_only_its_new_subject(void **state) {
    scene_open("context", 1);
    context("bob", PROXIMITY_IN);
    Job *job = submit(.subject = "alice");
    revise(job, NEW_WINDOW, .subject = "bob");
    context("alice", PROXIMITY_CLOSED);
    assert_int_equal(job->progress.proximity, PROXIMITY_IN);
    context("bob", PROXIMITY_OUT);
    assert_job(job, JOB_FROZEN, WHY_PROXIMITY);
    revise(job, NEW_WINDOW);
    assert_null(job->window);
    assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_narrower_job_fits_beside_another(void **state) {
    scene_open("fifo", 2);
    submit();
    Job *wide = submit(.terms.cpus = 2);
    revise(wide, NEW_PLACE);
    assert_job(wide, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(core->pools[0].queued, 0);
}

static void fair_weights_follow_a_running_jobs_priority(void **state) {
    scene_open("fair", 2);
    Job *first = submit(), *second = submit();
    revise(first, KEEP, .terms.priority = 2);
    assert_float_equal(first->weight_factor, 0.8, 1e-6);
    assert_float_equal(second->weight_factor, 0.2, 1e-6);
}

static void a_change_begins_no_new_turn(void **state) {
    scene_open("token", 1);
    Job *first = submit(), *second = submit();
    for (int tenth = 1; tenth <= 6000 && !job_is_started(second); tenth++) {
        pass_to(tenth / 10.0);
        revise(first, KEEP, .terms.retries = (uint16_t)tenth);
    }
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
}

static const char *const names[] = {NULL, "a", "b"};

static void revise_at_random(Job *job, Random *random) {
    bool started = job_is_started(job);
    JobRequest request = {
        .kind = names[random_below(random, 3)],
        .subject = names[random_below(random, 3)],
        .account = names[random_below(random, 3)],
        .terms.priority = (int16_t)random_below(random, 3),
        .terms.cpus = started ? job->terms.cpus : (uint16_t)(1 + random_below(random, 2)),
        .terms.must_finish = random_below(random, 2),
    };
    revise_request(job, (Renewal){random_below(random, 2), !started}, request);
}

static void storm(const char *policy) {
    scene_open(policy, 3);
    Random random = {7};
    Job *jobs[STORM_JOBS];
    for (size_t i = 0; i < STORM_JOBS; i++)
        jobs[i] = submit(.uid = UID + i % 2);
    for (int step = 1; step <= STORM_STEPS; step++) {
        pass_to(step);
        Job **job = &jobs[random_below(&random, STORM_JOBS)];
        if (job_is_ended(*job)) {
            core_forget(core, *job, now);
            *job = submit(.uid = UID + step % 2);
        } else if (step % 5 == 0) {
            finish(*job, OUTCOME_SUCCESS);
        } else if (step % 7 == 0) {
            context(names[1 + step % 2], (Proximity)random_below(&random, PROXIMITY_CLOSED));
        } else {
            revise_at_random(*job, &random);
        }
    }
    context("a", PROXIMITY_IN);
    context("b", PROXIMITY_IN);
    for (size_t i = 0; i < (size_t)STORM_JOBS * STORM_JOBS; i++)
        finish(jobs[i % STORM_JOBS], OUTCOME_SUCCESS);
    for (size_t i = 0; i < STORM_JOBS; i++)
        assert_true(job_is_ended(jobs[i]));
    assert_int_equal(core->slots_held, 0);
    assert_int_equal(core->waiting, 0);
    assert_int_equal(core->pools[0].queued, 0);
}

static void under_each_order_jobs_that_keep_changing_all_end(void **state) {
    const char *policies[] = {"adaptive", "combined", "context", "fair", "fifo", "hrrn", "token"};
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        storm(policies[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(a_higher_priority_goes_first),
        scene_test(another_change_keeps_the_jobs_place),
        scene_test(a_running_job_that_is_lowered_gives_way),
        scene_test(a_timeout_counts_from_the_start_of_the_attempt),
        scene_test(a_job_follows_only_its_new_subject),
        scene_test(a_narrower_job_fits_beside_another),
        scene_test(fair_weights_follow_a_running_jobs_priority),
        scene_test(a_change_begins_no_new_turn),
        scene_test(under_each_order_jobs_that_keep_changing_all_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
