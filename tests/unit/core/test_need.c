/* How need passes from whatever waits to the jobs that it waits for. */
#include "core/need.h"
#include "scene.h"

#define OTHER (UID + 1)
#define TIES_MAX 8

static Tie *ties[TIES_MAX];
static size_t tie_count;

static size_t tie(TieKind kind, Job *waiter, Job *job) {
    ties[tie_count] = core_tie(core, kind, waiter, job);
    settle();
    return tie_count++;
}

static void untie(size_t index) {
    ties[index] = core_untie(core, ties[index]);
    settle();
}

static int close_scene(void **state) {
    while (tie_count > 0)
        core_untie(core, ties[--tie_count]);
    return scene_close(state);
}

static Job *submit_after(Job *earlier, const char *subject) {
    core_set_draining(core, true, now);
    Job *job = submit(.subject = subject);
    core_depend(core, job, earlier, DEPENDENCY_SUCCESS, now);
    core_set_draining(core, false, now);
    settle();
    return job;
}

static void need_passes_down_a_chain_and_is_taken_back(void **state) {
    scene_open("context", 1);
    Job *rival = submit(.subject = "rival"), *first = submit(.subject = "a");
    context("rival", PROXIMITY_NEAR);
    context("a", PROXIMITY_DISTANT);
    Job *second = submit_after(first, NULL), *last = submit_after(second, "b");
    context("b", PROXIMITY_IN);
    assert_job(first, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(first->progress.proximity, PROXIMITY_DISTANT);
    assert_ptr_equal(job_need_tie(first)->waiter, second);
    assert_ptr_equal(job_need_window(first), last->window);

    context("b", PROXIMITY_DISTANT);
    assert_int_equal(first->need, PROXIMITY_DISTANT);
    assert_null(job_need_tie(first));
    assert_job(rival, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_plain_dependent_passes_need_only_while_it_is_awaited(void **state) {
    scene_open("context", 1);
    Job *work = submit(.subject = "a");
    context("a", PROXIMITY_DISTANT);
    Job *tidying = submit_after(work, NULL);
    assert_int_equal(work->need, PROXIMITY_DISTANT);
    size_t person = tie(TIE_PERSON, NULL, tidying);
    assert_int_equal(work->need, PROXIMITY_IN);
    untie(person);
    assert_int_equal(work->need, PROXIMITY_DISTANT);
}

static void later_news_wins(void **state) {
    scene_open("context", 1);
    Job *job = submit(.subject = "a");
    context("a", PROXIMITY_OUT);
    tie(TIE_PERSON, NULL, job);
    assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
    context("a", PROXIMITY_DISTANT);
    assert_int_equal(job->need, PROXIMITY_IN);
    context("a", PROXIMITY_OUT);
    assert_job(job, JOB_FROZEN, WHY_PROXIMITY);
    tie(TIE_PERSON, NULL, job);
    assert_int_equal(job->need, PROXIMITY_IN);
    context("a", PROXIMITY_CLOSED);
    assert_int_equal(job->progress.stop, STOP_CANCEL);
}

static void no_grace_runs_out_in_front_of_a_person(void **state) {
    scene_open("context", 1);
    Job *job = submit(.subject = "a");
    context("a", PROXIMITY_OUT);
    size_t person = tie(TIE_PERSON, NULL, job);
    pass_to(86400);
    assert_job(job, JOB_RUNNING, WHY_HAS_SLOT);
    untie(person);
    pass_to(2 * 86400);
    assert_int_equal(job->progress.stop, STOP_CANCEL);
}

static void a_circle_does_not_keep_its_own_need_up(void **state) {
    scene_open("context", 2);
    Job *a = submit(.subject = "a"), *b = submit(.subject = "a");
    context("a", PROXIMITY_DISTANT);
    tie(TIE_PIPE, a, b);
    tie(TIE_PIPE, b, a);
    size_t person = tie(TIE_PERSON, NULL, a);
    assert_int_equal(b->need, PROXIMITY_IN);
    untie(person);
    assert_int_equal(a->need, PROXIMITY_DISTANT);
    assert_int_equal(b->need, PROXIMITY_DISTANT);
}

static void closed_spares_a_job_only_while_another_subject_depends_on_it(void **state) {
    scene_open("context", 1);
    Job *shared = submit(.subject = "a"), *own = submit(.subject = "a");
    submit_after(shared, "b");
    submit_after(own, "a");
    context("a", PROXIMITY_CLOSED);
    assert_job(shared, JOB_RUNNING, WHY_HAS_SLOT);
    assert_job(own, JOB_CANCELLED, WHY_PROXIMITY);
    context("b", PROXIMITY_CLOSED);
    assert_int_equal(shared->progress.stop, STOP_CANCEL);
}

static void need_does_not_cross_to_another_user(void **state) {
    scene_open("context", 2);
    Job *theirs = submit(.uid = OTHER, .subject = "a");
    Proximity before = theirs->need;
    submit_after(theirs, "b");
    context("b", PROXIMITY_IN);
    assert_int_equal(theirs->need, before);
}

static void a_caller_lends_its_slot_once(void **state) {
    scene_open("fifo", 1);
    Job *caller = submit(), *unrelated = submit(), *first = submit(), *second = submit();
    tie(TIE_CALL, caller, first);
    tie(TIE_CALL, caller, second);
    assert_job(first, JOB_RUNNING, WHY_ON_LOAN);
    assert_int_equal(second->progress.state, JOB_QUEUED);
    finish(first, OUTCOME_SUCCESS);
    assert_job(second, JOB_RUNNING, WHY_ON_LOAN);
    finish(second, OUTCOME_SUCCESS);
    assert_job(caller, JOB_RUNNING, WHY_HAS_SLOT);
    assert_int_equal(unrelated->progress.state, JOB_QUEUED);
}

static void a_lock_thaws_its_holder_unless_that_is_paused(void **state) {
    scene_open("context", 1);
    Job *holder = submit(.subject = "a"), *waiter = submit(.subject = "b");
    context("b", PROXIMITY_IN);
    assert_job(holder, JOB_FROZEN, WHY_DISPLACED);
    size_t lock = tie(TIE_LOCK, waiter, holder);
    assert_int_equal(holder->progress.state, JOB_RUNNING);
    assert_int_equal(holder->need, PROXIMITY_IN);
    core_set_paused(core, holder, true, now);
    settle();
    assert_job(holder, JOB_FROZEN, WHY_PAUSED);
    core_set_paused(core, holder, false, now);
    untie(lock);
    assert_int_equal(holder->progress.state, JOB_FROZEN);
    assert_job(waiter, JOB_RUNNING, WHY_HAS_SLOT);
}

static void a_displaced_job_runs_while_the_slots_are_idle(void **state) {
    scene_open("context", 1);
    Job *displaced = submit(.subject = "a"), *seated = submit(.subject = "b");
    context("b", PROXIMITY_IN);
    core_set_idle(core, seated, true);
    settle();
    assert_job(displaced, JOB_RUNNING, WHY_SLOTS_IDLE);
    assert_int_equal(displaced->weight, WEIGHT_IDLE);
    core_set_idle(core, seated, false);
    settle();
    assert_job(displaced, JOB_FROZEN, WHY_DISPLACED);
}

#define need_test(function) cmocka_unit_test_teardown(function, close_scene)

int main(void) {
    const struct CMUnitTest tests[] = {
        need_test(need_passes_down_a_chain_and_is_taken_back),
        need_test(a_plain_dependent_passes_need_only_while_it_is_awaited),
        need_test(later_news_wins),
        need_test(no_grace_runs_out_in_front_of_a_person),
        need_test(a_circle_does_not_keep_its_own_need_up),
        need_test(closed_spares_a_job_only_while_another_subject_depends_on_it),
        need_test(need_does_not_cross_to_another_user),
        need_test(a_caller_lends_its_slot_once),
        need_test(a_lock_thaws_its_holder_unless_that_is_paused),
        need_test(a_displaced_job_runs_while_the_slots_are_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
