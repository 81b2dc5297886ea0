#include "base/memory.h"
#include "core/orders/head.h"
#include "core/orders/token.h"
#include "timeline.h"

#define MIB 1048576.0f
#define GIB (1024 * MIB)

/* The paper's example: CPU, memory and bandwidth of P1 to P5. */
static const float example[5][VOTE_RESOURCES] = {{3, 4, 5}, {2, 6, 8}, {5, 3, 9}, {1, 2, 6}, {7, 8, 1}};

/* Returns the jobs' numbers in the order of their positions. */
static const char *sequence_of(const float demands[][VOTE_RESOURCES], size_t count, Candidate *ret) {
    static char sequence[6];
    Candidate *list[5] = {};
    for (size_t i = 0; i < count; i++) {
        ret[i] = (Candidate){.id = i + 1, .demand = {demands[i][0], demands[i][1], demands[i][2]}};
        list[i] = &ret[i];
    }
    vote(list, count);
    memset(sequence, 0, sizeof(sequence));
    for (size_t i = 0; i < count; i++)
        sequence[ret[i].position - 1] = (char)('1' + i);
    return sequence;
}

static void the_vote_gives_the_papers_sequence(void **state) {
    Candidate candidates[5];
    assert_string_equal(sequence_of(example, 5, candidates), "52134");
    const int sums[] = {8, 10, 11, 5, 11};
    for (size_t i = 0; i < 5; i++)
        assert_float_equal(candidates[i].token_sum, sums[i], 0);
}

static void each_resource_ranks_by_falling_demand(void **state) {
    const char *const ranks[] = {"53124", "52134", "32415"};
    for (size_t resource = 0; resource < VOTE_RESOURCES; resource++) {
        float demands[5][VOTE_RESOURCES];
        for (size_t i = 0; i < 5; i++)
            demands[i][0] = demands[i][1] = demands[i][2] = example[i][resource];
        assert_string_equal(sequence_of(demands, 5, (Candidate[5]){}), ranks[resource]);
    }
}

static void ties_go_to_the_earlier_job(void **state) {
    const float equal[][VOTE_RESOURCES] = {{2, 2, 2}, {2, 2, 2}, {2, 2, 2}};
    const float cycle[][VOTE_RESOURCES] = {{3, 1, 2}, {2, 3, 1}, {1, 2, 3}};
    Candidate candidates[3];
    assert_string_equal(sequence_of(equal, 3, candidates), "123");
    assert_string_equal(sequence_of(cycle, 3, candidates), "123");
    assert_string_equal(sequence_of((const float[][VOTE_RESOURCES]){{1, 1, 1}}, 1, candidates), "1");
}

/* The paper gives no run times. They are the CPU demands, or the sums of all three. */
static Timeline play_example(bool service_is_total) {
    Part parts[6] = {};
    for (size_t i = 0; i < 5; i++) {
        const float *demand = example[i];
        parts[i] = (Part){.name = (char)('1' + i),
                          .service = (int)(demand[0] + (service_is_total ? demand[1] + demand[2] : 0)),
                          .demand = {demand[0], demand[1] * GIB, demand[2] * MIB}};
    }
    return timeline_play(parts, 0.1);
}

