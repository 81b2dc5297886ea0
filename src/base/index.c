#include "base/index.h"

#include <search.h>

#include "base/memory.h"

typedef struct Visitor {
    void (*visit)(void *item, void *userdata);
    void *userdata;
} Visitor;

int index_compare_text(const void *a, const void *b) {
    return strcmp(a, b);
}

void *index_find(const Index *index, const void *probe) {
    void **node = tfind(probe, &index->root, index->compare);
    return node ? *node : NULL;
}

void index_add(Index *index, void *item) {
    must(tsearch(item, &index->root, index->compare));
    index->count++;
}

void index_remove(Index *index, const void *item) {
    if (tdelete(item, &index->root, index->compare))
        index->count--;
}

static void visit_node(const void *node, VISIT when, void *closure) {
    const Visitor *visitor = closure;
    if (when == postorder || when == leaf)
        visitor->visit(*(void *const *)node, visitor->userdata);
}

void index_visit(const Index *index, void (*visit)(void *item, void *userdata), void *userdata) {
    twalk_r(index->root, visit_node, &(Visitor){visit, userdata});
}

void index_clear(Index *index, void (*destroy)(void *item)) {
    tdestroy(TAKE(index->root), destroy);
    index->count = 0;
}
