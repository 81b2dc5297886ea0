#include "../format/parsing.h"
#include "analysis/matrix.h"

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
    assert_names_cause("2.300;2.400\n", 0, "may separate thousands");
    assert_names_cause("1\n2\n3\n", 2, "the last has only 1");
    assert_names_cause("1,5\n2,5\n3,5\n", 3, "one time or two");
    assert_names_cause("a,b\n1,2\n", 3, "--machines says 3");
}

/* As "MACHINE,MACHINE: TIME TIME ...". */
static void assert_gives(const char *text, size_t machines, const char *expected) {
    CLEANUP(named_matrix_clear) NamedMatrix named = {};
    Error why;
    if (matrix_parse(text, strlen(text), machines, &named, &why) < 0)
        fail_msg("%s: %s", text, why.message);
    CLEANUP(freep) char *names = strv_join(&named.machines, ",");
    char seen[256] = "";
    FILE *out = must(fmemopen(seen, sizeof(seen), "w"));
    fprintf(out, "%s:", names ?: "");
    for (size_t i = 0; i < named.matrix.jobs * named.matrix.machines; i++)
        fprintf(out, " %g", named.matrix.times[i]);
    fclose(out);
    if (!streq(seen, expected))
        fail_msg("%s gave %s", text, seen);
}

static void what_is_plainly_no_machine_or_job_is_left_out(void **state) {
    static const char *const texts[] = {
        "job,fast,slow,Total time (s)\nx,20,30,50\ny,28,21,49\n",
        "job,fast,slow,avg,min,max\nx,20,30,25,20,30\ny,28,21,24.5,21,28\n",
        "id,name,Priority,fast,due date,slow,size_mb\n7,x,1,20,2027-01-04,30,5\n9,y,2,28,2027-01-05,21,6\n",
        "Unnamed: 0,fast,slow,DueDate\n0,20,30,7\n1,28,21,9\n",
        "priority,job,fast,slow\n1,x,20,30\n2,y,28,21\n",
        "job,fast,,slow,spare,checked by\nx,20,,30,,Ann\ny,28,,21,,\n",
        "job,fast,slow,notes\nx,20,30\ny,28,21,2 tries\n",
        "job fast slow notes\nx 20 30 sure\ny 28 21 guess\n",
        "job,fast,slow\nTotal,48,51\nx,20,30\ny,28,21\nGrand total:,,99\n",
        "job,fast,slow\nx,20,30\ny,28,21\nAverage,24,25.5\nMax,28,30\n",
        "job;fast;slow;Summe\nx;20;30;50\ny;28;21;49\nSumme;48;51;99\n",
        "fast,slow\nx,20,30\ny,28,21\n",
        "job,fast,slow,notes\n,s,s,\nx,20,30,\ny,28,21,\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_gives(texts[i], 0, "fast,slow: 20 30 28 21");
    assert_gives("job,8,16,total\nx,20,30,50\n", 0, "8,16: 20 30");
    assert_gives("job,a,b\nx,20,30\nMean,20,30\n", 0, "a,b: 20 30");
    assert_gives(",8,16\nx,20,30\n", 0, "8,16: 20 30");
}

static void what_is_in_doubt_is_refused_by_name(void **state) {
    static const TextCase cases[] = {
        {"job,fast,slow,both\nx,20,30,50\ny,28,21,49\n", "column \"both\" may be the total"},
        {"job,both,fast,slow\nx,50,20,30\ny,49,28,21\n", "column \"both\" may be the total"},
        {"job,fast,slow,typical\nx,20,30,25\ny,28,21,24.5\n", "column \"typical\" may be the mean"},
        {"20,30,50\n28,21,49\n5,9,14\n", "column 3 of the times may be the total"},
        {"job,fast,slow\nx,20,30,7\n",
         "column 3 of the times may be something other than a machine, since it has no heading"},
        {"job,fast,slow,memory\nx,20,30,4\n", "column \"memory\" may be"},
        {"job,fast,slow,input size\nx,20,30,4\n", "column \"input size\" may be"},
        {"job,fast,slow,max\nx,20,30,60\n", "column \"max\" may be"},
        {"job,fast,slow,urgent\nx,20,30,0\ny,28,21,1\n", "column \"urgent\" may be a flag"},
        {"Auftrag,fast,slow\n1,20,30\n2,28,21\n3,5,9\n", "column \"Auftrag\" may be the jobs' numbers"},
        {"1,20,30\n2,28,21\n3,15,19\n", "column 1 of the times may be the jobs' numbers"},
        {"1,2,3\n20,28,21\n31,15,19\n", "the first row may be the machines' numbers"},
        {"job,fast,slow\nx,20,30\ny,28,21\n,48,51\n", "the last row may be the total"},
        {"20,30\n28,21\n5,9\n53,60\n", "the last row may be the total"},
        {"job,fast,slow\nx,20,30\ny,28,21\nstdev,4,4.5\n", "row \"stdev\" may be a summary"},
        {"job,fast,slow\nx,20,30s\ny,28,21s\n", "\"30s\" is not a number, under \"slow\""},
        {"job,fast,slow\nx,20s,30s\ny,28,21\n", "line 2, column 2"},
        {"job,fast,slow\nx,,\ny,28,21\n", "line 2, column 2: the time is missing"},
        {",20,30\n5,28,21\n", "line 2 has 3 cells"},
        {"machine,job1,job2\nfast,20,28\nslow,30,21\n", "jobs belong in rows"},
        {"job,fast (s),slow (min)\nx,20,30\n", "different units"},
        {"job,fast,slow\n,s,min\nx,20,30\n", "different units"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_names_cause(cases[i].text, 0, cases[i].expected);
    assert_gives("job,fast,high memory\nx,20,30\n", 2, "fast,high memory: 20 30");
    assert_names_cause("job,fast,slow,total\nx,20,30,50\n", 3, "left out: column \"total\"");
}

static void machines_and_jobs_that_only_look_odd_are_kept(void **state) {
    assert_gives("job,P1,P2,P3\nx,1,2,3\ny,4,5,9\n", 0, "P1,P2,P3: 1 2 3 4 5 9");
    assert_gives("job,fast,fair,slow\nx,1,2,3\ny,2,4,6\nz,3,6,9\n", 0, "fast,fair,slow: 1 2 3 2 4 6 3 6 9");
    assert_gives("job,M1 Max,8 cores,cpu,gpu\nx,5,6,7,9\n", 0, "M1 Max,8 cores,cpu,gpu: 5 6 7 9");
    assert_gives("job,a,b\nsort,5,6\nmean,7,9\nindex,3,1\n", 0, "a,b: 5 6 7 9 3 1");
    assert_gives("job,a,b\nsort,5,6\nsum,2,9\nzip,3,1\n", 0, "a,b: 5 6 2 9 3 1");
    assert_gives("task,a,b\nindex,5,6\nzip,7,9\n", 0, "a,b: 5 6 7 9");
    assert_gives("index,5,6\nzip,7,9\n", 0, ": 5 6 7 9");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_are_read_as_people_save_them),
        cmocka_unit_test(what_is_plainly_no_machine_or_job_is_left_out),
        cmocka_unit_test(what_is_in_doubt_is_refused_by_name),
        cmocka_unit_test(machines_and_jobs_that_only_look_odd_are_kept),
        cmocka_unit_test(mistakes_get_their_place_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
