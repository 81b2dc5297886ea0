#include "core/model.h"
#include "format/units.h"
#include "parsing.h"

typedef struct Amount {
    const char *text;
    int64_t value;
} Amount;

static Error error;

static void sizes_are_powers_of_1024(void **state) {
    static const Amount cases[] = {
        {"0", 0},     {"4096", 4096},     {"512M", 512 << 20}, {"1.5GiB", 3 << 29}, {" 1 gb ", 1 << 30},
        {".5k", 512}, {"64Mi", 64 << 20}, {"10 bytes", 10},    {"0.01", 1},         {"2T", INT64_C(2) << 40}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t bytes = -1;
        assert_accepted(parse_size(cases[i].text, &bytes, &error), &error);
        assert_int_equal(bytes, cases[i].value);
    }
}

static void bad_sizes_are_refused(void **state) {
    static const char *const cases[] = {"", "M", "-1", "1,5G", "1e3", "0x10", "inf", "1G1M", "5 apples", "."};
    int64_t bytes = 7;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(parse_size(cases[i], &bytes, &error), &error, "such as 512M");
    assert_refused(parse_size("99999999999999999999P", &bytes, &error), &error, "largest size, 8P");
    assert_int_equal(bytes, 7);
}

static void times_add_up_their_parts(void **state) {
    static const Amount cases[] = {{"90", 90 * USEC_PER_SEC},
                                   {"0.1", 100000},
                                   {"250ms", 250000},
                                   {"1.5h", 90 * USEC_PER_MINUTE},
                                   {"1h30m", 90 * USEC_PER_MINUTE},
                                   {"1 Hour 5 min", 65 * USEC_PER_MINUTE},
                                   {"2 days", 2 * USEC_PER_DAY},
                                   {"0.0000001", 1},
                                   {"315359999.999999", DURATION_MAX_USEC - 1},
                                   {"3650d", DURATION_MAX_USEC}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        usec_t usec = -1;
        assert_accepted(parse_duration(cases[i].text, &usec, &error), &error);
        assert_int_equal(usec, cases[i].value);
    }
}

static void bad_and_ambiguous_times_are_refused(void **state) {
    static const char *const cases[] = {"", "s", "-5s", "1h30", "1:30", "1,5s", "nan", "3 fortnights", "1 2"};
    usec_t usec;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(parse_duration(cases[i], &usec, &error), &error, "such as 90s");
    assert_refused(parse_duration("3651d", &usec, &error), &error, "longest time, 3650d");
}

static void numbers_keep_to_their_range(void **state) {
    static const char *const bad[] = {"", " ", "11", "-11", "1x", "0b1", "nan", "99999999999999999999"};
    int64_t integer;
    double number;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_refused(parse_integer(bad[i], -10, 10, &integer, &error), &error, "from -10 to 10");
        assert_refused(parse_number(bad[i], -10, 10, &number, &error), &error, "from -10 to 10");
    }
    assert_accepted(parse_integer("010", -10, 10, &integer, &error), &error);
    assert_int_equal(integer, 10);
    assert_accepted(parse_number("-2.5", -10, 10, &number, &error), &error);
    assert_true(number == -2.5);
}

static void words_are_read_in_any_case(void **state) {
    bool flag = false;
    int choice;
    assert_accepted(parse_boolean("On", &flag, &error), &error);
    assert_true(flag);
    assert_accepted(parse_boolean("FALSE", &flag, &error), &error);
    assert_false(flag);
    assert_refused(parse_boolean("maybe", &flag, &error), &error, "\"maybe\"");
    assert_accepted(parse_choice("Weight", preempt_names, &choice, &error), &error);
    assert_int_equal(choice, PREEMPT_WEIGHT);
    assert_refused(parse_choice("kill", preempt_names, &choice, &error), &error, "freeze, weight, requeue");
}

static void amounts_print_briefly(void **state) {
    static const Amount sizes[] = {{"0B", 0}, {"1023B", 1023}, {"1K", 1024}, {"1.5G", 3 << 29}};
    static const Amount times[] = {{"0s", 0},
                                   {"250ms", 250000},
                                   {"3s", 3001000},
                                   {"2.5s", 2500000},
                                   {"1m", USEC_PER_MINUTE},
                                   {"1h30m", 90 * USEC_PER_MINUTE},
                                   {"2d1h", 49 * USEC_PER_HOUR}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        assert_string_equal(format_size(sizes[i].value).text, sizes[i].text);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        assert_string_equal(format_duration(times[i].value).text, times[i].text);
    assert_string_equal(format_timestamp(USEC_PER_DAY + 2999).text, "1970-01-02T00:00:00.002Z");
}

static void an_excerpt_is_printable_and_ends_between_characters(void **state) {
    assert_string_equal(format_excerpt("a\n\033\xff").text, "a\\n\\x1b\\xff");
    CLEANUP(freep) char *euros = repeated("€", 100);
    CLEANUP(freep) char *text = string_format("a%s", euros);
    assert_string_equal(format_excerpt(text).text, "a€€€€€€€€€€€...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(bad_sizes_are_refused),
        cmocka_unit_test(times_add_up_their_parts),
        cmocka_unit_test(bad_and_ambiguous_times_are_refused),
        cmocka_unit_test(numbers_keep_to_their_range),
        cmocka_unit_test(words_are_read_in_any_case),
        cmocka_unit_test(amounts_print_briefly),
        cmocka_unit_test(an_excerpt_is_printable_and_ends_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
