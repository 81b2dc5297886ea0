#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/lines.h"
#include "base/memory.h"

static Error error;

/* Expects each line as NUMBER[TEXT]. The copy has no NUL after it, so ASan sees a read past its end. */
static void assert_lines(const char *file, const char *expected) {
    size_t size = strlen(file);
    CLEANUP(freep) char *bytes = NEW_ARRAY(char, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = file[i];
    Lines lines = {};
    assert_int_equal(lines_open(&lines, bytes, size, &error), 0);
    char seen[128] = "";
    FILE *out = must(fmemopen(seen, sizeof(seen), "w"));
    while (lines_next(&lines))
        fprintf(out, "%zu[%.*s]", lines.number, (int)lines.size, lines.text);
    fclose(out);
    assert_string_equal(seen, expected);
}

static void every_ending_gives_the_same_lines(void **state) {
    static const char *const files[] = {"a\n\nb\n", "a\n\nb", "a\r\n\r\nb\r\n", "a\r\rb\r", "a\n\rb\r\n"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        assert_lines(files[i], "1[a]2[]3[b]");
    assert_lines("", "");
    assert_lines("\r\n", "1[]");
}

static void a_byte_order_mark_before_a_line_is_left_out(void **state) {
    assert_lines("\ufeffx\n\ufeffy\ufeff\n", "1[x]2[y\ufeff]");
    assert_lines("\ufeff", "");
    assert_lines("\xef\xbb", "1[\xef\xbb]");
}

static void other_bytes_stay_as_they_are(void **state) {
    assert_lines(" caf\xe9\t\n\u00a0\f\n", "1[ caf\xe9\t]2[\u00a0\f]");
}

static void nul_bytes_are_refused(void **state) {
    assert_int_equal(lines_open(&(Lines){}, "\xff\xfex\0\n\0", 6, &error), -EINVAL);
    assert_non_null(strstr(error.message, "save it as UTF-8"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_ending_gives_the_same_lines),
        cmocka_unit_test(a_byte_order_mark_before_a_line_is_left_out),
        cmocka_unit_test(other_bytes_stay_as_they_are),
        cmocka_unit_test(nul_bytes_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
