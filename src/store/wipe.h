/* Takes what has been deleted out of the store's files.
 *
 * SQLite's secure_delete zeroes a row where it lies. That leaves its older versions in the write-ahead log,
 * and the copies that stay behind in a page's unused middle when rows move to another page. So that middle is
 * zeroed whenever a page goes into the database, and a wipe moves the log there and empties it. */
#pragma once

#include "store/store.h"

typedef enum WipeNeed {
    WIPE_NONE,
    WIPE_SOON, /* something has grown old, which can happen with each commit */
    WIPE_NOW,  /* a user has removed something */
} WipeNeed;

void store_need_wipe(Store *store, WipeNeed need);
WipeNeed store_wipe_need(const Store *store);
/* Between transactions. It waits for nobody: -EBUSY while another process uses the log. */
int store_wipe(Store *store);

/* Whether the free pages of a store of format 1 are yet to be cleared, which each store_open() tries. */
bool store_has_old_pages(Store *store);
