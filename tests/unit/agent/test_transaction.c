#include "fixture.h"

#include "agent/context/subject_facts.h"
#include "agent/rpc/events.h"

/* As presence does it, from outside any call or flush. */
static void tell_presence(char *value) {
    Fact fact = {"env.presence", value, clock_usec(CLOCK_REALTIME), USEC_NEVER};
    context_update(agent, USER, "me", &(Facts){&fact, 1});
}

static void a_failed_commit_is_tried_again_after_a_pause(void **state) {
    set_store_failing(true);
    store_set_number(agent->store, "x", 1);
    assert_int_equal(flush_at(start), start + USEC_PER_SEC);
    assert_non_null(transaction_failure(agent));

    set_store_failing(false);
    flush_at(start + USEC_PER_SEC - 1);
    assert_non_null(transaction_failure(agent));
    flush_at(start + USEC_PER_SEC);
    assert_null(transaction_failure(agent));
    assert_int_equal(store_get_number(agent->store, "x"), 0);
}

static void what_is_in_force_outlasts_failed_commits_and_is_written_once(void **state) {
    set_store_failing(true);
    tell_presence("idle");
    flush_at(start);
    tell_presence("locked");
    flush_at(start + USEC_PER_SEC);
    set_store_failing(false);
    tell_presence("active");
    flush_at(start + 2 * USEC_PER_SEC);
    tell_presence("active");
    flush_at(start + 3 * USEC_PER_SEC);

    assert_int_equal(other_process("SELECT count(*) FROM changes"), 3);
    restart();
    assert_string_equal(facts_find(facts_of_subject(agent, USER, "me"), "env.presence")->value, "active");
}

static void what_is_in_force_waits_for_anothers_lock(void **state) {
    other_process("BEGIN IMMEDIATE");
    tell_presence("idle");
    flush_at(start);
    assert_null(transaction_failure(agent));
    other_process("ROLLBACK");
    assert_int_equal(other_process("SELECT count(*) FROM facts"), 0);
    flush_at(start + 1);
    assert_int_equal(other_process("SELECT count(*) FROM facts"), 1);
}

static void a_lock_that_outlasts_the_patience_is_a_failure(void **state) {
    other_process("BEGIN IMMEDIATE");
    tell_presence("idle");
    flush_at(start);
    flush_at(start + STORE_PATIENCE_USEC - 1);
    assert_null(transaction_failure(agent));
    flush_at(start + STORE_PATIENCE_USEC);
    assert_non_null(strstr(transaction_failure(agent)->message, "locked"));
}

static void a_write_that_was_undone_is_not_repeated(void **state) {
    set_store_failing(true);
    store_mark(agent->store);
    tell_presence("idle");
    store_unmark(agent->store, false);
    flush_at(start);
    set_store_failing(false);
    flush_at(start + USEC_PER_SEC);
    assert_int_equal(other_process("SELECT count(*) FROM facts"), 0);
}

static void a_change_of_proximity_is_announced_only_once_it_is_stored(void **state) {
    uint64_t before = events_end(agent->events);
    set_store_failing(true);
    core_set_proximity(agent->core, USER, "ann", PROXIMITY_IN, start);
    flush_at(start);
    assert_int_equal(events_end(agent->events), before);
    set_store_failing(false);
    flush_at(start + USEC_PER_SEC);
    assert_int_equal(events_end(agent->events), before + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(a_failed_commit_is_tried_again_after_a_pause),
        AGENT_TEST(what_is_in_force_outlasts_failed_commits_and_is_written_once),
        AGENT_TEST(what_is_in_force_waits_for_anothers_lock),
        AGENT_TEST(a_lock_that_outlasts_the_patience_is_a_failure),
        AGENT_TEST(a_write_that_was_undone_is_not_repeated),
        AGENT_TEST(a_change_of_proximity_is_announced_only_once_it_is_stored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
