#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "base/text.h"
#include "core/model.h"
#include "format/report_text.h"
#include "top/top.h"

#define HEAD_LINES 4
#define CELL_COUNT 9

static const struct {
    const char *title;
    int widths[2]; /* alone and in a fleet */
} cells[CELL_COUNT] = {{"ID", {7, 11}},  {"HOST", {0, 11}},   {"FOR", {13, 11}},
                       {"NEED", {9, 9}}, {"STATE", {10, 10}}, {"WEIGHT", {7, 0}},
                       {"CPU", {8, 8}},  {"MEMORY", {7, 7}},  {"JOB", {INT16_MAX, INT16_MAX}}};

/* Draws what fits of printable text, and returns the rest. */
static const char *put_printable(int y, int x, int width, const char *text) {
    int end = MIN(x + width, COLS);
    move(y, x);
    for (wchar_t character; *text;) {
        size_t length = text_decode(text, strnlen(text, 4), &character) ?: 1;
        if (wcwidth(character) < 0)
            character = L'?';
        if ((x += wcwidth(character)) > end)
            break;
        addnwstr(&character, 1);
        text += length;
    }
    return text;
}

static void put(int y, int x, int width, const char *bytes) {
    CLEANUP(freep) char *text = text_printable(bytes);
    put_printable(y, x, width, text);
}

static void put_line(int y, char *owned) {
    put(y, 0, COLS, owned);
    free(owned);
}

static void put_cells(const Top *top, int y, attr_t look, const char *const texts[CELL_COUNT]) {
    attrset(look);
    mvhline(y, 0, ' ' | look, COLS);
    bool in_fleet = json_object_get(top->status, "fleet");
    for (int i = 0, x = 0; i < CELL_COUNT && x < COLS; x += cells[i++].widths[in_fleet])
        put(y, x, cells[i].widths[in_fleet] - 1, texts[i]);
    attrset(A_NORMAL);
}

static ShortText seconds_at(const json_t *object, const char *key) {
    const json_t *seconds = json_object_get(object, key);
    return json_is_number(seconds) ? format_duration((usec_t)(json_number_value(seconds) * USEC_PER_SEC))
                                   : (ShortText){"-"};
}

/* The fraction comes first, where a long command cannot push it off the screen. */
static char *job_cell(const json_t *row, bool shows_report) {
    const char *text = shows_report ? text_at(json_object_get(row, "progress"), "text") : "";
    int percent = shows_report ? report_percent(row) : -1;
    CLEANUP(freep) char *part = percent >= 0 ? string_format("%d%% ", percent) : NULL;
    return string_format("%s%s%s%s", part ?: "", text_at(row, "title"), *text ? ": " : "", text);
}

static void draw_job(const Top *top, int y, const json_t *row, bool selected) {
    static const attr_t looks[PROXIMITY_COUNT] = {[PROXIMITY_IN] = A_BOLD, [PROXIMITY_OUT] = A_DIM};
    const json_t *usage = json_object_get(row, "usage");
    json_int_t memory = integer_at(usage, "memory_peak_bytes");
    bool ended = *text_at(row, "ended_at"), paused = !ended && json_is_true(json_object_get(row, "paused"));
    int need = name_index(proximity_names, row_need(row));
    CLEANUP(freep) char *id = string_format("%lld", integer_at(row, "id"));
    CLEANUP(freep) char *weight = string_format("%lld", integer_at(row, "weight"));
    attr_t look = ended || need < 0 ? A_DIM : looks[need];
    bool raised = *text_at(row, "need_from");
    CLEANUP(freep) char *need_text = string_format("%s%s", row_need(row), raised ? "*" : "");
    CLEANUP(freep) char *job = job_cell(row, !streq(text_at(row, "state"), "done"));
    put_cells(top, y, selected ? A_REVERSE : look,
              (const char *[]){id, text_at(row, "host"), text_at(row, "for"), need_text,
                               paused ? "paused" : text_at(row, "state"),
                               integer_at(row, "weight") > 0 ? weight : "-", seconds_at(usage, "cpu_s").text,
                               memory > 0 ? format_size(memory).text : "-", job});
}

