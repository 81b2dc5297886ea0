#include "base/strv.h"

#include "base/memory.h"

void strv_push(Strv *strv, const char *text) {
    strv_push_owned(strv, string_copy(text));
}

void strv_push_owned(Strv *strv, char *text) {
    GROW(strv->items, strv->count + 1);
    strv->items[strv->count++] = text;
    strv->items[strv->count] = NULL;
}

char *strv_join(const Strv *strv, const char *separator) {
    if (strv->count == 0)
        return NULL;
    size_t size = 1;
    for (size_t i = 0; i < strv->count; i++)
        size += strlen(separator) + strlen(strv->items[i]);
    char *text = NEW_ARRAY(char, size), *end = stpcpy(text, strv->items[0]);
    for (size_t i = 1; i < strv->count; i++)
        end = stpcpy(stpcpy(end, separator), strv->items[i]);
    return text;
}

void strv_clear(Strv *strv) {
    for (size_t i = 0; i < strv->count; i++)
        free(strv->items[i]);
    free(strv->items);
    *strv = (Strv){};
}
