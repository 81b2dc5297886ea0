#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "base/random.h"
#include "core/pool.h"
#include "plan/charge.h"
#include "plan/workflow.h"

#define TASK(...)                                                                                            \
    { (TimeCost[]){__VA_ARGS__}, COUNT_OF(((TimeCost[]){__VA_ARGS__})) }

static const PlanProblem three_stages = {
    (PlanStage[]){
        {(Alternatives[]){TASK({4, 9}, {6, 5}, {10, 2}), TASK({3, 8}, {5, 4}, {8, 2}),
                          TASK({2, 6}, {4, 3}, {6, 1})},
         3},
        {(Alternatives[]){TASK({5, 10}, {8, 6}, {12, 3}), TASK({4, 7}, {7, 4}, {12, 2})}, 2},
        {(Alternatives[]){TASK({2, 9}, {7, 3}, {9, 2})}, 1},
    },
    3,
};

/* The slowest task that a budget of 6 can upgrade is not the one worth upgrading. */
static const PlanProblem greedy_trap = {
    (PlanStage[]){{(Alternatives[]){TASK({7, 2}, {10, 1})}, 1}, {(Alternatives[]){TASK({2, 5}, {10, 1})}, 1}},
    2,
};

/* For each limit from `first` to `last`. The choices are a digit for each task, or NULL if no plan fits. */
typedef struct Answer {
    int64_t first, last;
    TimeCost total;
    const char *choices;
} Answer;

typedef bool Planner(const PlanProblem *problem, PlanLimit limit, WorkflowPlan *ret);

static void assert_same(TimeCost actual, TimeCost expected) {
    assert_int_equal(actual.time, expected.time);
    assert_int_equal(actual.cost, expected.cost);
}

static void check(const PlanProblem *problem, Planner *planner, LimitType type, const Answer *answers,
                  size_t count) {
    for (const Answer *answer = answers; answer < answers + count; answer++)
        for (int64_t value = answer->first; value <= answer->last; value++) {
            CLEANUP(workflow_plan_clear) WorkflowPlan plan = {};
            assert_int_equal(planner(problem, (PlanLimit){type, value}, &plan), answer->choices != NULL);
            assert_same(plan.total, answer->total);
            for (size_t i = 0; plan.choices && answer->choices && answer->choices[i]; i++)
                assert_int_equal(plan.choices[i], answer->choices[i] - '0');
        }
}

static void check_points(const TimeCost *actual, size_t count, Alternatives expected) {
    assert_int_equal(count, expected.count);
    for (size_t i = 0; i < MIN(count, expected.count); i++)
        assert_same(actual[i], expected.items[i]);
}

static void check_stage(const PlanStage *stage, Alternatives expected) {
    Alternatives actual = stage_alternatives(stage);
    check_points(actual.items, actual.count, expected);
    free(actual.items);
}

static void three_stages_has_its_known_answers(void **state) {
    static const Answer by_budget[] = {
        {11, 11, {0, 0}, NULL},       {12, 12, {31, 12}, "222222"}, {13, 15, {29, 13}, "222221"},
        {16, 17, {27, 16}, "122221"}, {18, 18, {25, 18}, "112221"}, {19, 20, {24, 19}, "222220"},
        {21, 21, {23, 21}, "122111"}, {22, 22, {22, 22}, "122220"}, {23, 23, {21, 23}, "112111"},
        {24, 26, {20, 24}, "112220"}, {27, 28, {18, 27}, "122110"}, {29, 32, {16, 29}, "112110"},
        {33, 35, {15, 33}, "112010"}, {36, 41, {13, 36}, "112000"}, {42, 45, {12, 42}, "011000"},
        {46, 50, {11, 46}, "001000"}};
    static const Answer by_deadline[] = {
        {10, 10, {0, 0}, NULL},       {11, 11, {11, 46}, "001000"}, {12, 12, {12, 42}, "011000"},
        {13, 14, {13, 36}, "112000"}, {15, 15, {15, 33}, "112010"}, {16, 17, {16, 29}, "112110"},
        {18, 19, {18, 27}, "122110"}, {20, 20, {20, 24}, "112220"}, {21, 21, {21, 23}, "112111"},
        {22, 22, {22, 22}, "122220"}, {23, 23, {23, 21}, "122111"}, {24, 24, {24, 19}, "222220"},
        {25, 26, {25, 18}, "112221"}, {27, 28, {27, 16}, "122221"}, {29, 30, {29, 13}, "222221"},
        {31, 32, {31, 12}, "222222"}};
    static const Answer greedily[] = {
        {11, 11, {0, 0}, NULL},       {12, 12, {31, 12}, "222222"}, {13, 14, {29, 13}, "222221"},
        {15, 15, {31, 15}, "222122"}, {16, 16, {29, 16}, "222121"}, {17, 17, {27, 17}, "222112"},
        {18, 19, {25, 18}, "222111"}, {20, 20, {25, 20}, "122112"}, {21, 22, {23, 21}, "122111"},
        {23, 26, {21, 23}, "112111"}, {27, 29, {20, 27}, "112011"}, {30, 33, {18, 30}, "112001"},
        {34, 35, {18, 34}, "012001"}, {36, 39, {13, 36}, "112000"}, {40, 41, {13, 40}, "012000"},
        {42, 45, {12, 42}, "011000"}, {46, 50, {11, 46}, "001000"}};
    check(&three_stages, workflow_plan_exact, LIMIT_BUDGET, by_budget, COUNT_OF(by_budget));
    check(&three_stages, workflow_plan_exact, LIMIT_DEADLINE, by_deadline, COUNT_OF(by_deadline));
    check(&three_stages, workflow_plan_greedy, LIMIT_BUDGET, greedily, COUNT_OF(greedily));
    check_stage(&three_stages.stages[0], (Alternatives)TASK({4, 20}, {5, 16}, {6, 10}, {8, 8}, {10, 5}));
    check_stage(&three_stages.stages[1], (Alternatives)TASK({5, 17}, {7, 14}, {8, 10}, {12, 5}));
    check_stage(&three_stages.stages[2], (Alternatives)TASK({2, 9}, {7, 3}, {9, 2}));
    CLEANUP(frontier_clear) Frontier frontier = workflow_frontier(&three_stages);
    check_points(frontier.points, frontier.count,
                 (Alternatives)TASK({11, 46}, {12, 42}, {13, 36}, {15, 33}, {16, 29}, {18, 27}, {20, 24},
                                    {21, 23}, {22, 22}, {23, 21}, {24, 19}, {25, 18}, {27, 16}, {29, 13},
                                    {31, 12}));
}

