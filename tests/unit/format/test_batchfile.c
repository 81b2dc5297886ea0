#include "format/batchfile.h"
#include "parsing.h"

#define JOB "{\"argv\":[\"a\"]}"
#define BOM "\xef\xbb\xbf"

static Error error;

static void refuses(const char *text, size_t size, const Spec *defaults, const char *cause) {
    assert_refused(batchfile_convert(text, size, defaults, NULL, &(char *){NULL}, &error), &error, cause);
}

static void jobs_keep_their_lines_however_the_file_was_saved(void **state) {
    static const char *const cases[] = {JOB "\n\n" JOB "\n", JOB "\n\n" JOB, JOB "\r\n\r\n" JOB "\r\n",
                                        JOB "\r\r" JOB "\r", BOM JOB "\n \t\n" BOM "  " JOB " \n"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *lines = NULL;
        assert_int_equal(batchfile_convert(cases[i], strlen(cases[i]), &SPEC_INIT, NULL, &lines, &error), 2);
        assert_text(lines, JOB "\n\n" JOB "\n");
    }
}

static void one_line_leaves_no_trace_on_the_next(void **state) {
    static const char text[] = "{\"argv\":[\"a\"],\"for\":\"al\",\"cpus\":1}\n" JOB;
    char *lines = NULL;
    assert_int_equal(batchfile_convert(text, strlen(text), &(Spec){.cpus = 2}, NULL, &lines, &error), 2);
    assert_text(lines, "{\"argv\":[\"a\"],\"for\":\"al\",\"cpus\":1}\n{\"argv\":[\"a\"],\"cpus\":2}\n");
}

static int refuse_bob(const Spec *spec, void *seen, Error *refusal) {
    ++*(int *)seen;
    return streq(spec->subject, "bob") ? error_set(refusal, EINVAL, "not bob") : 0;
}

static void a_check_sees_each_job_once_with_its_defaults(void **state) {
    static const char text[] = "{\"argv\":[\"a\"],\"for\":\"al\"}\n\n" JOB "\n" JOB;
    int seen = 0;
    int r = batchfile_convert(text, strlen(text), &(Spec){.cpus = 1, .subject = "bob"},
                              &(JobCheck){refuse_bob, &seen}, &(char *){NULL}, &error);
    assert_refused(r, &error, "line 3: not bob");
    assert_int_equal(seen, 2);
}

static void an_empty_batch_has_no_jobs(void **state) {
    CLEANUP(freep) char *lines = NULL;
    assert_int_equal(batchfile_convert("", 0, &SPEC_INIT, NULL, &lines, &error), 0);
}

static void an_error_gives_the_line_and_the_cause(void **state) {
    static const TextCase cases[] = {
        {JOB "\r\n\r\n{\"cpus\":0}\r\n", "line 3: cpus"},
        {"My jobs\n" JOB, "line 1: each line must be one whole JSON object"},
        {"{\n  \"argv\": [\"a\"]\n}\n", "line 1: each line must be one whole JSON object"},
        {"[" JOB "]", "line 1: each line must be one whole JSON object"},
        {JOB "\n{'argv': ['a']}", "line 2: bad JSON at column 2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        refuses(cases[i].text, strlen(cases[i].text), &SPEC_INIT, cases[i].expected);
    refuses("\xff\xfe{\0}\0", 6, &SPEC_INIT, "UTF-16");
    refuses("\0{\0}", 4, &SPEC_INIT, "UTF-16");
}

static void a_batch_is_bounded_with_its_defaults(void **state) {
    CLEANUP(freep) char *text = repeated(JOB "\n", BATCH_JOBS_MAX + 1);
    refuses(text, strlen(text), &SPEC_INIT, "more than 250000 jobs");

    CLEANUP(spec_clear) Spec defaults = SPEC_INIT;
    strv_push_owned(&defaults.env, repeated("A=", SPEC_LINE_MAX / 4));
    refuses(text, 20 * strlen(JOB "\n"), &defaults, "60M, options included");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_keep_their_lines_however_the_file_was_saved),
        cmocka_unit_test(one_line_leaves_no_trace_on_the_next),
        cmocka_unit_test(a_check_sees_each_job_once_with_its_defaults),
        cmocka_unit_test(an_empty_batch_has_no_jobs),
        cmocka_unit_test(an_error_gives_the_line_and_the_cause),
        cmocka_unit_test(a_batch_is_bounded_with_its_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
