#include "format/output_path.h"
#include "parsing.h"

static void fills_in_numbers(void **state) {
    static const TextCase cases[] = {{"%j", "15"},  {"%A_%a", "12_3"}, {"%4a", "0003"}, {"%04j", "0015"},
                                     {"%1j", "15"}, {"%%j", "%j"},     {"%%%j", "%15"}, {"a\xff", "a\xff"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_accepted(output_path_check(cases[i].text, &error), &error);
        assert_text(output_path_fill(cases[i].text, (OutputNumbers){15, 12, 3}), cases[i].expected);
    }
    assert_text(output_path_fill("%A", (OutputNumbers){15}), "15");
}

static void refuses_what_names_no_file(void **state) {
    static const TextCase cases[] = {{"%J", "not a pattern"},
                                     {"a%", "not a pattern"},
                                     {"%4", "not a pattern"},
                                     {"%4x", "not a pattern"},
                                     {"%4%", "not a pattern"},
                                     {"%21j", "digits"},
                                     {"%99999999999999999999j", "digits"},
                                     {"logs/", "folder"},
                                     {"-", "streams"},
                                     {"/dev/fd/63", "streams"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_refused(output_path_check(cases[i].text, &error), &error, cases[i].expected);
    }
}

static void a_name_stays_one_visible_name_and_no_pattern(void **state) {
    static const TextCase cases[] = {{"a b", "d/a b.%x"},
                                     {"..", "d/_..%x"},
                                     {"/etc/x", "d/_etc_x.%x"},
                                     {"%j\n", "d/%j_.%x"},
                                     {"", "d/_.%x"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *path = string_copy("d/%x.%%x");
        output_path_pin(&path, 'x', cases[i].text);
        assert_null(output_path_find(path, "xj"));
        assert_text(output_path_fill(path, (OutputNumbers){1}), cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fills_in_numbers),
        cmocka_unit_test(refuses_what_names_no_file),
        cmocka_unit_test(a_name_stays_one_visible_name_and_no_pattern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
