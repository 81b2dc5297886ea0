#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "plan/slots.h"

#define SECOND USEC_PER_SEC

static const SlotPool pools[] = {{.slots = 1, 1, 1, 10}, {.slots = 2, 2, 2, 1}};

/* Four tasks of 6 s: each takes 6 s for 60 in the first pool, and 12 s for 12 in the second. */
static void check(LimitType type, int64_t limit, uint64_t allowed, usec_t time, int64_t cost) {
    SlotTask tasks[4];
    for (size_t i = 0; i < COUNT_OF(tasks); i++)
        tasks[i] = (SlotTask){6 * SECOND, allowed};
    TimeCost total = slots_plan(&(SlotStage){tasks, 4, pools, 2}, 1, (PlanLimit){type, limit});
    assert_int_equal(total.time, time);
    assert_int_equal(total.cost, cost);
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        size_t beside = 0;
        for (size_t j = 0; j < COUNT_OF(tasks); j++)
            beside += tasks[j].pool == tasks[i].pool && tasks[j].start == tasks[i].start;
        assert_true(beside <= pools[tasks[i].pool].slots && tasks[i].start + tasks[i].time <= time);
        cost -= tasks[i].cost;
    }
    assert_int_equal(cost, 0);
}

static void tasks_take_turns_in_the_slots(void **state) {
    check(LIMIT_BUDGET, 143, 3, 24 * SECOND, 48);
    check(LIMIT_BUDGET, 144, 3, 12 * SECOND, 144);
    check(LIMIT_DEADLINE, 24 * SECOND, 3, 24 * SECOND, 48);
    check(LIMIT_DEADLINE, 23 * SECOND, 3, 12 * SECOND, 144);
}

static void what_cannot_fit_gets_the_nearest_plan(void **state) {
    check(LIMIT_BUDGET, -5, 3, 24 * SECOND, 48);
    check(LIMIT_DEADLINE, SECOND, 3, 12 * SECOND, 144);
}

static void a_task_keeps_to_its_pools(void **state) {
    check(LIMIT_BUDGET, 48, 1, 24 * SECOND, 240);
}

static void money_goes_to_the_stage_where_it_saves_most(void **state) {
    SlotTask small = {2 * SECOND, 3}, large = {3 * SECOND, 3};
    const SlotStage stages[] = {{&small, 1, pools, 2}, {&large, 1, pools, 2}};
    TimeCost total = slots_plan(stages, 2, (PlanLimit){LIMIT_BUDGET, 34});
    assert_int_equal(total.time, 7 * SECOND);
    assert_true(small.pool == 1 && large.pool == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_take_turns_in_the_slots),
        cmocka_unit_test(what_cannot_fit_gets_the_nearest_plan),
        cmocka_unit_test(a_task_keeps_to_its_pools),
        cmocka_unit_test(money_goes_to_the_stage_where_it_saves_most),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
