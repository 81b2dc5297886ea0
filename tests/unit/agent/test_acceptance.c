/* Large calls, with other things between their slices. */
#include "agent/accept/acceptance.h"
#include "agent/jobs/progress.h"
#include "agent/state/budget.h"
#include "core/array.h"
#include "fixture.h"

#define JOB(more) "{\"argv\": [\"true\"]" more "}\n"
/* It takes 1,002 ids. */
#define ARRAY(more) JOB(", \"array\": \"1-1001\"" more)
#define ROWS "SELECT count(*) FROM jobs"
#define LEFT_OVER                                                                                            \
    "SELECT (SELECT count(*) FROM jobs) + (SELECT count(*) FROM arrays) + (SELECT count(*) FROM origins)"    \
    " + (SELECT count(*) FROM stages)"

static usec_t pass_at(usec_t now) {
    agent->flush_count++;
    for (Decision decision; core_take_decision(agent->core, &decision);)
        progress_note(agent, decision.job);
    return flush_at(now);
}

/* Its budget is spent from the start. */
static void step(void) {
    pass_at(start - BUDGET_USEC);
}

/* Each phase takes one pass. */
static void run_passes(int count) {
    static usec_t lead_usec = 10 * USEC_PER_SEC;
    for (int i = 0; i < count; i++)
        pass_at(agent_now() + (lead_usec += USEC_PER_SEC));
}

static void finish(void) {
    run_passes(20);
}

static void step_until_rows(int64_t count) {
    for (int i = 0; i < 100 && other_process(ROWS) < count; i++)
        step();
    assert_int_equal(other_process(ROWS), count);
}

static void expect(const char *method, const char *request, const char *words) {
    send_call(method, request);
    step();
    assert_reply_has(words);
}

static void submit_small(const char *line, const char *reply) {
    send_batch(line);
    step();
    assert_reply_has(reply);
}

static JobState state_of(JobId id) {
    JobState state = JOB_QUEUED;
    assert_int_equal(store_get_job_state(agent->store, id, &(uid_t){0}, &state), 0);
    return state;
}

static void test_nothing_shows_until_all_is_accepted_and_no_cursor_passes_it(void **state) {
    send_batch(JOB(", \"name\": \"first\", \"hold\": true")
                   ARRAY(", \"after\": [\"first\"], \"key\": \"k\""));
    step_until_rows(5);
    assert_int_equal(agent->core->jobs.count, 0);
    expect("List", "{}", "\"jobs\":[]");
    expect("Show", "{\"id\": 1}", "no job 1");
    expect("Show", "{\"id\": 2}", "no job 2");
    expect("Cancel", "{\"ids\": [3]}", "no job 3");
    expect("Latest", "{}", "you have no jobs");
    expect("Events", "{\"after\": 0}", "\"events\":[]");
    submit_small(JOB(", \"after\": [1]"), "no job 1");

    submit_small(JOB(""), "[1004]");
    expect("Select", "{}", "{\"ids\":[1004],\"next\":null,\"through\":0}");
    send_batch(JOB(", \"key\": \"k\""));
    send_call("Wait", "{\"all\": true}");
    step();
    assert_null(take_reply());

    finish();
    assert_reply_has("[1,2]");
    assert_reply_has("[2]");
    expect("WaitProgress", "{}", "\"count\":1003");
    expect("Events", "{\"after\": 0}", "\"id\":3,");
    for (int restarts = 0; restarts < 2; restarts++, restart()) {
        assert_int_equal(agent->core->jobs.count, 1003);
        assert_int_equal(core_find_job(agent->core, 1)->progress.why, WHY_PAUSED);
        assert_int_equal(core_find_job(agent->core, 1003)->progress.why, WHY_DEPENDENCY);
        assert_int_equal(core_find_array(agent->core, 2)->unfinished, 1001);
    }
}

static void assert_nothing_is_left(void) {
    assert_int_equal(agent->core->jobs.count, 0);
    finish();
    assert_int_equal(agent->core->jobs.count, 0);
    assert_int_equal(other_process(LEFT_OVER), 0);
    assert_null(take_reply());
}

static void test_a_refused_last_line_or_a_client_that_leaves_takes_back_all(void **state) {
    send_batch(ARRAY("") JOB(", \"cpus\": 99"));
    run_passes(2);
    assert_null(take_reply());
    run_passes(2);
    assert_reply_has("line 2: cpus");
    assert_int_equal(other_process(LEFT_OVER), 0);
    expect("List", "{}", "\"jobs\":[]");
    assert_nothing_is_left();

    send_batch(ARRAY(""));
    step_until_rows(3);
    reconnect();
    assert_nothing_is_left();
}