static void the_example_has_these_schedules(void **state) {
    const struct {
        const char *policy;
        bool service_is_total;
        double turnaround, response;
        const char *text;
    } cases[] = {
        {"token", false, 12.6, 8.4, "555555225111333433"},
        {"token-unit", false, 12.6, 4.4, "552515235451531333"},
        {"fifo", false, 9.4, 5.8, "111223333345555555"},
        {"token", true, 54.4, 13.2, "5555552225551115552223335554445222111222333111222444211133344433333333"},
        {"token-unit", true, 56.4, 4.4,
         "5525152354521552351524552135525145232123412213421232142314133434333333"},
        {"fifo", true, 41.8, 27.8, "1111111111112222222222222222333333333333333334444444445555555555555555"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scene_open(cases[i].policy, 1);
        Timeline timeline = play_example(cases[i].service_is_total);
        assert_string_equal(timeline.text, cases[i].text);
        assert_float_equal(timeline.mean_turnaround, cases[i].turnaround, 1e-4);
        assert_float_equal(timeline.mean_response, cases[i].response, 1e-4);
    }
}

static void an_automatic_duration_is_five_units_in_the_example(void **state) {
    scene_open("token", 1);
    core->policy.parameters[TOKEN_DURATION] = 0;
    assert_memory_equal(play_example(true).text, "5555555555222225555511111", 25);
}

static double run_seconds(const Job *job) {
    return usec_to_seconds(progress_run_usec(&job->progress, now));
}

static uint32_t position(const Job *job) {
    return member_of(job)->candidate.position;
}

static void five_busy_jobs_share_as_60_30_20_15_12(void **state) {
    scene_open("token-unit", 1);
    Job *jobs[5];
    for (size_t i = 0; i < 5; i++)
        jobs[i] = submit();
    pass_to(137);
    for (size_t i = 0; i < 5; i++)
        assert_float_equal(run_seconds(jobs[i]), 60.0 / (double)(i + 1), 0.25);
}

static void a_newcomer_has_no_credit_for_the_past(void **state) {
    scene_open("token-unit", 1);
    submit();
    submit();
    pass_to(100);
    Job *late = submit();
    pass_to(111);
    assert_float_equal(run_seconds(late), 2, 0.15);
}

static void jobs_that_all_fit_need_no_alarm(void **state) {
    scene_open("token", 2);
    submit();
    submit();
    assert_true(next_alarm == USEC_NEVER);
}

static void demand_is_declared_until_it_is_measured(void **state) {
    scene_open("token-unit", 1);
    Job *modest = submit(.kind = "modest");
    Job *boaster = submit(.kind = "boaster", .terms = {.memory_bytes = 1 << 30, .bandwidth = 1 << 24});
    assert_int_equal(position(boaster), 1);
    pass_to(1);
    core_measure(core, boaster, (Demand){.cpus = 1}, now);
    pass_to(2);
    assert_int_equal(position(modest), 1);
}

static void the_sla_class_counts_only_where_it_has_a_weight(void **state) {
    for (int weight = 0; weight <= 2; weight += 2) {
        scene_open("token", 1);
        core->policy.parameters[TOKEN_SLA_WEIGHT] = weight;
        submit();
        submit();
        assert_int_equal(position(submit(.terms.sla = 2)), weight ? 1 : 3);
    }
}

static void time_queued_counts_only_where_it_has_a_weight(void **state) {
    for (int weight = 0; weight <= 1; weight++) {
        scene_open("token", 1);
        core->policy.parameters[TOKEN_WAIT_WEIGHT] = weight;
        core_set_draining(core, true, now);
        Job *old = submit();
        pass_to(120);
        submit(.terms = {.memory_bytes = 1 << 30, .bandwidth = 1 << 24});
        core_set_draining(core, false, now);
        settle();
        assert_int_equal(position(old), weight ? 1 : 2);
    }
}

static void history_puts_the_shorter_of_two_equals_first(void **state) {
    for (int history = 0; history <= 1; history++) {
        scene_open("token", 2);
        core->policy.parameters[TOKEN_HISTORY] = history;
        Job *slow = submit(.kind = "slow"), *quick = submit(.kind = "quick");
        pass_to(1);
        finish(quick, OUTCOME_SUCCESS);
        pass_to(100);
        finish(slow, OUTCOME_SUCCESS);
        submit(.kind = "slow");
        submit(.kind = "slow");
        assert_int_equal(position(submit(.kind = "quick")), history ? 1 : 3);
    }
}

static void a_job_that_does_not_fit_is_delayed_but_not_for_ever(void **state) {
    scene_open("token-unit", 2);
    Job *fixed = submit(.terms.preempt = PREEMPT_REQUEUE), *wide = submit(.terms.cpus = 2);
    Job *narrow = submit();
    assert_job(wide, JOB_QUEUED, WHY_NO_SLOT);
    assert_job(narrow, JOB_RUNNING, WHY_HAS_SLOT);
    pass_to(10);
    assert_int_equal(fixed->progress.attempt, 1);

    finish(narrow, OUTCOME_SUCCESS);
    Job *barred = submit();
    assert_job(barred, JOB_QUEUED, WHY_NO_SLOT);
    finish(fixed, OUTCOME_SUCCESS);
    assert_job(wide, JOB_RUNNING, WHY_HAS_SLOT);
}

static void wide_and_narrow_jobs_all_have_turns(void **state) {
    scene_open("token-unit", 3);
    Job *jobs[6];
    for (size_t i = 0; i < 6; i++) {
        jobs[i] = submit(.terms.cpus = i == 4 ? 3 : 1);
        pass_to(0.03 * (double)(i + 1)); /* so that turns do not end together */
    }
    pass_to(60);
    for (size_t i = 0; i < 6; i++)
        assert_true(run_seconds(jobs[i]) > 3);
}

static void only_the_head_takes_turns_and_a_higher_priority_enters_at_once(void **state) {
    scene_open("token-unit", 1);
    for (size_t i = 0; i < 100; i++)
        submit();
    pass_to(60);
    assert_int_equal(core->started.count, 1 + 16);
    Job *urgent = submit(.terms.priority = 1);
    pass_to(70);
    assert_float_equal(run_seconds(urgent), 10, 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vote_gives_the_papers_sequence),
        cmocka_unit_test(each_resource_ranks_by_falling_demand),
        cmocka_unit_test(ties_go_to_the_earlier_job),
        scene_test(the_example_has_these_schedules),
        scene_test(an_automatic_duration_is_five_units_in_the_example),
        scene_test(five_busy_jobs_share_as_60_30_20_15_12),
        scene_test(a_newcomer_has_no_credit_for_the_past),
        scene_test(jobs_that_all_fit_need_no_alarm),
        scene_test(demand_is_declared_until_it_is_measured),
        scene_test(the_sla_class_counts_only_where_it_has_a_weight),
        scene_test(time_queued_counts_only_where_it_has_a_weight),
        scene_test(history_puts_the_shorter_of_two_equals_first),
        scene_test(a_job_that_does_not_fit_is_delayed_but_not_for_ever),
        scene_test(wide_and_narrow_jobs_all_have_turns),
        scene_test(only_the_head_takes_turns_and_a_higher_priority_enters_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
