/* Guesses which name a mistyped one was meant to be. */
#pragma once

#include <stddef.h>

typedef struct Suggestion {
    const char *typed;
    const char *best; /* NULL while no name is close */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);
