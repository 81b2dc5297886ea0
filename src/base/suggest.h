/* Guesses which name a mistyped one was meant to be. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Suggestion {
    const char *typed;
    const char *best; /* NULL while no name is close */
    size_t distance;
} Suggestion;

void suggestion_offer(Suggestion *suggestion, const char *name);

/* How many slips make `typed` of the name, letter case aside. SIZE_MAX if that is too many to be a mistake.
 */
size_t typing_distance(const char *typed, const char *name);
