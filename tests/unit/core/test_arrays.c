/* Arrays, and the dependencies on a failure and on a start. */
#include "core/array.h"
#include "core/ties.h"
#include "scene.h"

#define ARRAY 1000000

static Array *submit_array(size_t count, int64_t cap, const char *subject, Job **tasks) {
    for (size_t i = 0; i < count; i++) {
        JobRequest request = {ARRAY + 1 + i, UID, .subject = subject, .array = ARRAY, .terms.cpus = 1};
        tasks[i] = core_submit(core, &request, now);
    }
    core_set_array_cap(core, tasks[0]->array, cap);
    settle();
    return tasks[0]->array;
}

static Job *submit_after(Job *earlier, Dependency dependency, const char *subject) {
    static JobId last = 2 * (JobId)ARRAY;
    Job *job = core_submit(core, &(JobRequest){++last, UID, .subject = subject, .terms.cpus = 1}, now);
    core_depend(core, job, earlier, dependency, now);
    settle();
    return job;
}

static void dependents_are_judged_when_the_last_task_ends(void **state) {
    scene_open("context", 8);
    Job *tasks[3];
    Job *whole = &submit_array(3, 2, NULL, tasks)->whole;
    Job *success = submit_after(whole, DEPENDENCY_SUCCESS, NULL);
    Job *failure = submit_after(whole, DEPENDENCY_FAILURE, NULL);
    Job *start = submit_after(whole, DEPENDENCY_START, NULL);
    Job *of_one = submit_after(tasks[1], DEPENDENCY_FAILURE, NULL);
    core_set_paused(core, tasks[0], true, now);
    settle();
    assert_job(tasks[2], JOB_QUEUED, WHY_ARRAY);
    assert_job(start, JOB_QUEUED, WHY_DEPENDENCY);

    core_exited(core, tasks[1], OUTCOME_SUCCESS, now, now);
    assert_job(of_one, JOB_CANCELLED, WHY_DEPENDENCY_SUCCEEDED);
    assert_int_equal(core_advance(core, now), now);
    core_advance(core, now);
    assert_job(start, JOB_RUNNING, WHY_HAS_SLOT);

    core_exited(core, tasks[2], OUTCOME_LOST, now, now);
    core_forget(core, tasks[2], now);
    assert_job(success, JOB_QUEUED, WHY_DEPENDENCY);
    core_exited(core, tasks[0], OUTCOME_SUCCESS, now, now);
    core_advance(core, now);
    assert_job(success, JOB_CANCELLED, WHY_DEPENDENCY_FAILED);
    assert_int_equal(success->progress.other, ARRAY);
    assert_job(failure, JOB_RUNNING, WHY_HAS_SLOT);
}

static void need_passes_through_with_one_tie_for_each_dependent(void **state) {
    scene_open("context", 1);
    context("ann", PROXIMITY_OUT);
    context("bob", PROXIMITY_IN);
    Job *tasks[50], *dependents[20];
    Array *array = submit_array(COUNT_OF(tasks), NO_LIMIT, "ann", tasks);
    assert_null(tasks[49]->ties);
    for (size_t i = 0; i < COUNT_OF(dependents); i++)
        dependents[i] = submit_after(&array->whole, DEPENDENCY_SUCCESS, "bob");
    assert_int_equal(tasks[0]->user->dependencies, COUNT_OF(dependents));
    assert_int_equal(job_waiter_ties(tasks[49])->count, 1);
    assert_job(tasks[0], JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(tasks[49]->need, PROXIMITY_IN);
    assert_ptr_equal(job_need_tie(tasks[49])->waiter, dependents[0]);

    context("bob", PROXIMITY_DISTANT);
    assert_int_equal(tasks[49]->need, PROXIMITY_DISTANT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(dependents_are_judged_when_the_last_task_ends),
        scene_test(need_passes_through_with_one_tie_for_each_dependent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
