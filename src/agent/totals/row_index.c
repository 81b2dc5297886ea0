#include "agent/totals/row_index.h"

/* These sort as the rows should: users without a uid come last. */
static char *key_of(const json_t *user, const char *label) {
    const json_t *uid = json_object_get(user, "uid");
    if (json_is_integer(uid))
        return string_format("%010lld/%s", json_integer_value(uid), label ?: "");
    return string_format("~%s/%s", json_string_value(json_object_get(user, "user")) ?: "", label ?: "");
}

RowIndex row_index_new(json_t *rows, const char *key) {
    RowIndex index = {rows, must(json_object()), key};
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        CLEANUP(freep) char *label = NULL;
        if (key)
            json_get_bytes(row, key, &label, &(Error){});
        CLEANUP(freep) char *text = key_of(row, label);
        json_object_set_nocheck(index.by_key, text, row);
    }
    return index;
}

void row_index_clear(RowIndex *index) {
    json_decref(TAKE(index->by_key));
}

json_t *row_index_obtain(RowIndex *index, const json_t *user, const char *label, const json_t *blank) {
    CLEANUP(freep) char *text = key_of(user, label);
    json_t *row = json_object_get(index->by_key, text);
    if (row || !blank)
        return row;
    row = must(json_object());
    if (index->key)
        json_put_bytes(row, index->key, label);
    if (user)
        json_object_set(row, "uid", json_object_get(user, "uid") ?: json_null());
    if (user && !json_is_integer(json_object_get(user, "uid")))
        json_put_bytes(row, "user", json_string_value(json_object_get(user, "user")) ?: "");
    json_object_update_new(row, json_deep_copy(blank));
    json_object_set_new_nocheck(index->by_key, text, row);
    json_array_append(index->rows, row);
    return row;
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void row_index_sort(RowIndex *index) {
    CLEANUP(freep) const char **keys = NEW_ARRAY(const char *, json_object_size(index->by_key));
    size_t count = 0;
    const char *key;
    json_t *row;
    json_object_foreach (index->by_key, key, row)
        keys[count++] = key;
    qsort(keys, count, sizeof(*keys), compare_keys);
    json_array_clear(index->rows);
    for (size_t i = 0; i < count; i++)
        json_array_append(index->rows, json_object_get(index->by_key, keys[i]));
}
