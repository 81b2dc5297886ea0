#include <sys/sysmacros.h>

#include "base/macro.h"
#include "host/file_lock.h"
#include "testing.h"

static FileLock parsed(const char *line) {
    FileLock lock = {};
    assert_true(file_lock_parse(line, &lock));
    return lock;
}

static bool conflict(const char *a, const char *b) {
    FileLock first = parsed(a), second = parsed(b);
    assert_int_equal(file_locks_conflict(&first, &second), file_locks_conflict(&second, &first));
    return file_locks_conflict(&first, &second);
}

static void reads_holders_and_waiters(void **state) {
    FileLock held =
        parsed("\t1: FLOCK  ADVISORY  WRITE 812 103:1a:18446744073709551615 0 EOF\nlock:\t2: POSIX");
    assert_true(held.is_flock && held.is_exclusive && !held.is_request && held.pid == 812);
    assert_true(held.device == makedev(259, 26) && held.inode == UINT64_MAX);
    assert_true(held.first == 0 && held.last == INT64_MAX);

    FileLock wanted = parsed("12:   -> OFDLCK ADVISORY  READ -1 00:2b:77 120 127\n");
    assert_true(!wanted.is_flock && !wanted.is_exclusive && wanted.is_request && wanted.pid == -1);
    assert_true(wanted.first == 120 && wanted.last == 127);
}

static void refuses_leases_and_cut_lines(void **state) {
    static const char *const lines[] = {"", "1:", "1: ->", "1: LEASE  ACTIVE    READ 812 08:01:77 0 EOF",
                                        "1: POSIX  ADVISORY  WRITE 812 08:01:77 0\n2: POSIX"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_false(file_lock_parse(lines[i], &(FileLock){}));
}

static void conflicts_take_one_file_common_bytes_and_a_writer(void **state) {
    const char *writer = "1: POSIX ADVISORY WRITE 5 08:01:77 10 19";
    assert_true(conflict(writer, "1: OFDLCK ADVISORY READ -1 08:01:77 19 EOF"));
    assert_false(conflict(writer, "1: POSIX ADVISORY WRITE 6 08:01:77 20 EOF"));
    assert_false(conflict(writer, "1: POSIX ADVISORY WRITE 6 08:02:77 0 EOF"));
    assert_false(conflict(writer, "1: POSIX ADVISORY WRITE 6 08:01:78 0 EOF"));
    assert_false(conflict(writer, "1: FLOCK ADVISORY WRITE 6 08:01:77 0 EOF"));
    assert_false(
        conflict("1: FLOCK ADVISORY READ 5 08:01:77 0 EOF", "1: FLOCK ADVISORY READ 6 08:01:77 0 EOF"));
}

static void a_set_has_each_lock_once_and_is_bounded(void **state) {
    FileLocks locks = {};
    for (uint64_t i = 0; i < 10; i++)
        file_locks_add(&locks, &(FileLock){.inode = i / 2, .pid = (pid_t)i}, 3);
    assert_int_equal(locks.count, 3);
    assert_int_equal(locks.items[2].inode, 2);
    file_locks_clear(&locks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_holders_and_waiters),
        cmocka_unit_test(refuses_leases_and_cut_lines),
        cmocka_unit_test(conflicts_take_one_file_common_bytes_and_a_writer),
        cmocka_unit_test(a_set_has_each_lock_once_and_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
