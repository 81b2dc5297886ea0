#include "parsing.h"

#include "base/text.h"
#include "format/job_report.h"
#include "format/last_line.h"
#include "format/report_text.h"

static void a_line_is_a_fraction_and_a_text(void **state) {
    static const struct {
        const char *line;
        double fraction;
        const char *text;
    } cases[] = {
        {"0.4 Rendering page 4", 0.4, "Rendering page 4"},
        {"0,4", 0.4, ""},
        {"0,400 Seite 4", 0.4, "Seite 4"},
        {" .4\tpage ", 0.4, "page"},
        {"40%", 0.4, ""},
        {"40,5 %: page", 0.405, "page"},
        {"4/10 pages", 0.4, "pages"},
        {"4 / 10", 0.4, ""},
        {"4 of 10 pages", 0.4, "pages"},
        {"[4/10] Linking", 0.4, "Linking"},
        {"[ 40%] Linking", 0.4, "Linking"},
        {"5e-05", 0.00005, ""},
        {"0 Starting", 0, "Starting"},
        {"1 Done", 1, "Done"},
        {"1.0000000000000002", 1, ""},
        {"\xef\xbb\xbf"
         "0.4\xc2\xa0page",
         0.4, "page"},
        {"\033[1;32m40%\033[0m a\ab\xc2\x9b"
         "c\xff",
         0.4, "a b c\xef\xbf\xbd"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        JobReport report = job_report_parse(cases[i].line, NO_FRACTION);
        assert_string_equal(report.text, cases[i].text);
        assert_float_equal(report.fraction, cases[i].fraction, 1e-9);
    }
}

static void any_other_number_is_text(void **state) {
    static const char *const lines[] = {"Uploading", "40",   "40 files", "1,000 rows", "1st pass",    "120%",
                                        "11/10",     "0/0",  "-0.4",     "nan",        "1e999/1e999", "0x1",
                                        "0.4.2",     "1:30", "[0.4",     "1/2/2026",   "4/",          "."};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        JobReport report = job_report_parse(lines[i], NO_FRACTION);
        assert_string_equal(report.text, lines[i]);
        assert_true(report.fraction == NO_FRACTION);
    }
}

static void a_plain_0_or_1_is_a_count_unless_the_job_reports_fractions(void **state) {
    static const char *const counts[] = {"0 files",    "1 file done", "1",     "1 MB",
                                         "1 GiB read", "[1] a.txt",   "01: a", "1 件"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        JobReport report = job_report_parse(counts[i], 0);
        assert_string_equal(report.text, counts[i]);
        assert_true(report.fraction == NO_FRACTION);
        assert_true(job_report_parse(counts[i], 0.5).fraction == (i > 0));
    }
    assert_true(job_report_parse("0", NO_FRACTION).fraction == 0);
    for (const char *const *line = STRINGS("1.0 done", "1,0", "1/1 files", "1 of 1 files", "100% done");
         *line; line++)
        assert_true(job_report_parse(*line, NO_FRACTION).fraction == 1);
}

static void a_long_text_is_cut_between_characters(void **state) {
    char line[400] = "1/2 ";
    for (char *end = line + 4; end < line + 300;)
        end = stpcpy(end, "日");
    JobReport report = job_report_parse(line, NO_FRACTION);
    assert_int_equal(strlen(report.text), 198);
    assert_true(text_check(report.text, &(Error){}) >= 0);
}

static void the_last_line_wins_however_the_stream_is_cut(void **state) {
    static const char stream[] = "0.1 one\n\n0.2 two\r\n 0.3 a\0b\r\n \t\n\n0.4 begun";
    size_t size = sizeof(stream) - 1;
    for (size_t first = 0; first <= size; first++) {
        for (size_t second = first; second <= size; second++) {
            LastLine line = {};
            last_line_feed(&line, stream, first);
            last_line_feed(&line, stream + first, second - first);
            last_line_feed(&line, stream + second, size - second);
            assert_string_equal(line.text, "0.3 a b");
            assert_true(last_line_end(&line));
            assert_string_equal(line.text, "0.4 begun");
            assert_false(last_line_feed(&line, "\r\n", 2));
        }
    }
    LastLine line = {};
    assert_false(last_line_feed(&line, "0.5 ", 4));
    for (int i = 0; i < 1000; i++)
        assert_false(last_line_feed(&line, "xyz", 3));
    assert_true(last_line_feed(&line, "\n", 1));
    assert_int_equal(strlen(line.text), LAST_LINE_SIZE - 1);
    assert_memory_equal(line.text, "0.5 xyz", 7);
}

static void assert_described(const char *record_text, const char *wanted) {
    json_auto_t *record = json_loads(record_text, 0, NULL);
    CLEANUP(freep) char *text = report_describe(record);
    assert_string_equal(text ?: "none", wanted);
}

static void only_all_of_it_is_shown_as_100_percent(void **state) {
    assert_described("{\"progress\": null, \"left_s\": 3}", "none");
    assert_described("{\"progress\": {\"fraction\": 0.29, \"text\": \"a\"}, \"left_s\": 179.5}",
                     "29%, 3m left: a");
    assert_described("{\"progress\": {\"fraction\": 0.999999}}", "99%");
    assert_described("{\"progress\": {\"fraction\": 1}, \"left_s\": 3}", "100%");
    assert_described("{\"progress\": {\"text\": \"a\"}, \"left_s\": 3}", "a");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_is_a_fraction_and_a_text),
        cmocka_unit_test(any_other_number_is_text),
        cmocka_unit_test(a_plain_0_or_1_is_a_count_unless_the_job_reports_fractions),
        cmocka_unit_test(a_long_text_is_cut_between_characters),
        cmocka_unit_test(the_last_line_wins_however_the_stream_is_cut),
        cmocka_unit_test(only_all_of_it_is_shown_as_100_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
