/* A binary heap whose items remember their place in it, so that any item can be removed in O(log n). */
#pragma once

#include "base/macro.h"

/* An item's place, counted from 1; 0 while it is in no heap. */
typedef uint32_t HeapPlace;

typedef struct Heap {
    bool (*before)(const void *a, const void *b);
    size_t place_offset;
    void **items;
    size_t count, capacity;
} Heap;

#define HEAP_INIT(type, place_member, before_function)                                                       \
    ((Heap){.before = (before_function), .place_offset = offsetof(type, place_member)})

/* Adds the item, or moves it after its key has changed. */
void heap_put(Heap *heap, void *item);
/* Does nothing if the item is in no heap. */
void heap_remove(Heap *heap, void *item);
/* Frees the heap's own memory without touching the items. */
void heap_clear(Heap *heap);

static inline void *heap_top(const Heap *heap) {
    return heap->count > 0 ? heap->items[0] : NULL;
}
