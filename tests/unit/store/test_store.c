#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>

#include "base/file.h"
#include "store/facts.h"
#include "store/sql.h"

static char *folder;
static int folder_fd;
static Store *store;
static Error error;

static int reopen(void) {
    store_free(TAKE(store));
    return store_open(folder, folder_fd, &store, &error);
}

static int set_up(void **state) {
    folder = string_copy("/tmp/nigh-store.XXXXXX");
    folder_fd = open(must(mkdtemp(folder)), O_RDONLY | O_DIRECTORY);
    return reopen();
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

static int tear_down(void **state) {
    store_free(TAKE(store));
    closep(&folder_fd);
    int r = nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    free(folder);
    return r;
}

static JobId add(uid_t uid, JobState state, int64_t log_bytes) {
    StoredJob job = {.id = store_take_id(store), .uid = uid, .spec = "{}", .submitted_at = 1};
    job.origin = store_add_origin(store, &(Identity){.uid = uid}, "/", "{}");
    store_add_job(store, &job, NULL);
    job.progress.state = state;
    job.progress.attempt = state != JOB_QUEUED && state != JOB_CANCELLED;
    job.ended_at = state_is_ended(state) ? (usec_t)job.id : 0;
    job.log_bytes = log_bytes;
    store_update_job(store, &job);
    assert_int_equal(store_commit(store, &error), 0);
    return job.id;
}

static void a_job_reads_back_whole(void **state) {
    StoredJob job = {.id = add(7, JOB_QUEUED, 0),
                     .uid = 7,
                     .spec = "{}",
                     .started_at = 11,
                     .ended_at = 12,
                     .reason = "b\xff",
                     .exit_code = NO_STATUS,
                     .signal = 9,
                     .log_bytes = 13};
    job.progress = (JobProgress){.since = 1,
                                 .run_usec = 2,
                                 .frozen_usec = 3,
                                 .earlier_run_usec = 4,
                                 .retry_at = 9,
                                 .other = 5,
                                 .attempt = 6,
                                 .price = 8,
                                 .failures = 7,
                                 .state = JOB_FAILED,
                                 .proximity = PROXIMITY_OUT,
                                 .why = WHY_TIMEOUT,
                                 .stop = STOP_FAIL,
                                 .paused = true,
                                 .seated = true};
    job.usage = (Usage){USAGE_EBPF, 21, USAGE_UNKNOWN, 23, 0, 25, 26};
    store_update_job(store, &job);
    assert_int_equal(store_commit(store, &error), 0);
    assert_int_equal(reopen(), 0);

    CLEANUP(stored_job_clear) StoredJob read = {};
    assert_int_equal(store_get_job(store, job.id, &read), 0);
    assert_memory_equal(&read.progress, &job.progress, offsetof(JobProgress, seated) + 1);
    assert_memory_equal(&read.usage.cpu_usec, &job.usage.cpu_usec, 6 * sizeof(int64_t));
    assert_string_equal(read.reason, job.reason);
    assert_int_equal(read.exit_code, NO_STATUS);
    assert_int_equal(read.signal, 9);
    assert_int_equal(read.ended_at, 12);
    assert_false(read.attached);
}

static void count_log(JobId id, void *count) {
    ++*(int *)count;
}

static void pruning_takes_one_users_oldest(void **state) {
    JobId others = add(8, JOB_DONE, 100), failed = add(7, JOB_FAILED, 100), queued = add(7, JOB_QUEUED, 0);
    JobId old = add(7, JOB_DONE, 100);
    add(7, JOB_DONE, 100);
    int logs = 0;
    store_prune(store, 7, 2, 150, count_log, &logs);
    assert_int_equal(store_commit(store, &error), 0);

    CLEANUP(stored_job_clear) StoredJob job = {};
    assert_int_equal(store_get_job(store, failed, &job), -ENOENT);
    assert_int_equal(store_get_job(store, old, &job), 0);
    assert_int_equal(job.log_bytes, LOG_REMOVED);
    assert_int_equal(logs, 2);
    assert_int_equal(store_count_jobs(store, &(JobQuery){EVERY_USER, others - 1, queued}), 2);
    assert_int_equal(store_history(store, 7).log_bytes, 100);
    assert_int_equal(store_history(store, EVERY_USER).jobs[JOB_DONE], 3);
    assert_int_equal(store_wait_mark(store, 7).pruned_failure, failed);
}

static bool is_kept(JobId id) {
    return store_get_job_state(store, id, &(uid_t){0}, &(JobState){0}) >= 0;
}

static void a_full_history_keeps_its_latest_jobs_that_never_started(void **state) {
    sql_number(store, "PRAGMA synchronous = OFF", NULL);
    for (int i = 0; i < 2000; i++)
        add(7, JOB_DONE, 0);
    for (int i = 0; i < 50; i++) {
        JobId cancelled = add(7, JOB_CANCELLED, 0);
        store_prune(store, 7, 2000, 0, count_log, &(int){0});
        assert_true(is_kept(cancelled));
    }
    assert_int_equal(store_history(store, 7).jobs[JOB_CANCELLED], 2);
    assert_true(is_kept(3));
}

static void count_change(const StoredFact *change, void *count) {
    ++*(int *)count;
}

static void one_users_context_history_pushes_out_only_their_own(void **state) {
    store_add_change(store, &(StoredFact){8, "bo", "place", "home", 1});
    store_add_change(store, &(StoredFact){7, "old", "place", "home", 1});
    sql_write(store,
              "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
              " INSERT INTO changes SELECT 7, x'61', 'place', '', 2, 2 FROM n",
              SQL_VALUES(sql_integer(CHANGES_PER_USER_MAX)));
    for (int i = 0; i < 3; i++)
        store_add_change(store, &(StoredFact){7, "a", "place", "work", 3});
    assert_int_equal(store_commit(store, &error), 0);

    int others = 0, own = 0;
    store_visit_changes(store, 8, "bo", count_change, &others);
    store_visit_changes(store, 7, "old", count_change, &own);
    assert_int_equal(others, 1);
    assert_int_equal(own, 0);
    assert_int_equal(sql_number(store, "SELECT count(*) FROM changes", NULL), CHANGES_PER_USER_MAX + 1);
}

static void mark_found(const char *name, bool *found) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    assert_int_equal(file_read(folder_fd, name, SIZE_MAX, &bytes, &size), 0);
    for (char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), "secret-", 7)); at++)
        if (strspn(at + 7, "0123456789") == 5)
            found[strtol(at + 7, NULL, 10)] = true;
}

