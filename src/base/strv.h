/* A list of owned byte strings that is always fit for execve(): items is NULL or ends in NULL. */
#pragma once

#include <stddef.h>

typedef struct Strv {
    char **items;
    size_t count;
} Strv;

void strv_push(Strv *strv, const char *text);
void strv_push_owned(Strv *strv, char *text);
/* With the separator between them; NULL if there are none. The caller frees it. */
char *strv_join(const Strv *strv, const char *separator);
void strv_clear(Strv *strv);
