/* A revoked token stays revoked, even after the store has been lost or an older copy put back: a file beside
 * it holds the digest of each. */
#include <fcntl.h>
#include <sys/stat.h>

#include "store/sql.h"
#include "store/tokens.h"

#define REVOKED_FILE "revoked-tokens"

static int append(int state_fd, const void *digest) {
    CLEANUP(closep)
    int fd = openat(state_fd, REVOKED_FILE, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    /* Over any part of one that a crash has left. */
    ssize_t written =
        pwrite(fd, digest, TOKEN_DIGEST_BYTES, status.st_size - status.st_size % TOKEN_DIGEST_BYTES);
    if (written != TOKEN_DIGEST_BYTES)
        return written < 0 ? -errno : -ENOSPC;
    return fdatasync(fd) < 0 || fsync(state_fd) < 0 ? -errno : 0;
}

void revocations_add(Store *store, uid_t uid, const char *name) {
    store_begin(store);
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT digest FROM tokens WHERE uid = ? AND name = ?",
                                  SQL_VALUES(sql_integer(uid), sql_text(name)));
    if (store->failure < 0 || sql_step(store, row) <= 0 || sqlite3_column_bytes(row, 0) != TOKEN_DIGEST_BYTES)
        return;
    store->failure = append(store->state_fd, sqlite3_column_blob(row, 0));
    if (store->failure < 0)
        snprintf(store->last_error, sizeof(store->last_error), REVOKED_FILE ": %s",
                 strerror(-store->failure));
}

static int drop_if_there(Store *store, const uint8_t *digest) {
    const SqlValue *values = SQL_VALUES(sql_blob(digest, TOKEN_DIGEST_BYTES));
    if (sql_number(store, "SELECT NOT EXISTS (SELECT 1 FROM tokens WHERE digest = ?)", values))
        return 0;
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *drop = sql_query(store, "DELETE FROM tokens WHERE digest = ?", values);
    return sql_step(store, drop);
}

int revocations_apply(Store *store) {
    int fd = openat(store->state_fd, REVOKED_FILE, O_RDONLY | O_NOFOLLOW | O_CLOEXEC), r = 0;
    if (fd < 0 && errno == ENOENT)
        return 0;
    CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : must(fdopen(fd, "r"));
    for (uint8_t digest[TOKEN_DIGEST_BYTES]; file && r >= 0 && fread(digest, sizeof(digest), 1, file) == 1;)
        r = drop_if_there(store, digest);
    if (file && !ferror(file))
        return r;
    r = -errno;
    snprintf(store->last_error, sizeof(store->last_error), REVOKED_FILE ": %s", strerror(-r));
    return r;
}
