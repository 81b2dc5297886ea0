#include "fixture.h"

#include "agent/exec/job_row.h"
#include "agent/jobs/keys.h"
#include "agent/jobs/progress.h"
#include "agent/state/backlog.h"
#include "store/arrays.h"
#include "store/requests.h"
#include "store/sql.h"

#define MANY (BACKLOG_SPARED_JOBS + 100)
#define FOR_BULK "{\"argv\":[\"true\"],\"for\":\"bulk\"}"
#define CANCELLED "SELECT count(*) FROM jobs WHERE state = 5"

/* One pass of the loop. With no keeper, the core is kept from starting anything. */
static usec_t pass(void) {
    agent->flush_count++;
    usec_t now = agent_now();
    core_advance(agent->core, now);
    for (Decision decision; core_take_decision(agent->core, &decision);)
        if (decision.progressed)
            progress_note(agent, decision.job);
    return flush_at(now);
}

static const char *finish_call(void) {
    for (int i = 0; i < 100 * MANY; i++) {
        pass();
        const char *reply = take_reply();
        if (reply)
            return reply;
    }
    fail();
    return NULL;
}

static void empty_backlog(void) {
    do
        pass();
    while (backlog_ticket(agent) > 0);
    assert_int_equal(other_process("SELECT count(*) FROM backlog"), 0);
}

static void reopen(void) {
    flush_at(agent_now());
    restart();
    sql_number(agent->store, "PRAGMA synchronous = OFF", NULL);
    agent->core->policy.rows[PROXIMITY_CLOSED].treatment = TREAT_CANCEL;
    pass();
}

static void add_jobs(size_t count, const char *line) {
    store_set_number(agent->store, "draining", 1);
    for (size_t i = 0; i < count; i++)
        add_job(JOB_QUEUED, line);
}

static void add_array(void) {
    JobId array = store_add_array(agent->store, USER, MANY, "1-1100", 0, NULL);
    for (int i = 1; i <= MANY; i++) {
        CLEANUP(freep)
        char *line = string_format(
            "{\"argv\":[\"true\"],\"for\":\"bulk\",\"array-id\":%d,\"array-index\":%d}", (int)array, i);
        add_jobs(1, line);
    }
    reopen();
}

static void set_context(const char *subject, const char *proximity) {
    CLEANUP(freep)
    char *request =
        string_format("{\"subject\":\"%s\",\"context\":{\"proximity\":\"%s\"}}", subject, proximity);
    send_call("SetContext", request);
    pass();
}

static void the_reply_to_a_large_closing_waits_for_every_row_and_a_small_one_does_not(void **state) {
    add_jobs(MANY, FOR_BULK);
    add_jobs(1, "{\"argv\":[\"true\"],\"for\":\"small\"}");
    reopen();
    set_context("small", "in");
    set_context("bulk", "in");
    assert_reply_has("small");
    finish_call();

    set_context("bulk", "closed");
    assert_null(take_reply());
    assert_int_equal(other_process(CANCELLED), 0);
    pass();
    set_context("small", "closed");
    assert_reply_has("small");
    assert_non_null(strstr(finish_call(), "\"jobs\":0"));
    assert_int_equal(other_process(CANCELLED), MANY + 1);
    assert_int_equal(other_process("SELECT count(*) FROM jobs WHERE in_at <= closed_at"), MANY + 1);
    assert_int_equal(store_request_totals(agent->store, USER).requests, 2);
}

static void a_closing_outlasts_a_reopening_a_failed_commit_and_a_kill(void **state) {
    add_jobs(MANY, FOR_BULK);
    reopen();
    set_context("bulk", "in");
    set_context("bulk", "closed");
    set_context("bulk", "near");
    set_store_failing(true);
    pass();
    set_store_failing(false);
    assert_true(other_process(CANCELLED) < MANY);
    restart();
    JobId late = add_job(JOB_QUEUED, FOR_BULK);
    reopen();
    empty_backlog();

    assert_int_equal(other_process(CANCELLED " AND in_at <= closed_at"), MANY);
    assert_int_equal(other_process("SELECT count(DISTINCT closed_at) FROM jobs"), 1);
    assert_int_equal(other_process("SELECT count(DISTINCT reason) FROM jobs"), 1);
    assert_int_equal(agent->core->jobs.count, 1);
    assert_int_equal(core_find_job(agent->core, late)->progress.state, JOB_QUEUED);
    assert_int_equal(store_request_totals(agent->store, USER).requests, 1);
}

static void a_kill_keeps_a_pause_and_a_later_change_to_one_job(void **state) {
    add_array();
    send_call("Pause", "{\"ids\":[1]}");
    pass();
    send_call("Resume", "{\"ids\":[1101]}");
    pass();
    assert_reply_has("1101");
    restart();
    empty_backlog();
    assert_int_equal(other_process("SELECT count(*) FROM jobs WHERE paused"), MANY - 1);
    assert_false(core_find_job(agent->core, 1101)->progress.paused);
}

