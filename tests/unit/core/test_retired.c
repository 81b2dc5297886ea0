#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "core/retired.h"

#define IDS 64

static void ids_in_any_order_become_one_range(void **state) {
    Retired retired = {};
    Random generator = {1};
    bool is_added[IDS + 2] = {};
    for (size_t left = IDS; left > 0;) {
        JobId added = 1 + random_below(&generator, IDS);
        left -= !is_added[added];
        is_added[added] = true;
        retired_add(&retired, added);
        for (JobId id = 0; id < IDS + 2; id++)
            assert_int_equal(retired_has(&retired, id), is_added[id]);
    }
    assert_int_equal(retired.count, 1);
    retired_clear(&retired);
}

static void the_lowest_of_too_many_ranges_are_forgotten(void **state) {
    Retired retired = {};
    JobId last = (JobId)4 * RETIRED_RANGES_MAX;
    for (JobId id = 2; id <= last; id += 2)
        retired_add(&retired, id);
    assert_in_range(retired.count, RETIRED_RANGES_MAX / 2, RETIRED_RANGES_MAX);
    assert_false(retired_has(&retired, 2));
    assert_false(retired_has(&retired, last - 1));
    assert_true(retired_has(&retired, last));
    retired_clear(&retired);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_in_any_order_become_one_range),
        cmocka_unit_test(the_lowest_of_too_many_ranges_are_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
