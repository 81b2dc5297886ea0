#include <regex.h>

#include "base/memory.h"
#include "format/pattern.h"
#include "parsing.h"

static void agrees_with_regexec(void **state) {
    static const char *const atoms[] = {"a", "b", ".", "[a-b]", "[^a]", "[]c-]", "\\."}, *const repeats[] = {
                                                                                             "",      "",
                                                                                             "*",     "+",
                                                                                             "?",     "{2}",
                                                                                             "{0,2}", "{2,}"};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        CLEANUP(freep) char *pattern = string_copy("^");
        for (int left = rand_r(&seed) % 4; left >= 0; left--) {
            CLEANUP(freep) char *before = pattern;
            const char *atom = atoms[(size_t)rand_r(&seed) % COUNT_OF(atoms)];
            pattern = string_format("%s%s%s%s", before, atom,
                                    repeats[(size_t)rand_r(&seed) % COUNT_OF(repeats)], left ? "" : "$");
        }
        regex_t expected;
        assert_int_equal(regcomp(&expected, pattern, REG_EXTENDED | REG_NOSUB), 0);
        char text[8] = "";
        for (size_t length = 0; length + 1 < sizeof(text); length++) {
            assert_int_equal(pattern_match(pattern, text, &(Error){}),
                             regexec(&expected, text, 0, NULL, 0) == 0);
            text[length] = "aabbc.-"[rand_r(&seed) % 7];
        }
        regfree(&expected);
    }
}

static void refuses_what_it_cannot_match(void **state) {
    static const char *const bad[] = {"(a)",   "a|b", "[a", "[",      "[^",    "a\\", "[a-\\",      "\\d",
                                      "[z-a]", "a**", "a{", "a{3,2}", "a{,2}", "a$b", "[[:alpha:]]"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(pattern_match(bad[i], "", &(Error){}), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_regexec),
        cmocka_unit_test(refuses_what_it_cannot_match),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
