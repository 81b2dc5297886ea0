#include "base/heap.h"

#include "base/memory.h"

static HeapPlace *place_of(const Heap *heap, void *item) {
    return (HeapPlace *)((char *)item + heap->place_offset);
}

static void set_item(Heap *heap, size_t index, void *item) {
    heap->items[index] = item;
    *place_of(heap, item) = (HeapPlace)(index + 1);
}

static void sink(Heap *heap, size_t index, void *item) {
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && heap->before(heap->items[child + 1], heap->items[child]))
            child++;
        if (!heap->before(heap->items[child], item))
            break;
        set_item(heap, index, heap->items[child]);
    }
    set_item(heap, index, item);
}

static void settle(Heap *heap, size_t index, void *item) {
    for (; index > 0 && heap->before(item, heap->items[(index - 1) / 2]); index = (index - 1) / 2)
        set_item(heap, index, heap->items[(index - 1) / 2]);
    sink(heap, index, item);
}

void heap_put(Heap *heap, void *item) {
    HeapPlace place = *place_of(heap, item);
    if (place > 0) {
        settle(heap, place - 1, item);
        return;
    }
    if (heap->count == heap->capacity) {
        heap->capacity = MAX(2 * heap->capacity, 4);
        heap->items = must(reallocarray(heap->items, heap->capacity, sizeof(void *)));
    }
    heap->count++;
    settle(heap, heap->count - 1, item);
}

void heap_remove(Heap *heap, void *item) {
    HeapPlace place = *place_of(heap, item);
    if (place == 0)
        return;
    *place_of(heap, item) = 0;
    void *last = heap->items[--heap->count];
    if (last != item)
        settle(heap, place - 1, last);
}

void heap_clear(Heap *heap) {
    free(TAKE(heap->items));
    heap->count = heap->capacity = 0;
}
