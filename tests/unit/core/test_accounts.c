/* One user's slots, divided among accounts. */
#include <stdio.h>

#include "scene.h"

#define BACKLOG 200

static const char *const policies[] = {"adaptive", "fifo", "context"};

static void submit_many(const char *account, int count) {
    while (count-- > 0)
        submit(.account = account);
}

static Job *running_job(void) {
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state == JOB_RUNNING)
            return job;
    }
    fail_msg("no job runs");
    return NULL;
}

/* Lets the job on the only slot run, and says whether it was that account's. */
static bool turn_is_of(const char *account, double seconds) {
    Job *job = running_job();
    bool is_of = strcmp(job->account->name, account) == 0;
    pass_to(usec_to_seconds(now) + seconds);
    finish(job, OUTCOME_SUCCESS);
    return is_of;
}

static int turns_of(const char *account, int turns) {
    int count = 0;
    while (turns-- > 0)
        count += turn_is_of(account, 1);
    return count;
}

static void a_backlog_does_not_delay_another_account(void **state) {
    for (size_t i = 0; i < sizeof(policies) / sizeof(*policies); i++) {
        scene_open(policies[i], 1);
        submit_many("large", BACKLOG);
        assert_int_equal(turns_of("large", 20), 20);
        submit(.account = "small");
        assert_int_equal(turns_of("small", 2), 1);
        scene_close(state);
    }
}

static void slots_are_divided_by_weight(void **state) {
    scene_open("adaptive", 1);
    core_set_account(core, UID, "heavy", (AccountTerms){3, NO_LIMIT}, now);
    submit_many("light", BACKLOG);
    submit_many("heavy", BACKLOG);
    assert_in_range(turns_of("heavy", 100), 74, 76);
}

static void it_is_time_that_is_divided(void **state) {
    scene_open("fifo", 1);
    submit_many("long", BACKLOG);
    submit_many("short", BACKLOG);
    int long_turns = 0;
    for (int turn = 0; turn < 100; turn++)
        long_turns += turn_is_of("long", strcmp(running_job()->account->name, "long") == 0 ? 9 : 1);
    assert_in_range(long_turns, 9, 11);
}

static void an_idle_account_saves_nothing_up(void **state) {
    scene_open("adaptive", 1);
    core_set_account(core, UID, "late", (AccountTerms){1, 5}, now);
    submit_many("early", BACKLOG);
    turns_of("early", 100);
    submit_many("late", BACKLOG);
    assert_in_range(turns_of("late", 20), 9, 11);
}

static void a_stream_of_new_accounts_starves_nobody(void **state) {
    scene_open("adaptive", 1);
    submit_many("steady", BACKLOG);
    int steady_turns = 0;
    for (int turn = 0; turn < 100; turn++) {
        char name[16];
        snprintf(name, sizeof(name), "new-%d", turn);
        submit(.account = name);
        steady_turns += turn_is_of("steady", 1);
    }
    assert_true(steady_turns >= 5);
}

static void an_account_at_its_cap_holds_nobody_up(void **state) {
    scene_open("fifo", 3);
    core_set_account(core, UID, "capped", (AccountTerms){1, 1}, now);
    Job *first = submit(.account = "capped"), *second = submit(.account = "capped"),
        *third = submit(.account = "capped"), *other = submit();
    assert_job(second, JOB_QUEUED, WHY_ACCOUNT);
    assert_job(other, JOB_RUNNING, WHY_HAS_SLOT);
    finish(first, OUTCOME_SUCCESS);
    assert_job(second, JOB_RUNNING, WHY_HAS_SLOT);
    core_set_account(core, UID, "capped", ACCOUNT_TERMS_USUAL, now);
    settle();
    assert_job(third, JOB_RUNNING, WHY_HAS_SLOT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_does_not_delay_another_account),
        scene_test(slots_are_divided_by_weight),
        scene_test(it_is_time_that_is_divided),
        scene_test(an_idle_account_saves_nothing_up),
        scene_test(a_stream_of_new_accounts_starves_nobody),
        scene_test(an_account_at_its_cap_holds_nobody_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
