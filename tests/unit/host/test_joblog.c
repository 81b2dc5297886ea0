#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "host/joblog.h"
#include "testing.h"

#define JOB 7
#define OTHER_JOB 8
#define CAP ((size_t)JOBLOG_MIN_BYTES)

static char *folder;
static int logs_fd;

static int make_folder(void **state) {
    folder = string_format("%s/nigh-logs.XXXXXX", getenv("TMPDIR") ?: "/tmp");
    logs_fd = open(must(mkdtemp(folder)), O_PATH | O_DIRECTORY);
    return logs_fd < 0;
}

static int remove_folder(void **state) {
    CLEANUP(freep) char *path = folder;
    joblog_remove(logs_fd, JOB);
    joblog_remove(logs_fd, OTHER_JOB);
    close(logs_fd);
    return rmdir(path);
}

/* Each byte depends on its offset, so that one in the wrong place shows. */
static char byte_at(uint64_t offset) {
    return (char)(offset * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

/* As one attempt would, in writes of many sizes. */
static int append(size_t cap, size_t size) {
    static char data[3 * CAP];
    uint64_t offset = joblog_length(logs_fd, JOB), end = offset + size;
    JoblogWriter *writer = NULL;
    int r = joblog_writer_open(logs_fd, JOB, (int64_t)cap, &writer);
    while (r >= 0 && offset < end) {
        size_t piece = MIN(end - offset, 1 + (offset * 7919 + 100) % sizeof(data));
        for (size_t i = 0; i < piece; i++)
            data[i] = byte_at(offset++);
        r = joblog_write(writer, data, piece);
    }
    joblog_writer_free(writer);
    return r;
}

static JoblogChunk read_checked(uint64_t offset) {
    char data[1000];
    JoblogChunk chunk;
    assert_int_equal(joblog_read(logs_fd, JOB, offset, data, sizeof(data), &chunk), 0);
    assert_int_equal(chunk.next, offset + chunk.skipped + chunk.size);
    for (size_t i = 0; i < chunk.size; i++)
        assert_int_equal(data[i], byte_at(offset + chunk.skipped + i));
    return chunk;
}

static JoblogChunk read_all(void) {
    JoblogChunk total = {};
    for (JoblogChunk chunk; (chunk = read_checked(total.next)).size > 0;)
        total = (JoblogChunk){total.skipped + chunk.skipped, total.size + chunk.size, chunk.next};
    return total;
}

static void a_missing_log_is_empty(void **state) {
    assert_int_equal(read_checked(5).next, 5);
    assert_int_equal(joblog_size(logs_fd, JOB), 0);
}

static void a_log_is_a_private_plain_file_up_to_its_cap(void **state) {
    assert_int_equal(append(CAP, 10), 0);
    assert_int_equal(append(CAP, CAP - 10), 0);
    assert_int_equal(read_all().size, CAP);
    assert_int_equal(read_checked(2 * CAP).size, 0);
    struct stat status;
    assert_int_equal(fstatat(logs_fd, "7.log", &status, 0), 0);
    assert_int_equal(status.st_size, CAP);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void past_its_cap_a_log_loses_only_the_middle(void **state) {
    static const size_t additions[] = {CAP + 1, 1, 39, CAP, 100 * CAP};
    uint64_t length = 0;
    for (size_t i = 0; i < COUNT_OF(additions); i++) {
        assert_int_equal(append(CAP, additions[i]), 0);
        length += additions[i];
        JoblogChunk total = read_all();
        assert_int_equal(total.next, length);
        assert_in_range(total.size, CAP - 64, CAP);
        assert_int_equal(read_checked(0).skipped, 0);
        assert_int_equal(joblog_size(logs_fd, JOB), CAP);
    }
}

static void a_lowered_cap_stops_the_growth(void **state) {
    assert_int_equal(append(4 * CAP, 2 * CAP), 0);
    assert_int_equal(append(CAP, 5 * CAP), 0);
    assert_int_equal(read_all().next, 7 * CAP);
    assert_int_equal(joblog_size(logs_fd, JOB), 2 * CAP);
}

static void printing_a_cut_log_does_not_cut_ones_own(void **state) {
    assert_int_equal(append(CAP, 3 * CAP), 0);
    assert_int_equal(renameat(logs_fd, "7.log", logs_fd, "8.log"), 0);
    assert_int_equal(joblog_length(logs_fd, OTHER_JOB), CAP);
}

static void a_log_resumes_after_the_disk_refused_a_write(void **state) {
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max});
    int r = append(CAP, 2000);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(r, -EFBIG);
    assert_int_equal(append(CAP, 500), 0);
    assert_int_equal(read_all().size, 1500);
}

static void a_reader_never_sees_overwritten_bytes(void **state) {
    const size_t length = 5000 * CAP;
    pid_t writer = fork();
    if (writer == 0)
        _exit(append(CAP, length) < 0);
    int status = -1;
    /* The oldest bytes of the ring are the ones that the writer is about to replace. */
    while (waitpid(writer, &status, WNOHANG) == 0)
        read_checked(CAP / 2);
    assert_int_equal(status, 0);
    assert_int_equal(read_all().next, length);
}

static void a_log_shrinks_to_its_beginning_and_its_end(void **state) {
    assert_int_equal(append(16 * CAP, 10 * CAP), 0);
    for (size_t cap = 8 * CAP; cap >= CAP; cap /= 2) {
        JoblogWriter *writer = NULL;
        assert_int_equal(joblog_writer_open(logs_fd, JOB, 16 * CAP, &writer), 0);
        assert_int_equal(joblog_writer_limit(writer, (int64_t)cap), 0);
        joblog_writer_free(writer);
        assert_int_equal(joblog_size(logs_fd, JOB), cap);
        assert_int_equal(read_all().skipped, joblog_cut_bytes(logs_fd, JOB));
        assert_int_equal(append(16 * CAP, 777), 0);
        assert_int_equal(read_all().next, joblog_length(logs_fd, JOB));
    }
    assert_int_equal(joblog_length(logs_fd, JOB), 10 * CAP + (size_t)4 * 777);
}

#define LOG_TEST(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        LOG_TEST(a_missing_log_is_empty),
        LOG_TEST(a_log_is_a_private_plain_file_up_to_its_cap),
        LOG_TEST(past_its_cap_a_log_loses_only_the_middle),
        LOG_TEST(a_lowered_cap_stops_the_growth),
        LOG_TEST(a_log_shrinks_to_its_beginning_and_its_end),
        LOG_TEST(printing_a_cut_log_does_not_cut_ones_own),
        LOG_TEST(a_log_resumes_after_the_disk_refused_a_write),
        LOG_TEST(a_reader_never_sees_overwritten_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
