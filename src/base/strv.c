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

void strv_clear(Strv *strv) {
    for (size_t i = 0; i < strv->count; i++)
        free(strv->items[i]);
    free(strv->items);
    *strv = (Strv){};
}
