#include "format/table.h"
#include "parsing.h"

static const TableColumn columns[] = {
    {"ID", .right = true},
    {"NAME", .optional = true, .shrinks = true},
    {"COMMAND", .shrinks = true},
};

static Table *table_of(const char *first_name, const char *second_name) {
    Table *table = table_new(columns, COUNT_OF(columns));
    table_add_format(table, COLOUR_NONE, "%d", 7);
    table_add(table, COLOUR_RED, first_name);
    table_add(table, COLOUR_NONE, "make");
    table_add_format(table, COLOUR_NONE, "%d", 100);
    table_add(table, COLOUR_NONE, second_name);
    table_add(table, COLOUR_NONE, "gzip --best big.log");
    return table;
}

/* Frees the table. */
static void assert_prints(Table *table, TableStyle style, const char *expected) {
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    table_print(table, style, out);
    fclose(out);
    table_free(table);
    assert_text(text, expected);
}

static void columns_align_by_what_a_terminal_shows(void **state) {
    assert_prints(table_of("日本語", NULL), (TableStyle){},
                  " ID  NAME    COMMAND\n"
                  "  7  日本語  make\n"
                  "100  -       gzip --best big.log\n");
}

static void empty_and_hidden_columns_are_left_out(void **state) {
    Table *table = table_of(NULL, "");
    table_hide_column(table, 0);
    assert_prints(table, (TableStyle){}, "COMMAND\nmake\ngzip --best big.log\n");
}

static void control_sequences_show_as_text(void **state) {
    assert_prints(table_of("\033[2J", "a\n\xff"), (TableStyle){},
                  " ID  NAME     COMMAND\n"
                  "  7  \\x1b[2J  make\n"
                  "100  a\\n\\xff  gzip --best big.log\n");
}

static void the_widest_column_gives_way_first(void **state) {
    assert_prints(table_of("日本語日本", "b"), (TableStyle){.width = 29},
                  " ID  NAME        COMMAND\n"
                  "  7  日本語日本  make\n"
                  "100  b           gzip --best…\n");
    assert_prints(table_of("日本語日本", "b"), (TableStyle){.width = 1},
                  " ID  NAME    COMMA…\n"
                  "  7  日本…   make\n"
                  "100  b       gzip …\n");
}

static void spare_columns_go_in_order_before_text_is_cut_short(void **state) {
    static const TableColumn ranked[] = {{.spare = 2}, {.spare = 1}, {.shrinks = true}};
    static const char *const expected[] = {"abcdefghijklmnopq…\n", "second  abcdefghijklmno…\n",
                                           "second  first  abcdefghijklmno…\n"};
    static const size_t widths[] = {18, 24, 31};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        Table *table = table_new(ranked, COUNT_OF(ranked));
        table_add(table, COLOUR_NONE, "second");
        table_add(table, COLOUR_NONE, "first");
        table_add(table, COLOUR_NONE, "abcdefghijklmnopqrstuvwxyz");
        assert_prints(table, (TableStyle){.width = widths[i]}, expected[i]);
    }
}

static void colour_leaves_the_alignment_alone(void **state) {
    assert_prints(table_of("a", "b"), (TableStyle){.colour = true},
                  " \033[1mID\033[0m  \033[1mNAME\033[0m  \033[1mCOMMAND\033[0m\n"
                  "  7  \033[31ma\033[0m     make\n"
                  "100  b     gzip --best big.log\n");
}

static void a_file_gets_no_colour_and_no_cuts(void **state) {
    CLEANUP(fclosep) FILE *file = must(tmpfile());
    TableStyle style = table_style_of(file);
    assert_false(style.colour);
    assert_int_equal(style.width, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_align_by_what_a_terminal_shows),
        cmocka_unit_test(empty_and_hidden_columns_are_left_out),
        cmocka_unit_test(control_sequences_show_as_text),
        cmocka_unit_test(the_widest_column_gives_way_first),
        cmocka_unit_test(spare_columns_go_in_order_before_text_is_cut_short),
        cmocka_unit_test(colour_leaves_the_alignment_alone),
        cmocka_unit_test(a_file_gets_no_colour_and_no_cuts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