/* Explains the star of the selected row. */
static void draw_need(const json_t *row) {
    if (*text_at(row, "need_from"))
        put_line(HEAD_LINES - 2,
                 string_format("* Job %lld is %s, and its need is %s: %s", integer_at(row, "id"),
                               text_at(row, "proximity"), row_need(row), text_at(row, "need_from")));
}

static void draw_report(const json_t *row) {
    CLEANUP(freep) char *report = report_describe(row);
    if (report && !*text_at(row, "need_from"))
        put_line(HEAD_LINES - 2, string_format("Job %lld: %s", integer_at(row, "id"), report));
}

static void draw_jobs(Top *top) {
    const char *titles[CELL_COUNT];
    for (size_t i = 0; i < CELL_COUNT; i++)
        titles[i] = cells[i].title;
    put_cells(top, HEAD_LINES - 1, A_UNDERLINE, titles);
    size_t room = (size_t)MAX(LINES - HEAD_LINES - 1, 1);
    top->first_shown = CLAMP(top->first_shown, MAX(top->selected + 1, room) - room, top->selected);
    for (size_t i = top->first_shown; i < MIN(top->row_count, top->first_shown + room); i++)
        draw_job(top, HEAD_LINES + (int)(i - top->first_shown), top->rows[i], i == top->selected);
    if (top->row_count == 0) {
        put(HEAD_LINES, 0, COLS, "No jobs. Try: nigh submit -- sleep 60");
        return;
    }
    draw_need(top->rows[top->selected]);
    draw_report(top->rows[top->selected]);
}

/* A log is scrolled from its end, and its lines are cut; an explanation's are wrapped. */
static void draw_lines(Top *top) {
    bool is_log = top->page == PAGE_LOG;
    size_t room = (size_t)MAX(LINES - HEAD_LINES - 1, 1), count = top->lines.count;
    size_t hidden = is_log ? count - MIN(count, room) : count - MIN(count, (size_t)1);
    top->scrolled = MIN(top->scrolled, hidden);
    attrset(A_BOLD);
    put_line(HEAD_LINES - 1, string_format("%s job %lld", is_log ? "Log of" : "Why", top->selected_id));
    attrset(A_NORMAL);
    int y = HEAD_LINES;
    for (size_t i = is_log ? hidden - top->scrolled : top->scrolled; i < count && y < LINES - 1; i++) {
        CLEANUP(freep) char *text = text_printable(top->lines.items[i]);
        const char *rest = text;
        do
            rest = put_printable(y++, 0, COLS, rest);
        while (!is_log && *rest && y < LINES - 1);
    }
}

static void draw_head(const json_t *status) {
    const json_t *jobs = json_object_get(status, "jobs"), *results = json_object_get(status, "results");
    const json_t *fleet = json_object_get(status, "fleet"),
                 *stock = integer_at(fleet, "slots") > 0 ? fleet : status;
    put_line(0, string_format("Slots %lld/%lld   %lld running, %lld frozen, %lld queued   policy %s%s",
                              integer_at(stock, "slots_used"), integer_at(stock, "slots"),
                              integer_at(jobs, "running"), integer_at(jobs, "frozen"),
                              integer_at(jobs, "queued"), text_at(status, "policy"),
                              json_is_true(json_object_get(status, "draining")) ? ", draining" : ""));
    if (*text_at(status, "fleet_error")) {
        put_line(1, string_format("The fleet's jobs are left out: %s", text_at(status, "fleet_error")));
        return;
    }
    put_line(1,
             string_format("Served %lld of %lld requests   %lld of %lld results in time   CPU %s, wasted %s",
                           integer_at(results, "served"), integer_at(results, "requests"),
                           integer_at(results, "in_time"), integer_at(results, "needed"),
                           seconds_at(results, "cpu_s").text, seconds_at(results, "wasted_cpu_s").text));
}

void top_draw(Top *top) {
    erase();
    draw_head(top->status);
    (top->page == PAGE_JOBS ? draw_jobs : draw_lines)(top);
    const char *note = *top->message.message ? top->message.message : top->refresh_error.message;
    const char *keys = top->page == PAGE_JOBS ? "w why  l log  p pause/resume  x cancel  c context  q quit"
                                              : "up/down scroll  q back";
    attrset(*note ? A_BOLD : A_DIM);
    put(LINES - 1, 0, COLS, *note ? note : keys);
    attrset(A_NORMAL);
    refresh();
}
