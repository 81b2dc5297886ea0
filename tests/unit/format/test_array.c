/* Arrays' indices, tasks' names, and the order of a batch's lines. */
#include "format/array.h"
#include "format/batch_order.h"
#include "parsing.h"

static void indices_are_sorted_and_found(void **state) {
    static const struct {
        const char *given, *printed;
        size_t count;
        int64_t cap;
    } cases[] = {
        {"1-100:2%4", "1-99:2", 50, 4}, {"0,3,7-9", "0,3,7-9", 5},        {"9, 1-3\r\n2", "1-3,9", 4},
        {"[001-010%2]", "1-10", 10, 2}, {"5-6:9999999999", "5", 1},       {"1-9:4,3-7:4", "1-9:2", 5},
        {"999999999", "999999999", 1},  {"1-250000", "1-250000", 250000}, {"%8", "", 0, 8},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(index_set_clear) IndexSet set = {};
        int64_t cap = -1;
        assert_int_equal(array_parse(cases[i].given, &set, &cap, &(Error){}), 0);
        CLEANUP(freep) char *printed = index_set_format(&set);
        assert_string_equal(printed, cases[i].printed);
        assert_int_equal(set.count, cases[i].count);
        assert_int_equal(cap, cases[i].cap);
        for (size_t position = 0; position < MIN(set.count, 100); position++)
            assert_int_equal(index_set_find(&set, index_set_at(&set, position)), position);
        assert_int_equal(index_set_find(&set, 250001), -1);
    }
}

static void a_bad_array_gets_its_cause(void **state) {
    static const char *const cases[][2] = {
        {" ", "needs indices"},    {"-1", "not an index"},        {"1-", "not an index"},
        {"1..5", "not an index"},  {"1:2", "not an index"},       {"5-1", "backwards"},
        {"1-5:0", "step of 0"},    {"1-5%0", "not a cap"},        {"1-5%2,7", "not a cap"},
        {"0-250000", "at most 2"}, {"1000000000", "highest ind"}, {"1-99999999999999999999", "highest"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_int_equal(array_check(cases[i][0], &error), -EINVAL);
        assert_non_null(strstr(error.message, cases[i][1]));
    }
    JobId array = 0;
    const char *indices = NULL;
    for (const char *const *word = STRINGS("12", "12_", "_3", "0_3", "12_x", "12_1-3", "12_[1"); *word;
         word++)
        assert_false(task_name_parse(*word, &array, &indices));
    assert_true(task_name_parse("12_[1-3]", &array, &indices));
    assert_int_equal(array, 12);
}

static int allow(const char *text, size_t size, Error *error) {
    return 0;
}

static int follow_previous(Spec *spec, void *userdata, JobId *ret, Error *error) {
    JobId *last = userdata;
    const JobIds *after = &spec->after[DEPENDENCY_SUCCESS].ids;
    assert_true(*last == 0 || (after->count == 1 && after->items[0] == *last));
    *ret = ++*last;
    return 0;
}

static void a_chain_may_be_written_backwards(void **state) {
    const size_t count = 3000;
    CLEANUP(strv_clear) Strv lines = {};
    for (size_t i = count; i > 0; i--)
        strv_push_owned(&lines,
                        string_format("{\"argv\":[\"a\"],\"name\":\"n%zu\",\"after\":\"n%zu\"}", i, i - 1));
    CLEANUP(freep) char *text = strv_join(&lines, "\n");
    CLEANUP(job_ids_clear) JobIds ids = {};
    Error error;
    BatchReader reader = {count, count, allow, follow_previous, &(JobId){0}};
    assert_int_equal(batch_read(&reader, text, &ids, &error), 0);
    assert_int_equal(ids.items[0], count);
    assert_int_equal(ids.items[count - 1], 1);
    reader.dependencies_max = 10;
    assert_int_equal(batch_read(&reader, text, &ids, &error), -E2BIG);
    assert_non_null(strstr(error.message, "line 11: after: "));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_are_sorted_and_found),
        cmocka_unit_test(a_bad_array_gets_its_cause),
        cmocka_unit_test(a_chain_may_be_written_backwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