/* The passes count, stage and enter. */
static void test_a_failed_commit_or_a_kill_in_any_phase_takes_back_all(void **state) {
    for (int passes = 0; passes < 3; passes++) {
        send_batch(ARRAY(", \"key\": \"k\""));
        run_passes(passes);
        set_store_failing(true);
        run_passes(2);
        assert_reply_has("nothing was accepted");
        expect("List", "{}", "\"jobs\":[]");
        set_store_failing(false);
        assert_nothing_is_left();

        send_batch(ARRAY(", \"key\": \"k\""));
        run_passes(passes);
        restart();
        assert_nothing_is_left();
    }
    send_batch(ARRAY(""));
    run_passes(3);
    restart();
    assert_int_equal(agent->core->jobs.count, 1001);
}

static void test_jobs_that_come_between_count_towards_the_limits(void **state) {
    agent->config.users.jobs_max = 1001;
    send_batch(ARRAY(""));
    run_passes(2);
    send_batch(JOB(""));
    flush_at(start);
    assert_reply_has("[1003]");
    finish();
    assert_reply_has("you may have 1001 unfinished jobs");

    agent->config.users.jobs_max = 2000;
    agent->config.users.subjects_max = 1;
    send_batch(ARRAY(", \"for\": \"a\"") JOB(", \"for\": \"b\""));
    finish();
    assert_reply_has("you may have 1 subjects");
    assert_int_equal(other_process(ROWS), 1);
}

static void test_it_follows_what_has_ended_or_closed_meanwhile(void **state) {
    submit_small(JOB(""), "[1]");
    expect("SetContext", "{\"subject\": \"a\", \"context\": {\"proximity\": \"in\"}}", "a");
    send_batch(JOB(", \"after\": [1]") JOB(", \"after-any\": [1]") ARRAY(", \"for\": \"a\""));
    step_until_rows(6);
    expect("Cancel", "{\"ids\": [1]}", "cancelled");
    step();
    expect("Clean", "{\"ids\": [1]}", "[1]");
    expect("SetContext", "{\"subject\": \"a\", \"context\": {\"proximity\": \"closed\"}}", "a");
    finish();
    assert_reply_has("[2,3,4]");
    assert_int_equal(state_of(2), JOB_CANCELLED);
    assert_int_equal(state_of(3), JOB_QUEUED);
    assert_int_equal(other_process(ROWS " WHERE id > 4 AND state = 0 AND proximity = 2"), 1001);
}

static void test_it_begins_again_to_come_after_a_job_that_overtook_it(void **state) {
    send_batch(ARRAY("") JOB(", \"key\": \"k\", \"name\": \"kept\"") JOB(", \"after\": [\"kept\"]"));
    step_until_rows(2);
    submit_small(JOB(", \"key\": \"k\""), "[1005]");
    finish();
    assert_reply_has("[1006,1005,2008]");
    assert_int_equal(other_process(ROWS), 1003);
}

static void test_a_rerun_is_all_or_nothing(void **state) {
    send_batch(ARRAY(""));
    finish();
    assert_reply_has("[1]");
    send_call("Cancel", "{\"ids\": [1]}");
    finish();
    assert_reply_has("cancelled");
    expect("Wait", "{\"ids\": [1]}", "\"count\":1001,\"unsuccessful\":1001");
    expect("Wait", "{\"all\": true}", "\"count\":1001,\"unsuccessful\":1001");
    send_call("Rerun", "{\"ids\": [1]}");
    step_until_rows(1004);
    expect("Clean", "{\"ids\": [1002]}", "[1002]");
    finish();
    assert_reply_has("no job 1002");
    assert_int_equal(other_process(ROWS), 1000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(test_nothing_shows_until_all_is_accepted_and_no_cursor_passes_it),
        AGENT_TEST(test_a_refused_last_line_or_a_client_that_leaves_takes_back_all),
        AGENT_TEST(test_a_failed_commit_or_a_kill_in_any_phase_takes_back_all),
        AGENT_TEST(test_jobs_that_come_between_count_towards_the_limits),
        AGENT_TEST(test_it_follows_what_has_ended_or_closed_meanwhile),
        AGENT_TEST(test_it_begins_again_to_come_after_a_job_that_overtook_it),
        AGENT_TEST(test_a_rerun_is_all_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
