/* How the adaptive order ranks requests. A job's kind is its run time in seconds. */
#include "base/memory.h"
#include "core/need.h"
#include "core/order.h"
#include "core/predict/predictor.h"

#include "scene.h"

static Job *submit_for(const char *subject, int seconds) {
    CLEANUP(freep) char *kind = string_format("%d", seconds);
    Job *job = submit(.subject = subject, .kind = kind);
    /* Nothing else reads this, and play() ends the job by it. */
    job->terms.expect_usec = SECONDS(seconds);
    return job;
}

static void play(int seconds) {
    for (int i = 0; i < seconds; i++) {
        pass_to(usec_to_seconds(now) + 1);
        list_foreach (Job, job, &core->started, started) {
            if (job->progress.state == JOB_RUNNING && job_attempt_usec(job, now) >= job->terms.expect_usec)
                core_exited(core, job, OUTCOME_SUCCESS, now, now);
        }
        settle();
    }
}

/* Teaches the run times, and that subjects stay in for `patience` seconds. Then a, b and c come in. */
static void open_taught(uint32_t slots, int patience) {
    static const int lengths[] = {2, 10, 30, 60};
    scene_open("adaptive", slots);
    for (int i = 0; i < 40; i++) {
        double began = usec_to_seconds(now);
        int seconds = lengths[i % 4];
        context("past", PROXIMITY_IN);
        Job *job = submit_for("past", seconds);
        pass_to(began + seconds);
        finish(job, OUTCOME_SUCCESS);
        pass_to(began + patience);
        context("past", PROXIMITY_CLOSED);
    }
    context("a", PROXIMITY_IN);
    context("b", PROXIMITY_IN);
    context("c", PROXIMITY_IN);
}

#define assert_runs(job) assert_job(job, JOB_RUNNING, WHY_HAS_SLOT)
#define assert_done(job) assert_job(job, JOB_DONE, WHY_EXITED)

static void the_request_with_least_work_goes_first_though_its_job_is_longer(void **state) {
    open_taught(1, 10000);
    Job *first = submit_for("a", 10);
    for (int i = 0; i < 40; i++)
        submit_for("a", 10);
    Job *lone = submit_for("b", 30);
    play(30);
    assert_done(lone);
    assert_runs(first);
}

static void a_request_s_longest_job_starts_first_though_it_came_last(void **state) {
    open_taught(2, 10000);
    Job *last_short = NULL;
    for (int i = 0; i < 6; i++)
        last_short = submit_for("a", 10);
    Job *longest = submit_for("a", 60);
    play(60);
    assert_done(longest);
    assert_done(last_short);
}

static void priority_orders_a_request_s_jobs_before_length(void **state) {
    open_taught(1, 10000);
    Job *first = submit_for("a", 60), *second = submit_for("a", 60);
    Job *wanted = submit(.subject = "a", .kind = "2", .terms.priority = 1);
    finish(first, OUTCOME_SUCCESS);
    assert_runs(wanted);
    assert_job(second, JOB_QUEUED, WHY_NO_SLOT);
}

static void the_head_of_the_longest_chain_starts_first(void **state) {
    open_taught(1, 10000);
    Job *blocker = submit_for("b", 2), *independent = submit_for("a", 30);
    Job *head = submit_for(NULL, 2), *middle = submit_for("a", 2), *tail = submit_for("a", 60);
    core_depend(core, middle, head, DEPENDENCY_SUCCESS, now);
    core_depend(core, tail, middle, DEPENDENCY_SUCCESS, now);
    settle();
    finish(blocker, OUTCOME_SUCCESS);
    assert_runs(head);
    assert_job(independent, JOB_QUEUED, WHY_NO_SLOT);
}

static void jobs_that_wait_for_others_count_to_their_request(void **state) {
    open_taught(1, 10000);
    Job *head = submit_for("a", 2), *tails[5];
    for (size_t i = 0; i < COUNT_OF(tails); i++)
        core_depend(core, tails[i] = submit_for("a", 60), head, DEPENDENCY_SUCCESS, now);
    Job *lone = submit_for("b", 30);
    assert_runs(lone);
    for (size_t i = 0; i < COUNT_OF(tails); i++)
        core_cancel(core, tails[i], WHY_CANCELLED, 0, now);
    settle();
    assert_runs(head);
}

/* The jobs' windows grow older, and no work is done. */
static void sit_out(Job **jobs, size_t count, int seconds) {
    for (size_t i = 0; i < count; i++)
        core_set_paused(core, jobs[i], true, now);
    settle();
    pass_to(usec_to_seconds(now) + seconds);
    for (size_t i = 0; i < count; i++)
        core_set_paused(core, jobs[i], false, now);
}

