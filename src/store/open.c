/* Opening the store, and what to do when it is not what it should be. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "store/sql.h"

#define APPLICATION_ID 0x6e696768

void store_free(Store *store) {
    if (!store)
        return;
    redo_truncate(store, 0);
    row_cache_clear(store);
    list_foreach (Stage, stage, &store->stages, of_store) {
        store_free_stage(store, stage);
    }
    sql_finalize_all(store);
    sqlite3_close(store->db);
    free(store);
}
DEFINE_CLEANUP(Store *, store_free)

static int damaged(Store *store, const char *cause) {
    snprintf(store->last_error, sizeof(store->last_error), "%s", cause);
    return -EUCLEAN;
}

static int check_pages(Store *store) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *check = sql_query(store, "PRAGMA quick_check(1)", NULL);
    int r = sql_step(store, check);
    if (r < 0)
        return r;
    return streq(sql_column_text(check, 0), "ok") ? 0 : damaged(store, "its pages do not agree");
}

/* Writes nothing. */
static int inspect(Store *store, bool existed, int64_t *ret_format) {
    int r = check_pages(store);
    if (r < 0)
        return r;
    int64_t format = sql_number(store, "PRAGMA user_version", NULL);
    bool empty = sql_number(store, "SELECT count(*) FROM sqlite_master", NULL) == 0;
    if (empty && existed && ids_were_given(store))
        return damaged(store, "it is empty, but jobs have been submitted");
    if (!empty && (format < 1 || sql_number(store, "PRAGMA application_id", NULL) != APPLICATION_ID))
        return damaged(store, "it is some other program's database");
    *ret_format = format;
    return 0;
}

static int move_aside(Store *store, const char *path, Error *error) {
    sql_finalize_all(store);
    sqlite3_close(TAKE(store->db));
    CLEANUP(freep)
    char *aside = string_format("%s.damaged-%" PRId64, path, clock_usec(CLOCK_REALTIME) / 1000);
    /* The database goes last, so that a new one never meets the old journal. */
    for (const char *const *suffix = (const char *const[]){"-shm", "-wal", "", NULL}; *suffix; suffix++) {
        CLEANUP(freep) char *from = string_format("%s%s", path, *suffix);
        CLEANUP(freep) char *to = string_format("%s%s", aside, *suffix);
        if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0 && errno != ENOENT)
            return error_errno(error, -errno, "the store %s is damaged, and cannot be moved aside", path);
    }
    return error_set(error, EUCLEAN,
                     "the store is damaged: %s. It is kept as %s. Use `nighd --restore FILE`, or put what "
                     "sqlite3's .recover "
                     "saves from it in its place; or start nighd again to begin with an empty one",
                     store->last_error, aside);
}

static int connect_file(Store *store, const char *path) {
    /* SQLite gives its journal the database's mode, and both hold users' environments. */
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0) {
        int r = -errno;
        snprintf(store->last_error, sizeof(store->last_error), "%s", strerror(-r));
        return r;
    }
    closep(&fd);                                /* closing it later would drop SQLite's locks */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* they take a lock for each allocation */
    if (sqlite3_open_v2(path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, wipe_vfs()) !=
        SQLITE_OK)
        return sql_fail(store);
    sqlite3_busy_timeout(store->db, STORE_PATIENCE_USEC / USEC_PER_MSEC); /* only until it is open */
    /* Until it has been found sound, closing must not fold the journal into it. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return 0;
}

static int configure(Store *store, int64_t format) {
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    const char *pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
                          "PRAGMA journal_size_limit = 8388608; PRAGMA max_page_count = 33554431";
    if (sqlite3_exec(store->db, pragmas, NULL, NULL, NULL) != SQLITE_OK)
        return sql_fail(store);
    int r = sql_add_functions(store);
    if (r < 0 || (r = schema_apply(store, format)) < 0 || (r = stages_load(store)) < 0 ||
        (r = revocations_apply(store)) < 0)
        return r;
    wipe_old_pages(store);
    /* The last agent may have died between a commit and its wipe. */
    store_need_wipe(store, WIPE_NOW);
    sqlite3_exec(store->db, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL);
    sqlite3_busy_timeout(store->db, 0);
    return 0;
}

int store_open(const char *state_dir, int state_fd, Store **ret, Error *error) {
    CLEANUP(freep) char *path = string_format("%s/" STORE_FILE, state_dir);
    CLEANUP(store_freep) Store *store = NEW(Store);
    store->state_fd = state_fd;
    bool existed = access(path, F_OK) == 0;
    int64_t format = 0;

    int r = connect_file(store, path);
    if (r >= 0)
        r = inspect(store, existed, &format);
    if (r == -EUCLEAN)
        return move_aside(store, path, error);
    if (format > STORE_FORMAT)
        return error_set(error, EPROTO,
                         "the store %s has format %" PRId64 ", and this nighd knows formats up to %d; "
                         "install the newer nigh that wrote it",
                         path, format, STORE_FORMAT);
    if (r >= 0)
        r = configure(store, format);
    if (r < 0)
        return error_set(error, -r, "cannot open the store %s: %s", path, store->last_error);
    ids_load(store);
    row_cache_open(store);
    *ret = TAKE(store);
    return 0;
}
