#include "fixture.h"

#include <fcntl.h>

#include "agent/state/spec_cache.h"
#include "base/file.h"

#define LINE "{\"argv\":[\"true\"]}"

static bool has_log(void) {
    return faccessat(agent->logs_fd, "1.log", F_OK, 0) == 0;
}

static void a_log_goes_only_with_the_commit_that_drops_its_job(void **state) {
    assert_int_equal(add_job(JOB_DONE, LINE), 1);
    assert_int_equal(file_replace(agent->logs_fd, "1.log", "output"), 0);
    flush_at(start);

    set_store_failing(true);
    send_call("Clean", "{\"ids\": [1]}");
    flush_at(start);
    assert_reply_has("nothing was removed");
    set_store_failing(false);
    flush_at(start + USEC_PER_SEC);
    assert_true(has_log());

    send_call("Clean", "{\"ids\": [1]}");
    flush_at(start + USEC_PER_SEC);
    assert_reply_has("\"ids\":[1]");
    assert_false(has_log());
}

static void a_restart_restores_unfinished_jobs_and_passes_over_an_unreadable_one(void **state) {
    JobId done = add_job(JOB_DONE, LINE), broken = add_job(JOB_QUEUED, "{"),
          queued = add_job(JOB_QUEUED, LINE);
    flush_at(start);
    restart();
    assert_null(core_find_job(agent->core, done));
    assert_null(core_find_job(agent->core, broken));
    assert_non_null(core_find_job(agent->core, queued));
}

/* The cache is given a priority that the line lacks, which shows where a spec came from. */
static bool is_cached(JobId id, char *line) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    assert_int_equal(job_read_spec(agent, &(StoredJob){id, .spec = line}, &spec), 0);
    return spec.priority == 1;
}

static void parsed_descriptions_are_kept_for_their_own_line_and_within_a_bound(void **state) {
    const Spec marked = {.priority = 1};
    const JobId last = 100000;
    for (JobId id = 1; id <= last; id++)
        spec_cache_add(agent, id, LINE, &marked);
    assert_true(is_cached(1, LINE));
    assert_false(is_cached(1, "{\"argv\":[\"false\"]}"));
    assert_false(is_cached(last, LINE));

    spec_cache_remove(agent, 1);
    spec_cache_add(agent, last, LINE, &marked);
    assert_false(is_cached(1, LINE));
    assert_true(is_cached(last, LINE));
}

static StoredJob read_row(JobId id) {
    StoredJob job = {};
    assert_int_equal(store_get_job(agent->store, id, &job), 0);
    return job;
}

static void a_row_that_was_read_follows_each_write_and_each_rollback(void **state) {
    JobId id = add_job(JOB_QUEUED, LINE);
    flush_at(start);
    CLEANUP(stored_job_clear) StoredJob first = read_row(id);
    store_mark_window(agent->store, id, PROXIMITY_IN, 7);
    flush_at(start);
    CLEANUP(stored_job_clear) StoredJob marked = read_row(id);
    assert_int_equal(marked.in_at, 7);

    first.progress.attempt = 1;
    store_mark(agent->store);
    store_update_job(agent->store, &first);
    CLEANUP(stored_job_clear) StoredJob updated = read_row(id);
    assert_int_equal(updated.progress.attempt, 1);
    assert_int_equal(updated.in_at, 7);
    store_unmark(agent->store, false);
    CLEANUP(stored_job_clear) StoredJob undone = read_row(id);
    assert_int_equal(undone.progress.attempt, 0);

    store_update_job(agent->store, &first);
    set_store_failing(true);
    store_set_number(agent->store, "x", 1);
    flush_at(start);
    CLEANUP(stored_job_clear) StoredJob failed = read_row(id);
    assert_int_equal(failed.progress.attempt, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        AGENT_TEST(a_log_goes_only_with_the_commit_that_drops_its_job),
        AGENT_TEST(a_restart_restores_unfinished_jobs_and_passes_over_an_unreadable_one),
        AGENT_TEST(parsed_descriptions_are_kept_for_their_own_line_and_within_a_bound),
        AGENT_TEST(a_row_that_was_read_follows_each_write_and_each_rollback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
