#include <errno.h>

#include "host/cgroupfs.h"
#include "testing.h"

static void a_key_matches_only_a_whole_first_word(void **state) {
    static const char text[] = "oom_kill_disable 1\nunder_oom 2\noom_kill 3\n";
    int64_t number = 0;
    assert_int_equal(cgroupfs_parse_number(text, "oom_kill", &number), 0);
    assert_int_equal(number, 3);
    assert_int_equal(cgroupfs_parse_number(text, "oom", &number), -ENODATA);
}

static void a_missing_number_is_not_zero(void **state) {
    int64_t number = -1;
    assert_int_equal(cgroupfs_parse_number("", NULL, &number), -ENODATA);
    assert_int_equal(cgroupfs_parse_number("max\n", NULL, &number), -ENODATA);
    assert_int_equal(number, -1);
}

static void a_controller_matches_only_its_whole_name(void **state) {
    assert_true(cgroupfs_lists("cpuset cpu io\n", "cpu"));
    assert_true(cgroupfs_lists("cpuset cpu io\n", "io"));
    assert_true(cgroupfs_lists("cpuacct,cpu", "cpu"));
    assert_false(cgroupfs_lists("cpuset cpuacct\n", "cpu"));
    assert_false(cgroupfs_lists("", "cpu"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_matches_only_a_whole_first_word),
        cmocka_unit_test(a_missing_number_is_not_zero),
        cmocka_unit_test(a_controller_matches_only_its_whole_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
