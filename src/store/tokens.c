#include "store/tokens.h"

#include "store/sql.h"

#define SELECT_TOKENS "SELECT uid, gid, groups, name, terms, created_at, expires_at, unchecked FROM tokens "

void stored_token_clear(StoredToken *token) {
    free(token->identity.groups);
    free(token->name);
    free(token->terms);
    *token = (StoredToken){};
}

void store_add_token(Store *store, const StoredToken *token, const uint8_t *digest) {
    const Identity *identity = &token->identity;
    sql_write(store, "INSERT INTO tokens VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
              SQL_VALUES(sql_blob(digest, TOKEN_DIGEST_BYTES), sql_integer(identity->uid),
                         sql_integer(identity->gid),
                         sql_blob(identity->groups, identity->group_count * sizeof(gid_t)),
                         sql_text(token->name), sql_text(token->terms), sql_integer(token->created_at),
                         sql_optional(token->expires_at, USEC_NEVER)));
}

void store_drop_token(Store *store, uid_t uid, const char *name) {
    revocations_add(store, uid, name);
    sql_write(store, "DELETE FROM tokens WHERE uid = ? AND name = ?",
              SQL_VALUES(sql_integer(uid), sql_text(name)));
}

void store_drop_expired_tokens(Store *store, uid_t uid, usec_t now) {
    sql_write(store, "DELETE FROM tokens WHERE uid = ? AND expires_at <= ?",
              SQL_VALUES(sql_integer(uid), sql_integer(now)));
}

static StoredToken read_token(sqlite3_stmt *row) {
    return (StoredToken){sql_column_identity(row),
                         string_copy(sql_column_text(row, 3)),
                         string_copy(sql_column_text(row, 4)),
                         sqlite3_column_int64(row, 5),
                         sql_column_or(row, 6, USEC_NEVER),
                         sqlite3_column_int(row, 7)};
}

int store_find_token(Store *store, const uint8_t *digest, StoredToken *ret) {
    const SqlValue *values = SQL_VALUES(sql_blob(digest, TOKEN_DIGEST_BYTES));
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, SELECT_TOKENS "WHERE digest = ?", values);
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: -ENOENT;
    *ret = read_token(row);
    return 0;
}

int64_t store_count_tokens(Store *store, uid_t uid, const char *name) {
    return sql_number(store, "SELECT count(*) FROM tokens WHERE uid = ?1 AND (?2 IS NULL OR name = ?2)",
                      SQL_VALUES(sql_integer(uid), sql_text(name)));
}

int store_visit_tokens(Store *store, uid_t uid, void (*visit)(const StoredToken *token, void *userdata),
                       void *userdata) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, SELECT_TOKENS "WHERE ?1 IS NULL OR uid = ?1 ORDER BY uid, name",
                                  SQL_VALUES(sql_optional(uid, EVERY_USER)));
    int r;
    while ((r = sql_step(store, row)) > 0) {
        CLEANUP(stored_token_clear) StoredToken token = read_token(row);
        visit(&token, userdata);
    }
    return r;
}
