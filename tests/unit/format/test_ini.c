/* The syntax of configuration, policy and model files. */
#include "format/ini.h"
#include "parsing.h"

static Error error;

static int print_entry(void *out, const char *section, const char *key, const char *value, Error *unused) {
    return fprintf(out, "[%s]%s=%s|", section, key, value);
}

static int read_entries(const char *text, char **ret) {
    size_t size;
    FILE *out = must(open_memstream(ret, &size));
    int r = ini_read("f", text, strlen(text), print_entry, out, &error);
    fclose(out);
    return r;
}

static void assert_entries(const char *text, const char *expected) {
    CLEANUP(freep) char *entries = NULL;
    assert_accepted(read_entries(text, &entries), &error);
    assert_string_equal(entries, expected);
}

static void a_value_keeps_all_but_its_blanks_quotes_and_comment(void **state) {
    static const TextCase cases[] = {
        {"[a]\nk = x#1;y # why", "[a]k=x#1;y|"},
        {"[a]\nk = \"x #1 ; y\" ; it is \"odd\"", "[a]k=x #1 ; y|"},
        {"[a]\nk = \u201cx # y\u201d", "[a]k=x # y|"},
        {"[a]\nk = 'tis so # why", "[a]k='tis so|"},
        {"[a]\nk = # none\nl=#1\nm=\"\"", "[a]k=|[a]l=#1|[a]m=|"},
        {"[a]\n\u00a0Long_Key\u00a0:\u00a0x\u00a0y=z\u00a0", "[a]long-key=x\u00a0y=z|"},
        {"[ User\t Ann_B ] ; caf\xe9\nk=1", "[user Ann_B]k=1|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_entries(cases[i].text, cases[i].expected);
}

static void long_names_and_values_are_whole(void **state) {
    CLEANUP(freep) char *name = repeated("n", 255), *value = repeated("/v", 2000);
    CLEANUP(freep) char *text = string_format("[user %s]\nk = %s\n", name, value);
    CLEANUP(freep) char *expected = string_format("[user %s]k=%s|", name, value);
    assert_entries(text, expected);
}

static void no_part_of_a_line_is_passed_over(void **state) {
    static const TextCase cases[] = {
        {"[a] k = 1", "f:1: expected [section] on a line of its own"},
        {"\n[a", "f:2: expected [section]"},
        {"[a]\nk 1 # = 2", "f:2: expected [section] or key = value"},
        {"[a]\nk = caf\xe9", "f:2: this is not UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *entries = NULL;
        assert_refused(read_entries(cases[i].text, &entries), &error, cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_keeps_all_but_its_blanks_quotes_and_comment),
        cmocka_unit_test(long_names_and_values_are_whole),
        cmocka_unit_test(no_part_of_a_line_is_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
