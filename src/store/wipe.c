#include "store/wipe.h"

#include "store/sql.h"

#define VFS_NAME "nigh-wipe"
#define PAGE_BYTES_MIN 512
#define PAGE_BYTES_MAX 65536
#define FILE_HEADER_BYTES 100

/* The first byte of a b-tree page, as SQLite's "Database File Format" has it. Any other page begins with a
 * page number, whose first byte is below these within the store's max_page_count. */
enum {
    PAGE_INDEX_INTERIOR = 2,
    PAGE_TABLE_INTERIOR = 5,
    PAGE_INDEX_LEAF = 10,
    PAGE_TABLE_LEAF = 13,
};

static sqlite3_vfs *plain_vfs;
static const sqlite3_io_methods *plain_methods;

static size_t read_16(const uint8_t *bytes) {
    return (size_t)bytes[0] << 8 | bytes[1];
}

/* Between the pointers to its cells and the first cell. */
static void zero_middle(uint8_t *page, size_t size, size_t header_at) {
    const uint8_t *header = page + header_at;
    bool interior = header[0] == PAGE_INDEX_INTERIOR || header[0] == PAGE_TABLE_INTERIOR;
    if (!interior && header[0] != PAGE_INDEX_LEAF && header[0] != PAGE_TABLE_LEAF)
        return;
    size_t from = header_at + (interior ? 12 : 8) + 2 * read_16(header + 3);
    size_t to = read_16(header + 5) ?: PAGE_BYTES_MAX;
    if (from < to && to <= size)
        memset(page + from, 0, to - from);
}

/* SQLite writes the database a page at a time. */
static int write_page(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
    static uint8_t page[PAGE_BYTES_MAX];
    if (size < PAGE_BYTES_MIN || size > PAGE_BYTES_MAX)
        return plain_methods->xWrite(file, data, size, offset);
    memcpy(page, data, (size_t)size);
    zero_middle(page, (size_t)size, offset == 0 ? FILE_HEADER_BYTES : 0);
    return plain_methods->xWrite(file, page, size, offset);
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags, int *ret_flags) {
    static sqlite3_io_methods methods;
    int result = plain_vfs->xOpen(plain_vfs, name, file, flags, ret_flags);
    if (result != SQLITE_OK || !(flags & SQLITE_OPEN_MAIN_DB))
        return result;
    plain_methods = file->pMethods;
    methods = *plain_methods;
    methods.xWrite = write_page;
    file->pMethods = &methods;
    return result;
}

const char *wipe_vfs(void) {
    static sqlite3_vfs vfs;
    if (!plain_vfs) {
        plain_vfs = must(sqlite3_vfs_find(NULL));
        vfs = *plain_vfs;
        vfs.zName = VFS_NAME;
        vfs.xOpen = open_file;
        sqlite3_vfs_register(&vfs, false);
    }
    return VFS_NAME;
}

void store_need_wipe(Store *store, WipeNeed need) {
    store->wipe_need = MAX(store->wipe_need, need);
}

WipeNeed store_wipe_need(const Store *store) {
    return store->wipe_need;
}

int store_wipe(Store *store) {
    /* A cached page still has its middle, and would bring it back into the log. */
    sqlite3_db_release_memory(store->db);
    if (sqlite3_wal_checkpoint_v2(store->db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) != SQLITE_OK)
        return sql_fail(store);
    store->wipe_need = WIPE_NONE;
    return 0;
}

bool store_has_old_pages(Store *store) {
    return store_get_number(store, "old_pages");
}

void wipe_old_pages(Store *store) {
    /* The copy that VACUUM makes is as large as the store, so it goes in a file. */
    const char *script = "PRAGMA temp_store = FILE; VACUUM; DELETE FROM numbers WHERE key = 'old_pages'";
    if (store_has_old_pages(store) && sqlite3_exec(store->db, script, NULL, NULL, NULL) != SQLITE_OK)
        sql_fail(store);
}
