/* The steps of a shortage of memory, and the choice of a job to give up. */
#include "scene.h"

#include "base/macro.h"
#include "core/shortage.h"

#define OTHER (UID + 1)
#define MIB(count) ((int64_t)(count) << 20)

static const MemoryReading low = {MIB(4000), MIB(40), MIB(200), .stalled_at = SECONDS(1000)};
static const MemoryReading plenty = {MIB(4000), MIB(2000), MIB(200), .stalled_at = SECONDS(1000)};

#define assert_relief(reading, seconds, wanted)                                                              \
    assert_int_equal(shortage_observe(&shortage, &(reading), SECONDS(10), SECONDS(seconds)), wanted)
#define choose(...) shortage_choose((Holding[]){__VA_ARGS__}, COUNT_OF(((Holding[]){__VA_ARGS__})), &low)

static void a_lasting_shortage_costs_one_job_at_a_time(void **state) {
    Shortage shortage = {};
    MemoryReading waiting = low;
    waiting.giving_up = true;
    assert_relief(plenty, 0, RELIEF_NONE);
    assert_relief(low, 1, RELIEF_RECLAIM);
    assert_relief(low, 10, RELIEF_RECLAIM);
    assert_relief(low, 11, RELIEF_GIVE_UP);
    assert_relief(waiting, 20, RELIEF_RECLAIM);
    assert_relief(low, 21, RELIEF_RECLAIM);
    assert_relief(low, 22, RELIEF_GIVE_UP);
    assert_relief(plenty, 23, RELIEF_HOLD);
    assert_relief(plenty, 24, RELIEF_NONE);
    assert_relief(low, 25, RELIEF_RECLAIM);
    assert_int_equal(shortage_observe(&shortage, &low, 0, SECONDS(500)), RELIEF_RECLAIM);
}

static void a_single_stall_costs_no_job(void **state) {
    Shortage shortage = {};
    MemoryReading once = low;
    once.stalled_at = SECONDS(1);
    assert_relief(once, 6, RELIEF_RECLAIM);
    assert_relief(once, 7, RELIEF_HOLD);
    assert_relief(once, 16, RELIEF_NONE);
}

static void reclaim_gets_more_time_but_not_for_ever(void **state) {
    Shortage shortage = {};
    MemoryReading reclaiming = low;
    reclaiming.reclaiming = true;
    assert_relief(reclaiming, 0, RELIEF_RECLAIM);
    assert_relief(reclaiming, 19, RELIEF_RECLAIM);
    assert_relief(reclaiming, 20, RELIEF_GIVE_UP);
}

static void the_hogs_user_loses_their_least_needed_job(void **state) {
    scene_open("context", 8);
    Job *in = submit(.subject = "in"), *plain = submit(), *lowly = submit(.terms.priority = -1),
        *distant = submit(.subject = "distant"), *out = submit(.subject = "out"),
        *others = submit(.uid = OTHER, .subject = "distant", .terms.priority = -9);
    context("in", PROXIMITY_IN);
    context("out", PROXIMITY_OUT);
    Holding hog = {in, MIB(900)}, innocent = {others, MIB(800)};
    assert_ptr_equal(choose(hog, {distant, MIB(90)}, innocent, {out, MIB(20)}), out);
    assert_ptr_equal(choose(hog, {distant, MIB(90)}, innocent, {out, MIB(19)}, {lowly, MIB(90)}), distant);
    assert_ptr_equal(choose(hog, {plain, MIB(99)}, innocent, {lowly, MIB(90)}), lowly);
    assert_ptr_equal(choose(hog, innocent, {plain, MIB(99)}), plain);
    assert_ptr_equal(choose(hog, innocent), in);
    assert_ptr_equal(choose({in, MIB(500)}, innocent, {plain, MIB(500)}), plain);
    core_cancel(core, in, WHY_CANCELLED, 0, now);
    assert_null(choose(hog, innocent, {plain, MIB(99)}));
}

static void nobody_pays_for_memory_that_is_declared_or_not_a_jobs(void **state) {
    scene_open("context", 8);
    Job *declared = submit(.terms.memory_bytes = MIB(3000)), *others = submit(.uid = OTHER);
    assert_null(choose({others, MIB(900)}));
    assert_null(choose({declared, MIB(3000)}, {others, MIB(900)}));
    assert_ptr_equal(choose({declared, MIB(2500)}, {others, MIB(1200)}), others);
}

static void give_up(Job *job, bool may_requeue) {
    core_give_up(core, job, may_requeue, now);
    assert_int_equal(job_action(job), ACTION_STOP);
    core_exited(core, job, OUTCOME_STOPPED, now, now);
}

static void a_job_that_must_finish_is_requeued_but_not_for_ever(void **state) {
    scene_open("context", 8);
    Job *plain = submit(), *attached = submit(.terms.must_finish = true),
        *keen = submit(.terms.must_finish = true);
    for (int i = 0; i < 2; i++) {
        core_set_pressed(core, true, now);
        give_up(keen, true);
        assert_job(keen, JOB_QUEUED, WHY_PRESSURE);
        core_set_pressed(core, false, now);
        settle();
    }
    give_up(keen, true);
    give_up(plain, true);
    give_up(attached, false);
    assert_job(keen, JOB_CANCELLED, WHY_GIVEN_UP);
    assert_job(plain, JOB_CANCELLED, WHY_GIVEN_UP);
    assert_job(attached, JOB_CANCELLED, WHY_GIVEN_UP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lasting_shortage_costs_one_job_at_a_time),
        cmocka_unit_test(a_single_stall_costs_no_job),
        cmocka_unit_test(reclaim_gets_more_time_but_not_for_ever),
        scene_test(the_hogs_user_loses_their_least_needed_job),
        scene_test(nobody_pays_for_memory_that_is_declared_or_not_a_jobs),
        scene_test(a_job_that_must_finish_is_requeued_but_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
