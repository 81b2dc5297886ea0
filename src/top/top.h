/* nigh-top. model.c asks the agent, draw.c paints what it said, and main.c takes the keys. */
#pragma once

#include "api/client.h"
#include "base/memory.h"
#include "format/units.h"

typedef enum Page {
    PAGE_JOBS,
    PAGE_WHY,
    PAGE_LOG,
} Page;

typedef struct Top {
    Client client;
    json_t *status, *overview;
    json_t **rows; /* the overview's jobs, in the order shown */
    size_t row_count, selected, first_shown;
    json_int_t selected_id; /* so that the selection follows a job that moves */
    Page page;
    Strv lines; /* of the other pages */
    size_t scrolled;
    Error refresh_error, message; /* of the last refresh, and of the last key */
} Top;

static inline const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key)) ?: "";
}

static inline json_int_t integer_at(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

/* A job that has ended has no need, so this is then its last proximity. */
const char *row_need(const json_t *row);

void top_clear(Top *top);
/* On failure the rows stay as they were. */
int top_refresh(Top *top);
void top_select(Top *top, int64_t row);
void top_draw(Top *top);
