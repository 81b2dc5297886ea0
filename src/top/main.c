/* nigh-top, which `nigh top` executes. */
#include <curses.h>
#include <locale.h>
#include <poll.h>

#include "base/text.h"
#include "top/top.h"

#define REFRESH_MSEC 1000
#define ESCAPE_MSEC 50
#define ESCAPE '\033'

static const char help[] = "Usage: nigh top\n"
                           "\n"
                           "Shows jobs by proximity and subject, and refreshes every second.\n"
                           "\n"
                           "Keys:\n"
                           "  up, down  select a job\n"
                           "  w         explain why it is running or waiting\n"
                           "  l         show its log\n"
                           "  p         pause or resume it\n"
                           "  x         cancel it\n"
                           "  c         set its subject's proximity\n"
                           "  q         go back, or quit\n"
                           "\n"
                           "Options:\n"
                           "  --socket PATH  the agent's socket (default: $NIGH_SOCKET)\n"
                           "  -h, --help     print this help\n"
                           "\n"
                           "Examples:\n"
                           "  nigh top\n";

static int complain(int status, const char *message) {
    CLEANUP(freep) char *text = text_printable(message);
    fprintf(stderr, "nigh: %s\n", text);
    return status;
}

/* getch() gives the same answer for this as for a timeout. */
static bool hung_up(void) {
    struct pollfd input = {STDIN_FILENO};
    return poll(&input, 1, 0) > 0;
}

/* The question is in the message. */
static int ask(Top *top) {
    int key;
    do {
        top_draw(top);
        key = getch();
    } while ((key == ERR && !hung_up()) || key == KEY_RESIZE);
    top->message = (Error){};
    return key;
}

static void control_job(Top *top, const char *method) {
    json_auto_t *request = must(json_pack("{s[I]}", "ids", top->selected_id));
    client_call(&top->client, method, request, NULL, &top->message);
}

static void set_context(Top *top, const json_t *row) {
    static const char *const names[] = {"in", "near", "distant", "out", "closed"};
    if (!*text_at(row, "for")) {
        error_format(&top->message, "Job %lld has no subject.", top->selected_id);
        return;
    }
    bool has_conditions = streq(text_at(row, "follows"), "conditions");
    error_format(&top->message, "%s[i]n [n]ear [d]istant [o]ut [c]losed for %s?",
                 has_conditions ? "Only closed moves this --when job. " : "", text_at(row, "for"));
    int key = ask(top);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (key != names[i][0])
            continue;
        json_auto_t *request = must(json_pack("{ss sI s{ss}}", "subject", text_at(row, "for"), "uid",
                                              integer_at(row, "uid"), "context", "proximity", names[i]));
        client_call(&top->client, "SetContext", request, NULL, &top->message);
    }
}

static void act(Top *top, int key) {
    const json_t *row = top->rows[top->selected];
    if (key == 'w' || key == '\n' || key == 'l') {
        top->page = key == 'l' ? PAGE_LOG : PAGE_WHY;
        top->scrolled = 0;
    } else if (key == 'p') {
        control_job(top, json_is_true(json_object_get(row, "paused")) ? "Resume" : "Pause");
    } else if (key == 'c') {
        set_context(top, row);
    } else if (key == 'x') {
        error_format(&top->message, "Cancel job %lld? [y/n]", top->selected_id);
        if (ask(top) == 'y')
            control_job(top, "Cancel");
    }
}

/* How many lines down a key moves. */
static int64_t step_of(int key) {
    const struct {
        int key, lines;
    } steps[] = {{KEY_DOWN, 1},          {'j', 1},
                 {KEY_UP, -1},           {'k', -1},
                 {KEY_NPAGE, LINES / 2}, {KEY_PPAGE, -LINES / 2},
                 {KEY_END, INT32_MAX},   {KEY_HOME, -INT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].key == key)
            return steps[i].lines;
    return 0;
}

/* Returns whether to go on. */
static bool take_key(Top *top, int key) {
    int64_t step = step_of(key);
    if (key != ERR)
        top->message = (Error){};
    if (key == 'q' && top->page == PAGE_JOBS)
        return false;
    if (key == 'q' || key == ESCAPE)
        top->page = PAGE_JOBS;
    else if (top->page != PAGE_JOBS)
        top->scrolled = (size_t)MAX((int64_t)top->scrolled + (top->page == PAGE_LOG ? -step : step), 0);
    else if (step != 0)
        top_select(top, (int64_t)top->selected + step);
    else if (top->row_count > 0)
        act(top, key);
    if (step == 0)
        top_refresh(top);
    return !hung_up();
}

int main(int argc, char **argv) {
    if (argc > 1 && (streq(argv[1], "--help") || streq(argv[1], "-h")))
        return fputs(help, stdout) < 0;
    if (argc > 1)
        return complain(2, "top takes no arguments; for JSON, use `nigh list --json` or `nigh events`");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return complain(EXIT_FAILURE, "top needs a terminal; in a script, use `nigh list` or `nigh events`");
    setlocale(LC_CTYPE, "");
    CLEANUP(top_clear) Top top = {};
    if (top_refresh(&top) < 0)
        return complain(EXIT_FAILURE, top.refresh_error.message);
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return complain(EXIT_FAILURE, "top does not know this terminal; set TERM, for example to xterm");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MSEC);
    timeout(REFRESH_MSEC);
    do
        top_draw(&top);
    while (take_key(&top, getch()));
    endwin();
    delscreen(screen);
    return EXIT_SUCCESS;
}
