#include "fixture.h"

#include "agent/state/module.h"

static void a_reply_waits_for_its_commit(void **state) {
    send_call("SetAccount", "{\"name\": \"a\", \"weight\": 3}");
    assert_null(take_reply());
    flush_at(start);
    assert_reply_has("\"weight\":3");
}

static void calls_that_write_wait_for_the_lock_in_order_and_others_do_not(void **state) {
    other_process("BEGIN IMMEDIATE");
    send_call("SetAccount", "{\"name\": \"a\", \"weight\": 2}");
    send_call("ListAccounts", "{}");
    assert_reply_has("\"accounts\":[]");
    flush_at(start);
    other_process("ROLLBACK");
    send_call("SetAccount", "{\"name\": \"a\", \"weight\": 3}");
    assert_null(take_reply());

    flush_at(start);
    assert_non_null(take_reply());
    assert_non_null(take_reply());
    assert_int_equal(other_process("SELECT weight FROM accounts"), 3);
}

static void a_failed_commit_tells_each_call_what_became_of_it(void **state) {
    set_store_failing(true);
    send_call("SetAccount", "{\"name\": \"a\", \"weight\": 3}");
    send_call("MarkWaited", "{}");
    flush_at(start);
    assert_reply_has("the change is in force");
    assert_reply_has("nothing was accepted");

    set_store_failing(false);
    flush_at(start + USEC_PER_SEC);
    assert_int_equal(other_process("SELECT weight FROM accounts"), 3);
    assert_int_equal(other_process("SELECT count(*) FROM users"), 0);
}

static void a_methods_row_says_what_it_takes_and_who_may_call(void **state) {
    send_call("Drain", "{}");
    assert_reply_has("only root and the agent's own user can drain it");
    send_call("ListAccounts", "{\"colour\": 1}");
    assert_reply_has("colour");
    send_call("Frobnicate", "{}");
    assert_reply_has("older than this command");
}

static void no_two_methods_share_a_name_and_no_token_administers(void **state) {
    modules_foreach (module, agent) {
        for (const Method *method = module->methods; method && method->name; method++) {
            assert_ptr_equal(method_find(agent, method->name), method);
            assert_false(method->administers && method->scope != SCOPE_NONE);
        }
    }
}

static void a_poll_is_answered_by_the_flush_that_has_news(void **state) {
    send_call("Events", "{\"wait\": true}");
    flush_at(start);
    assert_null(take_reply());
    core_set_proximity(agent->core, USER + 1, "theirs", PROXIMITY_IN, start);
    flush_at(start);
    assert_null(take_reply());
    core_set_proximity(agent->core, USER, "mine", PROXIMITY_IN, start);
    flush_at(start);
    assert_reply_has("\"mine\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(a_reply_waits_for_its_commit),
        AGENT_TEST(calls_that_write_wait_for_the_lock_in_order_and_others_do_not),
        AGENT_TEST(a_failed_commit_tells_each_call_what_became_of_it),
        AGENT_TEST(a_methods_row_says_what_it_takes_and_who_may_call),
        AGENT_TEST(no_two_methods_share_a_name_and_no_token_administers),
        AGENT_TEST(a_poll_is_answered_by_the_flush_that_has_news),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
