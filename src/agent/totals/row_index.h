/* Finds a reply's rows by their user and the bytes under one key, and adds those that it lacks. */
#pragma once

#include "format/json.h"

typedef struct RowIndex {
    json_t *rows, *by_key;
    const char *key; /* or NULL */
} RowIndex;

RowIndex row_index_new(json_t *rows, const char *key);
void row_index_clear(RowIndex *index);
/* The user is a row with a "uid" or only a "user", or NULL if the rows have none. A new row is a copy of
 * `blank`; with NULL for that, none is made. */
json_t *row_index_obtain(RowIndex *index, const json_t *user, const char *label, const json_t *blank);
/* By user, and then by the key. */
void row_index_sort(RowIndex *index);