static void greedy_trap_has_its_known_answers(void **state) {
    static const Answer by_budget[] = {
        {1, 1, {0, 0}, NULL}, {2, 2, {20, 2}, "11"}, {6, 6, {12, 6}, "10"}, {7, 7, {9, 7}, "00"}};
    static const Answer by_deadline[] = {{8, 8, {0, 0}, NULL},
                                         {9, 9, {9, 7}, "00"},
                                         {12, 12, {12, 6}, "10"},
                                         {17, 17, {17, 3}, "01"},
                                         {20, 20, {20, 2}, "11"}};
    static const Answer greedily[] = {
        {1, 1, {0, 0}, NULL}, {2, 2, {20, 2}, "11"}, {6, 6, {17, 3}, "01"}, {7, 7, {9, 7}, "00"}};
    check(&greedy_trap, workflow_plan_exact, LIMIT_BUDGET, by_budget, COUNT_OF(by_budget));
    check(&greedy_trap, workflow_plan_exact, LIMIT_DEADLINE, by_deadline, COUNT_OF(by_deadline));
    check(&greedy_trap, workflow_plan_greedy, LIMIT_BUDGET, greedily, COUNT_OF(greedily));
    check_stage(&greedy_trap.stages[0], (Alternatives)TASK({7, 2}, {10, 1}));
    check_stage(&greedy_trap.stages[1], (Alternatives)TASK({2, 5}, {10, 1}));
    CLEANUP(frontier_clear) Frontier frontier = workflow_frontier(&greedy_trap);
    check_points(frontier.points, frontier.count, (Alternatives)TASK({9, 7}, {12, 6}, {17, 3}, {20, 2}));
}

static void times_and_prices_follow_the_repaired_rules(void **state) {
    assert_same(option_on_pool(100 * USEC_PER_SEC, 50, 3), (TimeCost){2000000, 6});
    assert_same(option_on_pool(100 * USEC_PER_SEC, 200, 3), (TimeCost){500000, 2});
    assert_same(option_on_pool(400 * USEC_PER_SEC, 50, 0), (TimeCost){8000000, 0});
    static const int prices[][2] = {{0, 36},  {1, 36},   {5, 36},   {8, 57},
                                    {10, 71}, {15, 107}, {20, 142}, {40, 142}};
    for (size_t i = 0; i < COUNT_OF(prices); i++)
        assert_int_equal(price_at(71, prices[i][0], 10), prices[i][1]);
}

static void charges_round_up_and_never_overflow(void **state) {
    assert_int_equal(charge_for(1, 1), 1);
    assert_int_equal(charge_for(2500000, 4), 10);
    assert_int_equal(charge_for(2500001, 4), 11);
    assert_int_equal(charge_for(-1, 4), 0);
    assert_int_equal(charge_for(INT64_MAX, 2000000000), CREDITS_MAX);
}

