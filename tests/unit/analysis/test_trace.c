/* Traces as tables. */
#include "../format/parsing.h"
#include "analysis/trace.h"

#define HEADER "id,user,kind,submit,near,in,closed,runtime\n"

static Error error;

static int parse(const char *text, Trace *trace) {
    return trace_parse("day.csv", text, strlen(text), trace, &error);
}

static char *rewritten(const char *text) {
    CLEANUP(trace_clear) Trace trace = {};
    assert_accepted(parse(text, &trace), &error);
    char *written;
    size_t size;
    FILE *out = must(open_memstream(&written, &size));
    trace_write(&trace, out);
    fclose(out);
    return written;
}

static void a_trace_reads_the_same_however_it_was_saved(void **state) {
    static const char clean[] = HEADER "1,ann,zip,0.500,2.000,3.000,9.000,1.250\n"
                                       "2,bo,pdf,1.000,2.000,,4.000,7.000\n";
    static const char *const texts[] = {
        clean,
        HEADER "1,ann,zip,.5,2,3,9,1.25\n2,bo,pdf,1,2,,4,7\nTotal,,,,,,,8.25\n,Average,,.75,,,,4.13\n",
        HEADER ",,,s,s,s,-,sec\n1,ann,zip,.5,2,3,9,1.25\n2,bo,pdf,1,2,,4,7\n",
        HEADER "2,bo,pdf,1,2,NA,4,7,,\n1,ann,zip,.5,2,3,9,1.25",
        "\xef\xbb\xbfMonday's load\r\n\r\nID;User;Kind;Submit;Near;In;Closed;Run time (s)\r\n"
        "1;ann;zip;0,5;2;3;9;1,25\r\n;;;;;;;\r\n2;bo;pdf;1;2;;4;7\r\n",
        "runtime\tnote\tclosed\tin\tnear\tsubmit\tkind\tuser\r1.25\ta, b\t9\t3\t2\t0.5\tzip\tann\r"
        "7\t\t4\t\t2\t1\tpdf\tbo\r",
        "id user kind submit near in closed runtime\n1  ann zip 0.5 2 3 9 1.25\n2  bo  pdf 1   2 - 4 7\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_text(rewritten(texts[i]), clean);
}

static void a_window_begins_no_earlier_than_its_job(void **state) {
    assert_text(rewritten(HEADER "1,ann,k,5,1,2,9,0.000001\n"),
                HEADER "1,ann,k,5.000,5.000,5.000,9.000,0.000001\n");
}

static void a_job_without_a_window_is_plain_and_needed(void **state) {
    CLEANUP(trace_clear) Trace trace = {};
    assert_accepted(parse(HEADER "1,ann,k,0,,,,1\n2,,k,0,,,,1\n3,bo,k,0,,,5,1\n", &trace), &error);
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(trace.jobs[i].user == NULL, i < 2);
        assert_int_equal(trace_job_is_needed(&trace.jobs[i]), i < 2);
    }
}

static void optional_columns_set_a_job_s_terms(void **state) {
    CLEANUP(trace_clear) Trace trace = {};
    assert_accepted(parse("submit,runtime,cpus,cpu_demand,memory,bandwidth,sla,priority,estimate,uid,preempt,"
                          "must-finish\n0,1,4,2.5,1M,300,2,-7,60,1000,requeue,yes\n",
                          &trace),
                    &error);
    const TraceJob *job = trace.jobs;
    assert_int_equal(job->terms.cpus, 4);
    assert_true(job->cpu_demand == 2.5);
    assert_int_equal(job->terms.memory_bytes, 1 << 20);
    assert_int_equal(job->terms.bandwidth, 300);
    assert_int_equal(job->terms.sla, 2);
    assert_int_equal(job->terms.priority, -7);
    assert_int_equal(job->terms.estimate_usec, USEC_PER_MINUTE);
    assert_int_equal(job->uid, 1000);
    assert_int_equal(job->terms.preempt, PREEMPT_REQUEUE);
    assert_true(job->terms.must_finish);
}

#define AFTER "id,submit,runtime,after,after_any\n"

/* "c<a c~b": c comes after a, and after any end of b. */
static char *dependencies_in(const char *text) {
    CLEANUP(trace_clear) Trace trace = {};
    assert_accepted(parse(text, &trace), &error);
    CLEANUP(strv_clear) Strv pairs = {};
    for (size_t i = 0; i < trace.dependency_count; i++) {
        TraceDependency pair = trace.dependencies[i];
        strv_push_owned(&pairs, string_format("%s%c%s", trace.jobs[pair.job].id, pair.any ? '~' : '<',
                                              trace.jobs[pair.earlier].id));
    }
    return strv_join(&pairs, " ") ?: string_copy("");
}

