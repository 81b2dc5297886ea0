#include "format/screen_modes.h"
#include "parsing.h"

static ScreenModes modes_after(const char *text) {
    ScreenModes modes = {};
    /* A sequence can be split anywhere between reads. */
    for (; *text; text++)
        screen_modes_read(&modes, text, 1);
    return modes;
}

static void only_what_was_left_on_is_undone(void **state) {
    static const TextCase cases[] = {
        {"plain ?25l [?1049h 日本\r\n", ""},
        {"\033[?1049h\033[?25l\033[31m\033[0m\033[?25h\033[?1049l", ""},
        {"\033[?1049h\033[?25l", "\033[?25h\033[?1049l"},
        {"\033[?1006;1000h\033[?2004h\033[?2004l", "\033[?1000l\033[?1006l"},
        {"\033[?1h\033=", "\033[?1l\033>"},
        {"\033[0;1m\033(0\016", "\033[m\033(B\017"},
        {"\033[2;9r\033[4h", "\0337\033[r\0338\033[4l"},
        {"\033[>4;2m\033[5 q", "\033[>4m\033[0 q"},
        {"\033[?1049h\033[>1u\033[>1u\033[>1u\033[<u", "\033[<2u\033[?1049l"},
        {"\033[25l\033[?25$p\033[?66585h", ""},
        {"\033[?25l\033c", ""},
        {"\033]0;[?25l\a\033Pq\033\\", ""},
        {"\033]0;half a title", "\033\\"},
        {"\033[?10", "\030"},
        {"\033[?;;;;;;;;;;;;;;;;;;;;;;;;25l", "\033[?25h"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ScreenModes modes = modes_after(cases[i].text);
        ScreenText undo = screen_modes_undo(&modes);
        assert_string_equal(undo.text, cases[i].expected);
        screen_modes_read(&modes, undo.text, strlen(undo.text));
        assert_string_equal(screen_modes_undo(&modes).text, "");
    }
}

static void a_program_that_goes_on_gets_its_modes_again(void **state) {
    ScreenModes modes = modes_after("\033[?1049h\033[?25l\033=\033[1m");
    assert_string_equal(screen_modes_redo(&modes).text, "\033[?25l\033[?1049h\033=");
}

static void a_prompt_is_an_unfinished_line_and_a_sequence_is_not(void **state) {
    assert_true(modes_after("done\r\n$ ").is_mid_line);
    assert_false(modes_after("done\r\n\033[?2004l\033]0;title\a\r").is_mid_line);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_was_left_on_is_undone),
        cmocka_unit_test(a_program_that_goes_on_gets_its_modes_again),
        cmocka_unit_test(a_prompt_is_an_unfinished_line_and_a_sequence_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
