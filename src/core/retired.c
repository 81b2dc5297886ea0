#include "core/retired.h"

#include <string.h>

#include "base/memory.h"

/* The place of the first range that begins after the id. */
static size_t place_after(const Retired *retired, JobId id) {
    size_t low = 0, high = retired->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (retired->ranges[middle].first <= id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool retired_has(const Retired *retired, JobId id) {
    size_t place = place_after(retired, id);
    return place > 0 && retired->ranges[place - 1].last >= id;
}

static void remove_ranges(Retired *retired, size_t place, size_t count) {
    retired->count -= count;
    memmove(retired->ranges + place, retired->ranges + place + count,
            (retired->count - place) * sizeof(RetiredRange));
}

void retired_add(Retired *retired, JobId id) {
    if (retired_has(retired, id))
        return;
    if (retired->count == RETIRED_RANGES_MAX)
        remove_ranges(retired, 0, RETIRED_RANGES_MAX / 4);
    /* Only the pages that are used take memory. */
    retired->ranges = retired->ranges ?: NEW_ARRAY(RetiredRange, RETIRED_RANGES_MAX);
    size_t place = place_after(retired, id);
    RetiredRange *next = retired->ranges + place;
    bool joins_last = place > 0 && next[-1].last + 1 == id;
    bool joins_next = place < retired->count && next->first == id + 1;
    if (joins_last && joins_next) {
        next[-1].last = next->last;
        remove_ranges(retired, place, 1);
    } else if (joins_last) {
        next[-1].last = id;
    } else if (joins_next) {
        next->first = id;
    } else {
        memmove(next + 1, next, (retired->count++ - place) * sizeof(RetiredRange));
        *next = (RetiredRange){id, id};
    }
}

void retired_clear(Retired *retired) {
    free(retired->ranges);
    *retired = (Retired){};
}