/* Options come in any order, with ties and dominated ones. */
static PlanProblem random_problem(Random *random, size_t stages, size_t tasks, size_t options,
                                  uint32_t range) {
    PlanProblem problem = {NEW_ARRAY(PlanStage, stages), stages};
    for (size_t i = 0; i < stages; i++) {
        problem.stages[i] = (PlanStage){NEW_ARRAY(Alternatives, tasks), tasks};
        for (size_t j = 0; j < tasks; j++) {
            TimeCost *items = NEW_ARRAY(TimeCost, options);
            for (size_t k = 0; k < options; k++) {
                items[k].time = random_below(random, range);
                items[k].cost = random_below(random, range);
            }
            problem.stages[i].tasks[j] = (Alternatives){items, options};
        }
    }
    return problem;
}

/* The plan's choices are the digits of its number, in base 3. */
static TimeCost numbered_plan(const PlanProblem *problem, size_t number) {
    TimeCost total = {};
    for (size_t i = 0; i < problem->stage_count; i++) {
        usec_t slowest = 0;
        for (size_t j = 0; j < problem->stages[i].task_count; j++, number /= 3) {
            slowest = MAX(slowest, problem->stages[i].tasks[j].items[number % 3].time);
            total.cost += problem->stages[i].tasks[j].items[number % 3].cost;
        }
        total.time += slowest;
    }
    return total;
}

static TimeCost limited_first(TimeCost total, LimitType type) {
    return type == LIMIT_DEADLINE ? total : (TimeCost){total.cost, total.time};
}

static void compare_with_brute_force(const PlanProblem *problem, PlanLimit limit) {
    TimeCost best = {INT64_MAX, INT64_MAX};
    for (size_t number = 0; number < 729; number++) {
        TimeCost plan = limited_first(numbered_plan(problem, number), limit.type);
        if (plan.time <= limit.value && (COMPARE(plan.cost, best.cost) ?: COMPARE(plan.time, best.time)) < 0)
            best = plan;
    }
    CLEANUP(workflow_plan_clear) WorkflowPlan exact = {};
    CLEANUP(workflow_plan_clear) WorkflowPlan greedy = {};
    assert_int_equal(workflow_plan_exact(problem, limit, &exact), best.time < INT64_MAX);
    assert_int_equal(workflow_plan_greedy(problem, limit, &greedy), best.time < INT64_MAX);
    if (!exact.choices)
        return;
    size_t number = 0;
    for (size_t i = 6; i-- > 0;)
        number = 3 * number + exact.choices[i];
    assert_same(limited_first(exact.total, limit.type), best);
    assert_same(numbered_plan(problem, number), exact.total);
    assert_true(limited_first(greedy.total, limit.type).time <= limit.value);
}

static void exact_plans_equal_brute_force(void **state) {
    static const size_t stage_counts[] = {1, 2, 3, 6};
    Random random = {1};
    for (size_t i = 0; i < 200; i++) {
        size_t stages = stage_counts[i % 4];
        CLEANUP(plan_problem_clear) PlanProblem problem = random_problem(&random, stages, 6 / stages, 3, 20);
        for (LimitType type = LIMIT_BUDGET; type <= LIMIT_DEADLINE; type++)
            compare_with_brute_force(
                &problem, (PlanLimit){type, workflow_least(&problem, type) - 1 + random_below(&random, 25)});
    }
}

static void a_thinned_frontier_keeps_its_ends_and_its_gap(void **state) {
    CLEANUP(plan_problem_clear) PlanProblem problem = random_problem(&(Random){2}, 1, 30, 40, 100000);
    const Alternatives *stages = problem.stages[0].tasks;
    CLEANUP(frontier_clear) Frontier exact = frontier_build(stages, 30, FRONTIER_STEPS_DEFAULT);
    CLEANUP(frontier_clear) Frontier rough = frontier_build(stages, 30, 100000);
    assert_int_equal(exact.gap, 0);
    assert_true(rough.gap > 0 && rough.count < exact.count);
    assert_same(rough.points[0], exact.points[0]);
    assert_same(rough.points[rough.count - 1], exact.points[exact.count - 1]);
    for (size_t i = 0; i < exact.count; i++) {
        size_t point = 0, choices[30];
        assert_true(frontier_find(&rough, (PlanLimit){LIMIT_BUDGET, exact.points[i].cost}, &point));
        assert_true(rough.points[point].time <= exact.points[i].time + rough.gap);
        frontier_trace(&rough, point, choices);
        TimeCost total = {};
        for (size_t j = 0; j < COUNT_OF(choices); j++) {
            total.time += stages[j].items[choices[j]].time;
            total.cost += stages[j].items[choices[j]].cost;
        }
        assert_same(total, rough.points[point]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_stages_has_its_known_answers),
        cmocka_unit_test(greedy_trap_has_its_known_answers),
        cmocka_unit_test(times_and_prices_follow_the_repaired_rules),
        cmocka_unit_test(charges_round_up_and_never_overflow),
        cmocka_unit_test(exact_plans_equal_brute_force),
        cmocka_unit_test(a_thinned_frontier_keeps_its_ends_and_its_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
