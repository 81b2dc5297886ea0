#include <math.h>

#include "core/berg.h"
#include "scene.h"

#define MACHINES 4
#define TASKS 7
#define assert_near(value, wanted) assert_true(fabs((value) - (wanted)) < 1e-5)

/* The paper's Table 1. A CPU does five units of length in a second. */
static const struct Task {
    JobClass class;
    double length, expected;
} tasks[TASKS] = {
    {CLASS_TIME, 2000, 200},     {CLASS_TIME, 1500, 100},       {CLASS_TIME, 1000, 70},
    {CLASS_TIME, 2500, 250},     {CLASS_BANDWIDTH, 1000, 1000}, {CLASS_BANDWIDTH, 1500, 1500},
    {CLASS_BANDWIDTH, 400, 600},
};

static void open_machines(int64_t slots) {
    const PoolTerms pools[MACHINES] = {
        {"a", .slots = slots, .speed = 4, .memory_bytes = 2048, .bandwidth = 500},
        {"b", .slots = slots, .speed = 2, .memory_bytes = 1024, .bandwidth = 2000},
        {"c", .slots = slots, .speed = 1, .memory_bytes = 512, .bandwidth = 1000},
        {"d", .slots = slots, .speed = 3, .memory_bytes = 4096, .bandwidth = 1500},
    };
    scene_open("berg", (uint32_t)(MACHINES * slots));
    core_set_pools(core, pools, MACHINES);
}

static JobTerms terms_of(const struct Task *task) {
    return (JobTerms){.class = task->class,
                      .estimate_usec = SECONDS(task->length / 5),
                      .expect_usec = task->class == CLASS_TIME ? SECONDS(task->expected) : 0,
                      .bandwidth = task->class == CLASS_BANDWIDTH ? (int64_t)task->expected : 0};
}

static double justice_on(const struct Task *task, const Pool *pool) {
    JobTerms terms = terms_of(task);
    return justice_of_run(&terms, SECONDS(task->length / 5 / pool->terms.speed),
                          (double)pool->terms.bandwidth);
}

static void pools_are_normalised_and_measured_from_each_class(void **state) {
    static const double vectors[MACHINES][AXIS_COUNT] = {
        {1, 0.428571, 0}, {0.333333, 0.142857, 1}, {0, 0, 0.333333}, {0.666667, 1, 0.666667}};
    static const double from_time[] = {0.487811, 0.881068, 0.719568, 1.014342},
                        from_bandwidth[] = {0.890081, 0.504357, 0.397213, 0.895669};
    open_machines(1);
    Job *timed = submit(), *networked = submit(.terms.bandwidth = 1);
    for (size_t i = 0; i < MACHINES; i++) {
        for (Axis axis = 0; axis < AXIS_COUNT; axis++)
            assert_near(berg_pool_vector(core, &core->pools[i]).of[axis], vectors[i][axis]);
        assert_near(berg_distance(core, &core->pools[i], timed), from_time[i]);
        assert_near(berg_distance(core, &core->pools[i], networked), from_bandwidth[i]);
    }
}

static void justice_is_half_the_logarithm_of_the_ratio(void **state) {
    assert_near(justice_of(1, 1), 0);
    assert_near(justice_of(2, 1), 0.346574);
    assert_near(justice_of(1, 2), -0.346574);
    assert_true(isnan(justice_of_run(&(JobTerms){}, SECONDS(1), 100)));
    assert_true(isnan(justice_of_run(&(JobTerms){.bandwidth = 100}, SECONDS(1), 0)));
}

/* Jobs end in the given order while some wait. One written ~N ends at the same instant as the next. */
static void assert_placed(bool expecting, const int *ends, const int *machines, double system,
                          double shortfall) {
    Job *jobs[TASKS];
    for (size_t i = 0; i < TASKS; i++)
        jobs[i] = submit(.kind = (char[]){(char)('0' + i), 0},
                         .terms = expecting ? terms_of(&tasks[i]) : (JobTerms){.class = tasks[i].class});
    int placed[TASKS];
    for (size_t i = 0, ended = 0; i < TASKS; i++) {
        while (jobs[i]->progress.state == JOB_QUEUED) {
            int end = ends[ended++];
            core_exited(core, jobs[end < 0 ? ~end : end], OUTCOME_SUCCESS, now, now);
            if (end >= 0)
                settle();
        }
        placed[i] = jobs[i]->progress.pool - 1;
        double justice = justice_on(&tasks[i], &core->pools[placed[i]]);
        system -= fabs(justice);
        shortfall -= fmax(-justice, 0);
    }
    assert_memory_equal(placed, machines, sizeof(placed));
    assert_near(system, 0);
    assert_near(shortfall, 0);
}