static void dependents_end_for_their_reason_after_a_kill_and_the_history_is_trimmed(void **state) {
    add_jobs(1, "{\"argv\":[\"true\"]}");
    add_jobs(MANY, "{\"argv\":[\"true\"],\"after\":[1]}");
    reopen();
    send_call("Cancel", "{\"ids\":[1]}");
    pass();
    pass();
    assert_int_equal(other_process("SELECT state FROM jobs WHERE id = 1"), JOB_CANCELLED);
    restart();
    agent->config.users.history = 10;
    empty_backlog();
    for (int i = 0; i < 3; i++)
        pass();
    assert_int_equal(agent->core->jobs.count, 0);
    assert_int_equal(other_process("SELECT count(*) FROM jobs"), 10);
    assert_int_equal(other_process(CANCELLED " AND other = 1"), 10);
}

static void a_whole_array_is_cleaned_only_once_its_ends_are_written(void **state) {
    add_array();
    send_call("Clean", "{\"ids\":[1]}");
    assert_non_null(strstr(finish_call(), "still queued"));
    send_call("Cancel", "{\"ids\":[1]}");
    pass();
    send_call("Clean", "{\"ids\":[1]}");
    assert_non_null(strstr(finish_call(), "1100 cancelled"));
    finish_call();
    assert_int_equal(other_process("SELECT count(*) FROM jobs"), 0);
}

static void a_closing_frees_the_key_of_an_array_at_once(void **state) {
    add_array();
    assert_int_equal(key_holder(agent, 1), 1);
    set_context("bulk", "closed");
    assert_int_equal(other_process(CANCELLED), 0);
    assert_int_equal(key_holder(agent, 1), 0);
}

static void and_of_the_last_job_of_a_long_chain(void **state) {
    add_jobs(1, FOR_BULK);
    for (int i = 1; i < MANY; i++) {
        CLEANUP(freep) char *line = string_format("{\"argv\":[\"true\"],\"for\":\"bulk\",\"after\":[%d]}", i);
        add_jobs(1, line);
    }
    reopen();
    core_set_proximity(agent->core, USER, "bulk", PROXIMITY_CLOSED, agent_now());
    pass();
    assert_int_equal(key_holder(agent, MANY), 0);
}

static void a_record_has_its_times_before_its_row_does_and_a_kill_keeps_them(void **state) {
    add_jobs(MANY, FOR_BULK);
    reopen();
    set_context("bulk", "closed");
    CLEANUP(stored_job_clear) StoredJob before = {}, after = {};
    assert_int_equal(job_load(agent, 1, &before), 0);
    usec_t killed_at = clock_usec(CLOCK_REALTIME);
    restart();
    empty_backlog();
    assert_int_equal(job_load(agent, 1, &after), 0);
    assert_int_equal(after.closed_at, before.closed_at);
    assert_true(after.ended_at < killed_at);
}

static void a_call_that_is_repeated_also_waits_for_every_row(void **state) {
    add_array();
    static const char *const calls[][3] = {
        {"SetContext", "{\"subject\":\"bulk\",\"context\":{\"proximity\":\"in\"}}", "in_at"},
        {"Pause", "{\"ids\":[1]}", "paused"},
        {"Cancel", "{\"ids\":[1]}", "state = 5"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        send_call(calls[i][0], calls[i][1]);
        pass();
        reconnect();
        send_call(calls[i][0], calls[i][1]);
        finish_call();
        CLEANUP(freep) char *sql = string_format("SELECT count(*) FROM jobs WHERE %s", calls[i][2]);
        assert_int_equal(other_process(sql), MANY);
    }
}

static void an_array_is_rerun_whole_while_its_ends_are_being_written(void **state) {
    add_array();
    core_set_proximity(agent->core, USER, "bulk", PROXIMITY_CLOSED, agent_now());
    pass();
    send_call("Rerun", "{\"ids\":[1]}");
    assert_non_null(strstr(finish_call(), "[1102]"));
    assert_int_equal(other_process("SELECT count(*) FROM jobs WHERE state = 0"), MANY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(the_reply_to_a_large_closing_waits_for_every_row_and_a_small_one_does_not),
        AGENT_TEST(a_closing_outlasts_a_reopening_a_failed_commit_and_a_kill),
        AGENT_TEST(a_kill_keeps_a_pause_and_a_later_change_to_one_job),
        AGENT_TEST(dependents_end_for_their_reason_after_a_kill_and_the_history_is_trimmed),
        AGENT_TEST(a_whole_array_is_cleaned_only_once_its_ends_are_written),
        AGENT_TEST(a_closing_frees_the_key_of_an_array_at_once),
        AGENT_TEST(and_of_the_last_job_of_a_long_chain),
        AGENT_TEST(a_record_has_its_times_before_its_row_does_and_a_kill_keeps_them),
        AGENT_TEST(a_call_that_is_repeated_also_waits_for_every_row),
        AGENT_TEST(an_array_is_rerun_whole_while_its_ends_are_being_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
