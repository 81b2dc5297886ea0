/* Logs in the Standard Workload Format. */
#include "../format/parsing.h"
#include "analysis/trace.h"

#define JOB "  7  10 5 100  4 99.5 2048  8 600 -1 1 3 1 -1 -1 1 -1 -1\n"

static Error error;

static int parse(const char *name, const char *text, Trace *trace) {
    return trace_parse(name, text, strlen(text), trace, &error);
}

static void a_record_becomes_a_plain_job_whatever_the_file_is_called(void **state) {
    CLEANUP(trace_clear) Trace trace = {};
    assert_accepted(parse("log", "; Note: a 19\" rack; \"old, slow\r\n;\r\n\r\n" JOB, &trace), &error);
    assert_int_equal(trace.count, 1);
    const TraceJob *job = trace.jobs;
    assert_string_equal(job->id, "7");
    assert_string_equal(job->kind, "4 x 600s");
    assert_null(job->user);
    assert_int_equal(job->uid, 3);
    assert_int_equal(job->terms.submitted_at, 10 * USEC_PER_SEC);
    assert_int_equal(job->run_usec, 100 * USEC_PER_SEC);
    assert_int_equal(job->terms.estimate_usec, 600 * USEC_PER_SEC);
    assert_int_equal(job->terms.cpus, 4);
    assert_int_equal(job->terms.memory_bytes, 8 << 20);
}

static void a_missing_value_falls_back_or_leaves_the_job_out(void **state) {
    CLEANUP(trace_clear) Trace trace = {};
    assert_accepted(parse("a.swf",
                          JOB "8 11 5 -1 4 -1 -1 4 600 -1 5 3 1 -1 -1 1 -1 -1\n"
                              "9 12 5 50 -1 -1 -1 -1 600 -1 1 3 1 -1 -1 1 -1 -1\n"
                              "10\t2\t5\t0\t-1\t-1\t-1\t2\t-1\t-1\t1\t-1\t1\t12\t-1\t1\t-1\t-1",
                          &trace),
                    &error);
    assert_int_equal(trace.skipped, 2);
    assert_int_equal(trace.count, 2);
    const TraceJob *earliest = trace.jobs;
    assert_string_equal(earliest->kind, "program 12");
    assert_int_equal(earliest->terms.cpus, 2);
    assert_int_equal(earliest->terms.estimate_usec, 0);
    assert_int_equal(earliest->terms.memory_bytes, 0);
    assert_int_equal(earliest->uid, 0);
}

static void headers_and_further_fields_are_passed_over(void **state) {
    static const char *const texts[] = {
        "7 10 5 100 4 99.5 2048 8 600 -1 1 3 1 -1 -1 1 -1 -1 {3,3} \"short queue\" 1:ppn=2\n",
        "job submit wait runtime procs cpu mem rp rt rm status uid gid exe q part prev think\n" JOB,
        "; a log\n1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18\n" JOB,
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        CLEANUP(trace_clear) Trace trace = {};
        assert_accepted(parse("log", texts[i], &trace), &error);
        assert_int_equal(trace.count, 1);
        assert_int_equal(trace.jobs[0].terms.cpus, 4);
    }
}

#define WHOLE "1 0 0 100 1 -1 -1 1 200 -1 1 1 1 1 1 1 -1 -1\n"
#define PART "1 0 0 60 1 -1 -1 1 200 -1 2 1 1 1 1 1 -1 -1\n"
#define LAST_PART "1 -1 10 40 1 -1 -1 1 200 -1 4 1 1 1 1 1 -1 -1\n"

static void a_job_in_parts_is_one_job(void **state) {
    static const char *const texts[] = {WHOLE PART LAST_PART JOB, PART JOB LAST_PART,
                                        PART LAST_PART JOB WHOLE};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        CLEANUP(trace_clear) Trace trace = {};
        assert_accepted(parse("log", texts[i], &trace), &error);
        assert_int_equal(trace.count, 2);
        assert_int_equal(trace.skipped, 0);
        assert_int_equal(trace.jobs[0].run_usec, 100 * USEC_PER_SEC);
    }
}

static void a_bad_log_gets_its_line_and_cause(void **state) {
    static const TextCase cases[] = {
        {"; Version: 2.2\n", "a.SWF: there are no jobs"},
        {";\n1 2 3\n", "line 2: a job in the Standard Workload Format has 18 numbers, and this has 3"},
        {JOB "8 11 5 x 4 -1 -1 4 600 -1 5 3 1 -1 -1 1 -1 -1\n", "line 2: field 4: \"x\" is not a number"},
        {JOB "8 11 5 1e20 4 -1 -1 4 600 -1 5 3 1 -1 -1 1 -1 -1\n", "line 2: 1e+20 is not from 0"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(trace_clear) Trace trace = {};
        assert_refused(parse("a.SWF", cases[i].text, &trace), &error, cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_becomes_a_plain_job_whatever_the_file_is_called),
        cmocka_unit_test(a_missing_value_falls_back_or_leaves_the_job_out),
        cmocka_unit_test(headers_and_further_fields_are_passed_over),
        cmocka_unit_test(a_job_in_parts_is_one_job),
        cmocka_unit_test(a_bad_log_gets_its_line_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