static void by_distance_alone_a_whole_class_lands_on_one_machine(void **state) {
    open_machines(TASKS);
    assert_placed(false, (int[TASKS]){}, (int[]){0, 0, 0, 0, 2, 2, 2}, 1.46337, 0.202733);
}

static void a_machine_that_meets_the_expectation_goes_first(void **state) {
    open_machines(TASKS);
    assert_placed(true, (int[TASKS]){}, (int[]){0, 0, 0, 0, 2, 1, 2}, 1.404478, 0);
}

static void by_distance_alone_with_one_task_to_a_machine(void **state) {
    open_machines(1);
    assert_placed(false, (int[]){~0, 2, 3}, (int[]){0, 2, 1, 3, 1, 0, 3}, 2.630975, 1.276949);
}

static void by_expectation_with_one_task_to_a_machine(void **state) {
    open_machines(1);
    assert_placed(true, (int[]){~0, 1, 4}, (int[]){0, 3, 2, 1, 3, 0, 3}, 2.081669, 1.074217);
}

static void run_for(Job *job, double seconds) {
    pass_to(usec_to_seconds(now) + seconds);
    finish(job, OUTCOME_SUCCESS);
}

static void a_kind_s_measured_use_gives_its_class(void **state) {
    open_machines(2);
    Job *first = submit(.kind = "fetch");
    assert_int_equal(berg_class(first), CLASS_TIME);
    core_measure(core, first, (Demand){0.1f, 0, 1e7f}, now);
    run_for(first, 1);
    assert_int_equal(submit(.kind = "fetch")->progress.pool, 3);
    assert_int_equal(submit(.kind = "fetch", .terms.class = CLASS_TIME)->progress.pool, 1);
}

static void feedback_is_bounded_and_fades(void **state) {
    open_machines(2);
    JobRequest request = {.kind = "fetch", .terms.bandwidth = 1000};
    Job *job = submit_request(request);
    assert_int_equal(job->progress.pool, 3);
    assert_int_equal(job->weight, 100);
    for (int i = 0; i < 20; i++) {
        core_measure(core, job, (Demand){.bandwidth = 1}, now);
        assert_int_equal(job->weight, 200);
        run_for(job, 1);
        job = submit_request(request);
    }
    assert_int_equal(job->progress.pool, 2);
    assert_in_range(job->weight, 195, 200);
    for (int i = 0; i < 20; i++) {
        core_measure(core, job, (Demand){.bandwidth = 1000}, now);
        run_for(job, 1);
        job = submit_request(request);
    }
    assert_int_equal(job->progress.pool, 3);
    assert_int_equal(job->weight, 100);
}

static void copy_model(const SavedModel *model, void *predictor) {
    predictor_restore(predictor, model);
}

static void run_times_are_learned_by_pool_and_kept(void **state) {
    open_machines(1);
    Predictor *restored = predictor_new();
    predictor_visit_changes(core->predictor, copy_model, restored);
    for (int i = 0; i < 20; i++)
        run_for(submit(.kind = "k", .pool = 1, .terms.pinned = true), 10);
    Job *job = submit(.kind = "k", .pool = 2, .terms.pinned = true);
    assert_in_range(predict_service_usec(job, 0), SECONDS(34), SECONDS(48));
    assert_in_range(pool_run_usec(core, &core->pools[1], job), SECONDS(17), SECONDS(24));
    for (int i = 0; i < 8; i++, job = submit(.kind = "k", .pool = 2, .terms.pinned = true))
        run_for(job, 5);
    assert_in_range(pool_run_usec(core, &core->pools[0], job), SECONDS(9.5), SECONDS(10.5));
    assert_in_range(pool_run_usec(core, &core->pools[1], job), SECONDS(5), SECONDS(5.5));

    predictor_visit_changes(core->predictor, copy_model, restored);
    assert_int_equal(predict_pool_usec(predictor_hold_kind(restored, UID, "k"), "b", 0),
                     predict_pool_usec(job->kind, "b", 0));
    predictor_free(restored);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(pools_are_normalised_and_measured_from_each_class),
        cmocka_unit_test(justice_is_half_the_logarithm_of_the_ratio),
        scene_test(by_distance_alone_a_whole_class_lands_on_one_machine),
        scene_test(a_machine_that_meets_the_expectation_goes_first),
        scene_test(by_distance_alone_with_one_task_to_a_machine),
        scene_test(by_expectation_with_one_task_to_a_machine),
        scene_test(a_kind_s_measured_use_gives_its_class),
        scene_test(feedback_is_bounded_and_fades),
        scene_test(run_times_are_learned_by_pool_and_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
