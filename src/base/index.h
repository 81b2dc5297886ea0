/* An ordered set of items, found by a key that the items hold: libc's tsearch(), with a count. A tree
 * rather than a hash table, so that no choice of names can make it slow. */
#pragma once

#include <stddef.h>

typedef struct Index {
    int (*compare)(const void *a, const void *b);
    void *root;
    size_t count;
} Index;

/* For items that are text, or begin with it. */
int index_compare_text(const void *a, const void *b);

/* The probe is an item with only its key filled in. */
void *index_find(const Index *index, const void *probe);
void index_add(Index *index, void *item);
void index_remove(Index *index, const void *item);
/* In order. The visitor must not add or remove. */
void index_visit(const Index *index, void (*visit)(void *item, void *userdata), void *userdata);
void index_clear(Index *index, void (*destroy)(void *item));
