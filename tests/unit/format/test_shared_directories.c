#include "format/shared_directories.h"
#include "parsing.h"

static void a_path_is_judged_by_whole_components(void **state) {
    static const struct {
        const char *setting, *path;
        bool is_shared;
    } cases[] = {
        {"/home /srv/x", "/home", true},
        {"/home /srv/x", "/srv/x/a/b", true},
        {"/home, /srv//x/", "//srv/./x/", true},
        {"/home", "/tmp/../../home/ann", true},
        {"/home", "/home/..ann", true},
        {"/", "/anything", true},
        {"/", "/", true},
        {"/home", "/homework", false},
        {"/home", "/home/ann/../..", false},
        {"/home", "/home/../tmp", false},
        {"/srv/x", "/srv", false},
        {"None", "/", false},
        {"", "/home", false},
    };
    CLEANUP(strv_clear) Strv directories = {};
    Error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(shared_directories_parse(cases[i].setting, &directories, &error), 0);
        assert_int_equal(shared_directories_hold(&directories, cases[i].path), cases[i].is_shared);
    }
    assert_refused(shared_directories_parse("/home srv", &directories, &error), &error,
                   "not an absolute path");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_path_is_judged_by_whole_components)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
