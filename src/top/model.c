#include "core/model.h"
#include "top/top.h"

#define ROWS_OF_EACH 200
#define LOG_TAIL_BYTES ((size_t)64 << 10)
#define LOG_PIECES_MAX 64

void top_clear(Top *top) {
    client_clear(&top->client);
    json_decref(top->status);
    json_decref(top->overview);
    free(top->rows);
    strv_clear(&top->lines);
}

static bool has_ended(const json_t *row) {
    return *text_at(row, "ended_at");
}

const char *row_need(const json_t *row) {
    return *text_at(row, "need") ? text_at(row, "need") : text_at(row, "proximity");
}

static int need_rank(const json_t *row) {
    return name_index(proximity_names, row_need(row));
}

/* The most needed first, a subject's together, and last the ended ones, from the latest. */
static int compare_rows(const void *first, const void *second) {
    const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
    int by_id = COMPARE(integer_at(a, "id"), integer_at(b, "id"));
    if (has_ended(a) && has_ended(b))
        return strcmp(text_at(b, "ended_at"), text_at(a, "ended_at")) ?: -by_id;
    int order = COMPARE(has_ended(a), has_ended(b)) ?: COMPARE(need_rank(a), need_rank(b));
    order = order ?: strcmp(text_at(a, "for"), text_at(b, "for"));
    return order ?: by_id;
}

void top_select(Top *top, int64_t row) {
    top->selected = (size_t)MAX(MIN(row, (int64_t)top->row_count - 1), 0);
    top->selected_id = top->row_count > 0 ? integer_at(top->rows[top->selected], "id") : 0;
}

static void gather_rows(Top *top) {
    static const char *const parts[] = {"started", "queued", "ended"};
    free(TAKE(top->rows));
    top->row_count = 0;
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        const json_t *jobs = json_object_get(top->overview, parts[part]);
        for (size_t i = 0; i < json_array_size(jobs); i++) {
            GROW(top->rows, top->row_count);
            top->rows[top->row_count++] = json_array_get(jobs, i);
        }
    }
    if (top->row_count > 0)
        qsort(top->rows, top->row_count, sizeof(json_t *), compare_rows);
    for (size_t i = 0; i < top->row_count; i++)
        if (integer_at(top->rows[i], "id") == top->selected_id)
            top->selected = i;
    if (top->page == PAGE_JOBS)
        top_select(top, (int64_t)top->selected);
}

static void add_sentences(Strv *lines, const char *heading, const json_t *sentences) {
    if (json_array_size(sentences) > 0)
        strv_push(lines, heading);
    for (size_t i = 0; i < json_array_size(sentences); i++)
        strv_push(lines, json_string_value(json_array_get(sentences, i)) ?: "");
}

static int read_why(Top *top, const json_t *request, Error *error) {
    json_auto_t *why = NULL;
    int r = client_call(&top->client, "Why", request, &why, error);
    if (r < 0)
        return r;
    strv_push_owned(&top->lines, string_format("%s: %s", text_at(why, "state"), text_at(why, "reason")));
    add_sentences(&top->lines, "", json_object_get(why, "details"));
    add_sentences(&top->lines, "What would change that:", json_object_get(why, "changes"));
    return 0;
}

static int read_log(Top *top, json_t *request, Error *error) {
    CLEANUP(freep) char *tail = NEW_ARRAY(char, LOG_TAIL_BYTES + 1);
    size_t held = 0, size = 1;
    for (int pieces = 0; size > 0 && pieces < LOG_PIECES_MAX; pieces++) {
        json_auto_t *piece = NULL;
        CLEANUP(freep) char *data = NULL;
        int r = client_call(&top->client, "ReadLog", request, &piece, error);
        if (r < 0)
            return r;
        if (base64_decode(text_at(piece, "data_base64"), &data, &size) < 0)
            return error_set(error, EIO, "cannot read the agent's reply");
        size_t added = MIN(size, LOG_TAIL_BYTES), kept = MIN(held, LOG_TAIL_BYTES - added);
        memmove(tail, tail + held - kept, kept);
        for (size_t i = 0; i < added; i++)
            tail[kept + i] = (char)(data[size - added + i] ?: ' ');
        held = kept + added;
        /* A job's own file has no cap, so go straight to its end. */
        json_int_t next = json_integer_value(json_object_get(piece, "next")),
                   tail_at =
                       json_integer_value(json_object_get(piece, "length")) - (json_int_t)LOG_TAIL_BYTES;
        json_object_set(request, "host", json_object_get(piece, "host") ?: json_null());
        json_object_set_new(request, "offset",
                            json_integer(json_object_get(piece, "file") ? MAX(next, tail_at) : next));
    }
    for (char *rest = tail; rest && *rest;)
        strv_push(&top->lines, strsep(&rest, "\n"));
    return 0;
}

static void read_page(Top *top) {
    json_auto_t *request = must(json_pack("{sI}", "id", top->selected_id));
    Error error;
    strv_clear(&top->lines);
    if ((top->page == PAGE_WHY ? read_why(top, request, &error) : read_log(top, request, &error)) < 0)
        strv_push(&top->lines, error.message);
}

int top_refresh(Top *top) {
    json_auto_t *request = must(json_pack("{si}", "limit", ROWS_OF_EACH)), *status = NULL, *overview = NULL;
    int r = client_call(&top->client, "Status", NULL, &status, &top->refresh_error);
    if (r < 0 || (r = client_call(&top->client, "Overview", request, &overview, &top->refresh_error)) < 0) {
        client_clear(&top->client);
        return r;
    }
    top->refresh_error = (Error){};
    json_decref(top->status);
    json_decref(top->overview);
    top->status = TAKE(status);
    top->overview = TAKE(overview);
    gather_rows(top);
    if (top->page != PAGE_JOBS)
        read_page(top);
    return 0;
}