/* Rows that grow and go in no order are moved between pages, which is where secure_delete leaves copies. */
static void no_copy_of_a_forgotten_job_outlasts_a_wipe(void **state) {
    enum {
        JOBS = 6000
    };
    bool found[JOBS + 1] = {};
    unsigned seed = 1;
    for (JobId id = 1; id <= JOBS; id++) {
        CLEANUP(freep) char *key = string_format("%d secret-%05d.", rand_r(&seed), (int)id);
        CLEANUP(freep) char *spec = string_format("%s%*s", key, rand_r(&seed) % 400, "");
        StoredJob job = {.id = store_take_id(store), .spec = spec, .progress.state = JOB_DONE, .ended_at = 1};
        store_add_job(store, &job, key);
        store_update_job(store, &job);
        store_forget_job(store, 1 + (JobId)rand_r(&seed) % id);
        if (id % 500 == 0)
            assert_int_equal(store_commit(store, &error), 0);
    }
    assert_int_equal(store_wipe(store), 0);
    mark_found("nigh.db", found);
    mark_found("nigh.db-wal", found);
    for (JobId id = 1; id <= JOBS; id++)
        assert_int_equal(found[id], is_kept(id));
    assert_int_equal(sql_number(store, "SELECT integrity_check = 'ok' FROM pragma_integrity_check", NULL), 1);
}

static void ids_are_never_reused(void **state) {
    JobId last = add(7, JOB_DONE, 0);
    store_prune(store, 7, 0, 0, count_log, &(int){0});
    assert_int_equal(store_commit(store, &error), 0);
    assert_int_equal(sql_number(store, "SELECT count(*) FROM origins", NULL), 0);
    assert_int_equal(reopen(), 0);
    assert_int_equal(store_next_id(store), last + 1);

    store_free(TAKE(store));
    assert_int_equal(unlinkat(folder_fd, "nigh.db", 0), 0);
    assert_int_equal(reopen(), 0);
    assert_true(store_next_id(store) > last);
}

static void one_failed_write_takes_back_the_whole_transaction(void **state) {
    store_set_number(store, "a", 1);
    for (int i = 0; i < 2; i++)
        store_add_job(store, &(StoredJob){.id = 1, .spec = "{}"}, NULL);
    store_set_number(store, "b", 1);
    assert_true(store_commit(store, &error) < 0);
    assert_int_equal(store_get_number(store, "a") + store_get_number(store, "b"), 0);
    add(7, JOB_QUEUED, 0);
}

static void a_newer_format_is_refused_and_left_alone(void **state) {
    sql_number(store, "PRAGMA user_version = 999", NULL);
    assert_int_equal(reopen(), -EPROTO);
    assert_non_null(strstr(error.message, "format 999"));
    assert_int_equal(reopen(), -EPROTO);
}

static void an_emptied_store_is_damaged(void **state) {
    add(7, JOB_QUEUED, 0);
    store_free(TAKE(store));
    close(openat(folder_fd, "nigh.db", O_WRONLY | O_TRUNC));
    assert_int_equal(reopen(), -EUCLEAN);
    assert_int_equal(reopen(), 0);
}

#define store_test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        store_test(a_job_reads_back_whole),
        store_test(pruning_takes_one_users_oldest),
        store_test(a_full_history_keeps_its_latest_jobs_that_never_started),
        store_test(one_users_context_history_pushes_out_only_their_own),
        store_test(no_copy_of_a_forgotten_job_outlasts_a_wipe),
        store_test(ids_are_never_reused),
        store_test(one_failed_write_takes_back_the_whole_transaction),
        store_test(a_newer_format_is_refused_and_left_alone),
        store_test(an_emptied_store_is_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
