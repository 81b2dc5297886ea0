#include <fcntl.h>

#include "../host/testing.h"
#include "base/memory.h"
#include "keeper/followers.h"

#define CAP (INT64_C(4) << 20)
#define MIB (UINT64_C(1) << 20)

static char *folder;
static int logs_fd;
static JoblogWriter *writer;
static Followers followers;

static int open_log(void **state) {
    folder = string_format("%s/nigh-followers.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    logs_fd = open(must(mkdtemp(folder)), O_PATH | O_DIRECTORY);
    followers = (Followers){};
    return joblog_writer_open(logs_fd, 1, CAP, &writer);
}

static int remove_log(void **state) {
    CLEANUP(freep) char *path = folder;
    joblog_writer_free(writer);
    joblog_remove(logs_fd, 1);
    close(logs_fd);
    return rmdir(path);
}

/* Writes all that the followers allow. Returns when to ask again, or USEC_NEVER if none holds the job. */
static usec_t fill(usec_t now) {
    usec_t retry_at;
    uint64_t allowed = followers_allow(&followers, writer, now, &retry_at);
    if (allowed == UINT64_MAX)
        return USEC_NEVER;
    CLEANUP(freep) char *bytes = NEW_ARRAY(char, allowed);
    assert_int_equal(joblog_write(writer, bytes, allowed), 0);
    assert_int_equal(followers_allow(&followers, writer, now, &retry_at), 0);
    return retry_at;
}

static void a_stalled_reader_holds_the_job_once(void **state) {
    followers_note(&followers, 7, 0, USEC_PER_SEC);
    assert_int_equal(fill(USEC_PER_MINUTE), USEC_PER_MINUTE + 3 * USEC_PER_SEC);
    assert_int_equal(fill(USEC_PER_MINUTE + 3 * USEC_PER_SEC), USEC_NEVER);
    followers_note(&followers, 7, 2 * MIB, USEC_PER_HOUR);
    assert_int_equal(fill(USEC_PER_HOUR), USEC_NEVER);
}

/* For how many of 20 MiB the job waits, if each takes the reader that long. */
static uint64_t read_at_pace(usec_t usec) {
    uint64_t count = 0;
    for (usec_t now = USEC_PER_SEC; count < 20; count++, now += usec) {
        followers_note(&followers, 7, count * MIB, now);
        if (fill(now) == USEC_NEVER)
            break;
        JoblogChunk chunk;
        assert_int_equal(joblog_read(logs_fd, 1, count * MIB, &(char){0}, 1, &chunk), 0);
        assert_int_equal(chunk.skipped, 0);
    }
    return count;
}

static void a_reader_that_keeps_up_loses_nothing(void **state) {
    assert_int_equal(read_at_pace(USEC_PER_SEC), 20);
}

static void a_slow_reader_is_left_behind(void **state) {
    assert_int_equal(read_at_pace(2 * USEC_PER_SEC), 2);
}

#define FOLLOWER_TEST(test) cmocka_unit_test_setup_teardown(test, open_log, remove_log)

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLLOWER_TEST(a_stalled_reader_holds_the_job_once),
        FOLLOWER_TEST(a_reader_that_keeps_up_loses_nothing),
        FOLLOWER_TEST(a_slow_reader_is_left_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
