#include "format/matrix.h"
#include "parsing.h"

static void assert_reads(const char *text, size_t machines) {
    CLEANUP(named_matrix_clear) NamedMatrix named = {};
    Error why;
    if (matrix_parse(text, strlen(text), machines, &named, &why) < 0)
        fail_msg("%s: %s", text, why.message);
    if (named.matrix.jobs != 2 || named.matrix.machines != 3)
        fail_msg("%s: %zu by %zu", text, named.matrix.jobs, named.matrix.machines);
    assert_memory_equal(named.matrix.times, ((double[]){1.5, 2, 3, 4, 5, 6}), sizeof(double[6]));
}

static void assert_names_cause(const char *text, size_t machines, const char *cause) {
    NamedMatrix named;
    Error why;
    assert_refused(matrix_parse(text, strlen(text), machines, &named, &why), &why, cause);
}

static void tables_are_read_as_people_save_them(void **state) {
    assert_reads("1.5,2,3\n4,5,6", 0);
    assert_reads("  1.5  2 3\n\n4 5   6\n", 0);
    assert_reads("1,5;2;3\r\n4;5;6\r\n;;\r\n", 0);
    assert_reads("Times for week 12\na b c\nx 1.5 2 3\ny 4 5 6\n", 0);
    assert_reads("Times,,,\n,a,b,c\nx,1.5,2,3,\ny,4,5,6,\n", 0);
    assert_reads("Job,a,b,c\n1,1.5,2,3\n2,4,5,6\nTotal,5.5,7,9\n", 0);
    assert_reads(",0,1,2\n0,1.5,2,3\n1,4,5,6\n", 0);
    assert_reads(",a,b,c\n,1.5,2,3\n,4,5,6\n", 3);
    assert_reads("1.5\n2\n3\n4\n5\n6\n", 3);
    assert_reads("1.5 2 3 4\n5 6\n", 3);
}

static void mistakes_get_their_place_and_cause(void **state) {
    assert_names_cause("a,b\n", 0, "no times");
    assert_names_cause("1,2,3\n4,5\n", 0, "line 2 has 2 cells, but the rows above have 3");
    assert_names_cause("1,2\n3,4,5\n", 0, "line 2 has 3 cells");
    assert_names_cause("a,b,c\n1,2\n3,4\n", 0, "line 2 has 2 cells, but the header has 3");
    assert_names_cause("1,2\n3,-4\n", 0, "line 2, column 2: the time -4 is negative");
    assert_names_cause("1,,3\n4,5,6\n", 0, "line 1, column 2: the time is missing");
    assert_names_cause("a,b,c\n,2,3\n4,5,6\n", 0, "line 2, column 1: the time is missing");
    assert_names_cause("a,b,c\n1,2,\n4,5,6\n", 0, "line 2, column 3: the time is missing");
    assert_names_cause("1,x,3\n4,5,6\n", 0, "line 1, column 2: \"x\" is not a number");
    assert_names_cause("1x,2,3\n4,5,6\n", 0, "line 1, column 1: \"1x\" is not a number");
    assert_names_cause("1,2\n3,1e99\n", 0, "above the limit");
    assert_names_cause("2.300;2.400\n", 0, "may set off thousands");
    assert_names_cause("1\n2\n3\n", 2, "the last has only 1");
    assert_names_cause("1,5\n2,5\n3,5\n", 3, "one time or two");
    assert_names_cause("a,b\n1,2\n", 3, "--machines says 3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_are_read_as_people_save_them),
        cmocka_unit_test(mistakes_get_their_place_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