static void dependencies_read_the_same_however_they_are_listed(void **state) {
    static const char *const texts[] = {
        AFTER "1,0,1,,\n2,0,1,,1\n3,1,1,1 2,\n",
        AFTER "3,1,1,\"1, 2\",NA\n1,0,1,-,-\n2,0,1,,1\n",
        "Submit;Runtime;After any;After\n0;1;;\n0;1;1;\n1;1;;1,2\n",
        AFTER "1,0,1,,\n2,0,1,,1.0\n3,1,1,1.0 2.0,\n",
        "submit runtime after after-any\n0 1 - -\n0 1 - 1\n1 1 1;2 -\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_text(dependencies_in(texts[i]), "2~1 3<1 3<2");
        CLEANUP(freep) char *written = rewritten(texts[i]);
        assert_text(dependencies_in(written), "2~1 3<1 3<2");
    }
    assert_text(dependencies_in(AFTER "unit tests,0,1\nx,0,1\nx,0,1,unit tests\n"), "x<unit tests");
    assert_text(dependencies_in("submit,runtime,after (s),after_ms\n0,1,5,5\n"), "");
}

static void a_bad_trace_gets_its_line_and_cause(void **state) {
    static const TextCase cases[] = {
        {"", "day.csv: line 1: there is no header"},
        {"1,ann,k,0,1,2,3,4\n", "line 1: there is no header"},
        {HEADER, "there are no jobs"},
        {"Monday\nid,submit,length\n", "line 2: the header has no column \"runtime\""},
        {"user,submit,near,inn,closed,runtime\n", "line 1: the header has no column \"in\""},
        {"submit,runtime,Submit\n", "two columns are called \"submit\""},
        {HEADER "\n1,ann,k,noon,1,2,3,4\n", "line 3: submit: \"noon\" is not a number of seconds"},
        {HEADER "1,ann,k,0,1,2,3,-4\n", "line 2: runtime: -4 is not from 0"},
        {HEADER "1,ann,k,1e11,,,,4\n", "line 2: submit: 1e+11 is not from 0"},
        {HEADER "1,ann,k,0,1,2,3,4\n2,bo,k,0,1", "line 3: runtime: every job needs one"},
        {HEADER "1,Lee, Ann,k,0,1,2,3,4\n", "line 2: it has 9 cells and the header 8"},
        {HEADER "1,ann,k,5,,,3,4\n", "line 2: closed is before submit"},
        {HEADER "1,ann,k,0,1,4,3,4\n", "line 2: closed is before in"},
        {HEADER "1,ann,k,0,2,1,3,4\n", "line 2: in is before near"},
        {HEADER "1,,k,0,1,2,3,4\n", "line 2: user: "},
        {HEADER "1,ann,k,0,1,2,3,4\nTotal,,,0,1,2,3,9\n", "line 3: a row of totals"},
        {HEADER "1,,k,0,,,,4\nSubtotal,,,,,,,4\n2,,k,0,,,,4\n", "line 4: a job follows the totals"},
        {"submit,runtime,memory (MB)\n0,1,512\n", "column \"memory (MB)\": times are in seconds"},
        {"submit,runtime\ns,min\n0,1\n", "line 2: runtime: times are in seconds"},
        {"submit,runtime,estimate_min\n0,1,5\n", "column \"estimate_min\""},
        {"id;submit;runtime\n1.1;0;1.200\n", "line 2: runtime: 1.200 is ambiguous"},
        {"submit,runtime,cpus\n0,1,1.5\n", "line 2: cpus: 1.5 is not a whole number"},
        {"id;submit;runtime;after\n1.1;0;1;\n1.2;0;1.200;1.1\n", "line 3: runtime: 1.200 is ambiguous"},
        {AFTER "a,0,1\nb,0,1,a z\n", "day.csv: line 3: after: no job has the id \"z\""},
        {AFTER "a,0,1\na,0,1\nb,0,1,,a\n",
         "line 4: after_any: the jobs on lines 2 and 3 both have the id \"a\""},
        {AFTER "a,0,1,a\n", "line 2: after: a job cannot wait for itself"},
        {AFTER "a,5,1\nb,0,1,a\n", "line 3: after: job \"a\" on line 2 is submitted later"},
        {AFTER "a,0,1,b\nb,0,1\n", "line 2: after: job \"b\" on line 3 is submitted at the same time"},
        {AFTER "a,0,1,c\nb,1,1,a\nc,2,1,,b\n",
         "line 2: after: job \"c\" on line 4 waits for this one in turn"},
        {AFTER "a,0,1,b\nb,1,1,c\nc,2,1,b\n", "line 2: after: job \"b\" on line 3 is submitted later"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(trace_clear) Trace trace = {};
        assert_refused(parse(cases[i].text, &trace), &error, cases[i].expected);
    }
}

static void more_work_than_the_clock_can_hold_is_refused(void **state) {
    CLEANUP(freep) char *rows = repeated("0,1e10\n", 101);
    CLEANUP(freep) char *text = string_format("submit,runtime\n%s", rows);
    CLEANUP(trace_clear) Trace trace = {};
    assert_refused(parse(text, &trace), &error, "line 102: the run times add up to more than");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_reads_the_same_however_it_was_saved),
        cmocka_unit_test(a_window_begins_no_earlier_than_its_job),
        cmocka_unit_test(a_job_without_a_window_is_plain_and_needed),
        cmocka_unit_test(optional_columns_set_a_job_s_terms),
        cmocka_unit_test(dependencies_read_the_same_however_they_are_listed),
        cmocka_unit_test(a_bad_trace_gets_its_line_and_cause),
        cmocka_unit_test(more_work_than_the_clock_can_hold_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
