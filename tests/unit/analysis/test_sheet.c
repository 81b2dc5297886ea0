/* Tables as people save them. */
#include "../format/parsing.h"
#include "analysis/sheet.h"
#include "format/csv.h"

static Error error;

/* Each row as LINE:CELL|CELL, followed by a space. */
static char *rows_of(const char *text) {
    CLEANUP(sheet_close) Sheet sheet = {};
    assert_accepted(sheet_open(&sheet, text, strlen(text), &error), &error);
    char *rows;
    size_t size;
    FILE *out = must(open_memstream(&rows, &size));
    int r;
    while ((r = sheet_next(&sheet, &error)) > 0) {
        fprintf(out, "%zu:", sheet.line);
        for (size_t i = 0; i < sheet.count; i++)
            fprintf(out, "%s%c", sheet.cells[i], i + 1 < sheet.count ? '|' : ' ');
    }
    fclose(out);
    assert_accepted(r, &error);
    return rows;
}

static int first_row(const char *text, size_t size) {
    CLEANUP(sheet_close) Sheet sheet = {};
    int r = sheet_open(&sheet, text, size, &error);
    return r < 0 ? r : sheet_next(&sheet, &error);
}

static int first_number(const char *text, double *ret) {
    CLEANUP(sheet_close) Sheet sheet = {};
    assert_accepted(sheet_open(&sheet, text, strlen(text), &error), &error);
    assert_int_equal(sheet_next(&sheet, &error), 1);
    return sheet_number(&sheet, sheet_cell(&sheet, 0), ret, &error);
}

static void rows_keep_their_cells_and_lines(void **state) {
    static const TextCase cases[] = {
        {"a,b\n1,2\n", "1:a|b 2:1|2 "},
        {"\xef\xbb\xbf\"a\";b\r\n1,5;2\r\n", "1:a|b 2:1,5|2 "},
        {"a\tb\tc\r1\t\t3", "1:a|b|c 2:1||3 "},
        {"  a   b\n\n 1 \t2 \n3 4", "1:a|b 3:1|2 4:3|4 "},
        {"a , b\n,\n\"x,\"\"y\"\"\nz\",2\n3,\n", "1:a|b 3:x,\"y\"\nz|2 5:3| "},
        {"a,b \t\n1,2 \t\n", "1:a|b 2:1|2 "},
        {"a,b\n1,\"\nx\ty\nx\ty\"", "1:a|b 2:1|\nx\ty\nx\ty "},
        {"\"a\r\rb\",1\rc,2", "1:a\r\rb|1 4:c|2 "},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_text(rows_of(cases[i].text), cases[i].expected);
}

static void what_is_no_table_is_refused(void **state) {
    assert_refused(first_row("\n\"a,b\n", 6), &error, "line 2: a quote is opened and never closed");
    assert_refused(first_row("\xff\xfei\0d\0", 6), &error, "UTF-8");
    CLEANUP(freep) char *endless = NEW_ARRAY(char, SHEET_ROW_BYTES_MAX + 1);
    memset(endless, 'x', SHEET_ROW_BYTES_MAX + 1);
    assert_refused(first_row(endless, SHEET_ROW_BYTES_MAX + 1), &error, "line 1 is longer than");
}

static void the_sheet_decides_what_a_comma_means(void **state) {
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"1,5;a", 1.5},      {"1.234,5;a", 1234.5}, {"\"1,234.5\",a", 1234.5}, {"\"1,234\",0.5", 1234},
        {"1.234;0,5", 1234}, {"1.234,a", 1.234},    {"1,234;a", 1.234},        {"-2e3,a", -2000},
        {"1.200;0.5", 1.2},  {"1.200\t2", 1.2},
    };
    double value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_accepted(first_number(cases[i].text, &value), &error);
        assert_true(value == cases[i].value);
    }
    assert_refused(first_number("\"1,234\",a", &value), &error, "may be 1.234 or 1234");
    static const char *const doubtful[] = {"1.200;950", "1.200\t950", "1.200;2.5;0,5"};
    for (size_t i = 0; i < COUNT_OF(doubtful); i++)
        assert_refused(first_number(doubtful[i], &value), &error, "write 1200, or 1.2000 for a fraction");
    static const char *const bad[] = {"inf,a", "nan,a", "1e999,a", "0x10,a", "1.2.3,a", ",a"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_refused(first_number(bad[i], &value), &error, "is not a number");
}

static void a_written_field_is_no_formula_and_reads_back(void **state) {
    static const TextCase cases[] = {
        {"plain", "plain"}, {"a,\"b\"", "\"a,\"\"b\"\"\""}, {"=1+1", "\"'=1+1\""}, {"'@x", "\"''@x\""},
        {"'tis", "'tis"},   {"a\nb", "\"a\nb\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(freep) char *text = NULL;
        size_t size;
        FILE *out = must(open_memstream(&text, &size));
        csv_write_field(out, cases[i].text);
        fclose(out);
        assert_string_equal(text, cases[i].expected);

        CLEANUP(sheet_close) Sheet sheet = {};
        assert_accepted(sheet_open(&sheet, text, size, &error), &error);
        assert_int_equal(sheet_next(&sheet, &error), 1);
        assert_string_equal(csv_unguard(sheet_cell(&sheet, 0)), cases[i].text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_keep_their_cells_and_lines),
        cmocka_unit_test(what_is_no_table_is_refused),
        cmocka_unit_test(the_sheet_decides_what_a_comma_means),
        cmocka_unit_test(a_written_field_is_no_formula_and_reads_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
