#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/heap.h"
#include "base/memory.h"
#include "base/text.h"

typedef struct Item {
    long key;
    HeapPlace place;
} Item;

static bool lower(const void *a, const void *b) {
    return ((const Item *)a)->key < ((const Item *)b)->key;
}

static void a_heap_keeps_its_least_on_top_through_any_change(void **state) {
    unsigned short seed[3] = {1, 2, 3};
    Item items[64] = {};
    Heap heap = HEAP_INIT(Item, place, lower);
    for (int step = 0; step < 20000; step++) {
        Item *item = &items[nrand48(seed) % 64];
        item->key = nrand48(seed) % 1000;
        (nrand48(seed) % 3 ? heap_put : heap_remove)(&heap, item);
        const Item *top = heap_top(&heap);
        for (size_t i = 0; i < COUNT_OF(items); i++)
            assert_true(items[i].place == 0 || (top && top->key <= items[i].key));
    }
    heap_clear(&heap);
}

static void bytes_become_text(void **state) {
    CLEANUP(freep) char *lossy = text_lossy("a\xff\xc3\xa9\xed\xa0\x80\xc3");
    assert_string_equal(lossy, "a\uFFFD\u00e9\uFFFD\uFFFD\uFFFD\uFFFD");
    CLEANUP(freep) char *printable = text_printable("\u00e9\033[0m\n\xc2\x9b\xff");
    assert_string_equal(printable, "\u00e9\\x1b[0m\\n\\xc2\\x9b\\xff");
    assert_int_equal(text_width("e\u0301\u65e5"), 3);
}

static void macros_evaluate_their_arguments_once(void **state) {
    int next = 1;
    assert_int_equal(MIN(next++, 5), 1);
    assert_int_equal(MAX(MAX(0, next++), -1), 2);
    assert_int_equal(CLAMP(next++, 0, 9), 3);
    assert_int_equal(COMPARE(next++, 9), -1);
    assert_int_equal(next, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_keeps_its_least_on_top_through_any_change),
        cmocka_unit_test(bytes_become_text),
        cmocka_unit_test(macros_evaluate_their_arguments_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