/* Returns a job that has less work than b's, but too little time for it. */
static Job *submit_late_and_timely(Job **ret_timely) {
    open_taught(1, 200);
    Job *late = submit_for("a", 30);
    sit_out(&late, 1, 190);
    *ret_timely = submit(.subject = "b", .kind = "new", .terms.estimate_usec = SECONDS(100));
    return late;
}

static void late_work_yields_to_equally_needed_work_that_can_be_in_time(void **state) {
    Job *timely, *late = submit_late_and_timely(&timely);
    assert_runs(timely);
    finish(timely, OUTCOME_SUCCESS);
    assert_runs(late);
}

static void a_job_that_a_person_awaits_is_never_too_late(void **state) {
    Job *timely, *late = submit_late_and_timely(&timely);
    Tie *person = core_tie(core, TIE_PERSON, NULL, late);
    settle();
    assert_runs(late);
    core_untie(core, person);
    settle();
    assert_runs(timely);
}

static void a_request_that_can_wait_lets_one_go_that_cannot(void **state) {
    open_taught(1, 1000);
    Job *pressed[] = {submit_for("a", 60), submit_for("a", 60), submit_for("a", 60), submit_for("a", 30)};
    sit_out(pressed, COUNT_OF(pressed), 700);
    Job *blocker = submit_for("c", 10), *relaxed = submit_for("b", 60);
    submit_for("b", 60);
    submit_for("b", 60);
    play(10);
    assert_done(blocker);
    assert_runs(pressed[0]);
    assert_job(relaxed, JOB_QUEUED, WHY_NO_SLOT);
}

static size_t count_done(Job **jobs, size_t count) {
    size_t done = 0;
    for (size_t i = 0; i < count; i++)
        done += jobs[i]->progress.state == JOB_DONE;
    return done;
}

static void thousands_of_jobs_hold_nobody_up(void **state) {
    open_taught(4, 10000);
    for (int i = 0; i < 3000; i++)
        submit_for("a", 2);
    for (int i = 0; i < 10; i++) {
        Job *job = submit_for("b", 60);
        play(60);
        assert_done(job);
    }
}

static void large_requests_share_a_tenth_of_the_slots_under_a_stream_of_small_ones(void **state) {
    open_taught(4, 10000);
    Job *first[2000], *second[2000];
    for (size_t i = 0; i < COUNT_OF(first); i++) {
        first[i] = submit_for("a", 10);
        second[i] = submit_for("b", 10);
    }
    for (int i = 0; i < 1200; i++) {
        CLEANUP(freep) char *subject = string_format("small%d", i);
        context(subject, PROXIMITY_IN);
        submit_for(subject, 10);
        play(2);
    }
    /* A tenth of 4 slots for 2,400 seconds is 96 jobs. */
    assert_in_range(count_done(first, COUNT_OF(first)), 35, 65);
    assert_in_range(count_done(second, COUNT_OF(second)), 35, 65);
}

static void a_request_s_windows_are_one_lesson(void **state) {
    scene_open("adaptive", 1);
    context("a", PROXIMITY_IN);
    for (int i = 0; i < 20; i++)
        submit_for("a", i % 2 ? 10 : 30);
    pass_to(100);
    context("a", PROXIMITY_CLOSED);
    assert_float_equal(predict_forecast(submit_for("b", 10)->kind)->stays, 1, 0.01);
}

static void assert_explains(const Job *job, const char *words) {
    CLEANUP(freep) char *text = core->order->type->explain(core->order, job, now);
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in: %s", words, text);
}

static void why_gives_the_size_and_the_chance_of_a_request(void **state) {
    open_taught(2, 10000);
    Job *job = submit_for("a", 60);
    assert_explains(job, "From 10 recent runs of its kind");
    assert_explains(job, "It is needed now, and 100% likely to be in time");
    for (int i = 0; i < 9; i++)
        submit_for("a", 60);
    assert_explains(job, "Its request has 10 jobs left");
    assert_explains(job, "about 10 min of work, and could all end in 5 min");
    Tie *person = core_tie(core, TIE_PERSON, NULL, job);
    settle();
    assert_explains(job, "never too late");
    core_untie(core, person);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(the_request_with_least_work_goes_first_though_its_job_is_longer),
        scene_test(a_request_s_longest_job_starts_first_though_it_came_last),
        scene_test(priority_orders_a_request_s_jobs_before_length),
        scene_test(the_head_of_the_longest_chain_starts_first),
        scene_test(jobs_that_wait_for_others_count_to_their_request),
        scene_test(late_work_yields_to_equally_needed_work_that_can_be_in_time),
        scene_test(a_job_that_a_person_awaits_is_never_too_late),
        scene_test(a_request_that_can_wait_lets_one_go_that_cannot),
        scene_test(thousands_of_jobs_hold_nobody_up),
        scene_test(large_requests_share_a_tenth_of_the_slots_under_a_stream_of_small_ones),
        scene_test(a_request_s_windows_are_one_lesson),
        scene_test(why_gives_the_size_and_the_chance_of_a_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
