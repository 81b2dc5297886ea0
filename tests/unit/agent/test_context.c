#include "fixture.h"

#include "agent/context/subject_facts.h"

static void set_context(const char *request) {
    send_call("SetContext", request);
    flush_at(agent_now());
    assert_reply_has("\"subject\":\"ann\"");
}

static void a_fact_expires_at_its_time_even_after_a_restart(void **state) {
    set_context("{\"subject\": \"ann\", \"context\": {\"activity\": \"driving\"}, \"expires\": \"2h\"}");
    restart();
    flush_at(start + USEC_PER_HOUR);
    assert_non_null(facts_find(facts_of_subject(agent, USER, "ann"), "activity"));
    flush_at(start + 3 * USEC_PER_HOUR);
    assert_null(core_find_subject(agent->core, USER, "ann"));
    assert_int_equal(other_process("SELECT count(*) FROM facts"), 0);
}

static void a_subject_that_stays_out_closes_after_the_grace(void **state) {
    agent->core->policy.grace_usec = 2 * USEC_PER_HOUR;
    set_context("{\"subject\": \"ann\", \"context\": {\"proximity\": \"in\"}}");
    set_context("{\"subject\": \"ann\", \"context\": {\"proximity\": \"out\"}}");
    flush_at(start + USEC_PER_HOUR);
    assert_int_equal(core_find_subject(agent->core, USER, "ann")->proximity, PROXIMITY_OUT);
    flush_at(start + 3 * USEC_PER_HOUR);
    assert_null(core_find_subject(agent->core, USER, "ann"));
}

static void old_changes_leave_the_history_and_a_minute_later_the_disk(void **state) {
    agent->config.context_history_usec = 2 * USEC_PER_HOUR;
    set_context("{\"subject\": \"ann\", \"context\": {\"activity\": \"driving\"}}");
    flush_at(start + USEC_PER_HOUR);
    assert_int_equal(other_process("SELECT count(*) FROM changes"), 1);
    usec_t later = start + 3 * USEC_PER_HOUR;
    assert_int_equal(flush_at(later), later + USEC_PER_MINUTE);
    assert_int_equal(other_process("SELECT count(*) FROM changes"), 0);
    assert_int_equal(flush_at(later + USEC_PER_MINUTE), USEC_NEVER);
}

static void an_erasure_waits_for_a_reader_and_then_says_what_is_left(void **state) {
    set_context("{\"subject\": \"ann\", \"context\": {\"activity\": \"driving\"}}");
    other_process("BEGIN");
    other_process("SELECT count(*) FROM changes");
    send_call("EraseContextHistory", "{}");
    flush_at(start);
    flush_at(start + STORE_PATIENCE_USEC - USEC_PER_SEC);
    assert_null(take_reply());
    flush_at(start + STORE_PATIENCE_USEC);
    assert_reply_has("another process is reading the store");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(a_fact_expires_at_its_time_even_after_a_restart),
        AGENT_TEST(a_subject_that_stays_out_closes_after_the_grace),
        AGENT_TEST(old_changes_leave_the_history_and_a_minute_later_the_disk),
        AGENT_TEST(an_erasure_waits_for_a_reader_and_then_says_what_is_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
