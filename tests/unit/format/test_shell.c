#include "format/shell.h"
#include "parsing.h"

static void words_get_the_lightest_quotes_that_are_safe(void **state) {
    static const TextCase cases[] = {
        {"--level=9", "--level=9"},
        {"", "''"},
        {"a b", "'a b'"},
        {"$$ * ;", "'$$ * ;'"},
        {"~", "'~'"},
        {"it's", "\"it's\""},
        {"it's $5", "$'it\\'s $5'"},
        {"a\\\n\033\xff", "$'a\\\\\\n\\x1b\\xff'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *expected = string_format("echo %s", cases[i].expected);
        assert_text(shell_quote(&(Strv){(char *[]){"echo", (char *)cases[i].text}, 2}), expected);
    }
}

static void a_program_is_not_taken_for_an_assignment(void **state) {
    assert_text(shell_quote(&(Strv){(char *[]){"a=b", "a=b"}, 2}), "'a=b' a=b");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_get_the_lightest_quotes_that_are_safe),
        cmocka_unit_test(a_program_is_not_taken_for_an_assignment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
