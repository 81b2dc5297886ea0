/* A list of owned byte strings that is always fit for execve(): items is NULL or ends in NULL. */
#pragma once

#include <stddef.h>

typedef struct Strv {
    char **items;
    size_t count;
} Strv;

void strv_push(Strv *strv, const char *text);
void strv_push_owned(Strv *strv, char *text);
void strv_clear(Strv *strv);
