#include "store/moves.h"

#include <limits.h>

#include "base/memory.h"
#include "store/requests.h"
#include "store/sql.h"

/* A row takes a number for each BYTES_PER_NUMBER of its bitmap, so this bounds both rows and bytes. */
#define NUMBERS_MAX 500000
#define BYTES_PER_NUMBER 128
/* Across a wider gap between two ids, another row is smaller than the bitmap. */
#define ID_GAP_MAX 1024
/* Rows that are looked through for one window. Most may be about other jobs' conditions. */
#define SCAN_MAX 1000
#define EVERY_SUBJECT 0
/* No move after this time has been dropped, but for those that `erased_moves` tells of. */
#define LOST_AT "moves_lost_at"

void store_skip_move(Store *store, usec_t at) {
    if (at > store_get_number(store, LOST_AT))
        store_set_number(store, LOST_AT, at);
}

static void drop_through(Store *store, usec_t at) {
    if (at == 0)
        return;
    const SqlValue *time = SQL_VALUES(sql_integer(at));
    store_skip_move(store, at);
    sql_write(store, "DELETE FROM moves WHERE at <= ?", time);
    sql_write(store, "DELETE FROM erased_moves WHERE at <= ?", time);
    store_need_wipe(store, WIPE_SOON);
}

static void add_row(Store *store, uid_t uid, int64_t subject, Move move, const JobId *ids, size_t count) {
    JobId first = count > 0 ? ids[0] : 0, last = count > 0 ? ids[count - 1] : 0;
    size_t size = (last - first) / CHAR_BIT + 1;
    CLEANUP(freep) uint8_t *bits = NEW_ARRAY(uint8_t, size);
    for (size_t i = 0; i < count; i++)
        bits[(ids[i] - first) / CHAR_BIT] |= (uint8_t)(1U << (ids[i] - first) % CHAR_BIT);
    int64_t number =
        sql_number(store, "SELECT max(number) FROM moves", NULL) + 1 + (int64_t)(size / BYTES_PER_NUMBER);
    sql_write(store, "INSERT INTO moves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
              SQL_VALUES(sql_integer(number), sql_integer(uid), sql_integer(subject), sql_integer(count > 0),
                         sql_integer(move.at), sql_integer(move.from), sql_integer(move.to), sql_id(first),
                         sql_id(last), sql_blob(bits, size)));
    if (number > NUMBERS_MAX)
        drop_through(store, sql_number(store, "SELECT max(+at) FROM moves NOT INDEXED WHERE number <= ?",
                                       SQL_VALUES(sql_integer(number - NUMBERS_MAX))));
}

void store_add_move(Store *store, uid_t uid, const char *subject, Move move, const JobIds *jobs) {
    store_begin(store); /* so that a failed read fails the commit */
    int64_t digest = request_subject_digest(store, subject);
    if (jobs->count == 0)
        add_row(store, uid, digest, move, NULL, 0);
    for (size_t start = 0, end = 1; start < jobs->count; end++) {
        if (end < jobs->count && jobs->items[end] - jobs->items[end - 1] <= ID_GAP_MAX)
            continue;
        add_row(store, uid, digest, move, jobs->items + start, end - start);
        start = end;
    }
}

usec_t store_expire_moves(Store *store, usec_t before) {
    drop_through(
        store, sql_number(store, "SELECT max(at) FROM moves WHERE at < ?", SQL_VALUES(sql_integer(before))));
    return sql_number(store, "SELECT min(at) FROM moves", NULL);
}

void store_erase_moves(Store *store, uid_t uid, const char *subject, usec_t now) {
    store_begin(store);
    const SqlValue *values = SQL_VALUES(
        sql_integer(uid), sql_integer(subject ? request_subject_digest(store, subject) : EVERY_SUBJECT));
    const SqlValue *timed = SQL_VALUES(values[0], values[1], sql_integer(now));
    sql_write(store,
              "REPLACE INTO erased_moves SELECT ?1, ?2, ?3"
              " WHERE EXISTS (SELECT 1 FROM moves WHERE uid = ?1 AND ?2 IN (0, subject))",
              timed);
    sql_write(store, "DELETE FROM moves WHERE uid = ?1 AND ?2 IN (0, subject)", values);
}

/* Within a value the quotes would be escaped, so a description of megabytes need not be parsed. */
#define WINDOW_OF_JOB "subject, own_window, instr(spec, '\"must-finish\":') > 0, closed_at"

void store_replace_window(Store *store, JobId id, Proximity last, usec_t at) {
    sql_write(store, "INSERT INTO earlier_windows SELECT id, " WINDOW_OF_JOB ", ?, ? FROM jobs WHERE id = ?",
              SQL_VALUES(sql_integer(at), sql_integer(last), sql_id(id)));
    /* The oldest that stays only says when the next one opened. */
    sql_write(store,
              "DELETE FROM earlier_windows WHERE rowid IN"
              " (SELECT rowid FROM earlier_windows WHERE job = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
              SQL_VALUES(sql_id(id), sql_integer(JOB_WINDOWS_MAX)));
}

static void read_windows(Store *store, const char *sql, const StoredJob *job, JobWindows *windows) {
    CLEANUP(sqlite3_resetp) sqlite3_stmt *row = sql_query(store, sql, SQL_VALUES(sql_id(job->id)));
    while (sql_step(store, row) > 0) {
        StoredWindow window = {
            .subject = sqlite3_column_int64(row, 0),
            .exists = sqlite3_column_type(row, 0) != SQLITE_NULL,
            .own = sqlite3_column_int(row, 1),
            .must_finish = sqlite3_column_int(row, 2),
            .opened_at = job->submitted_at,
            .closed_at = sqlite3_column_int64(row, 3),
            .replaced_at = sqlite3_column_int64(row, 4),
            .last = (Proximity)sqlite3_column_int(row, 5),
        };
        if (windows->count > 0)
            windows->items[windows->count - 1].opened_at = window.replaced_at;
        if (windows->count < JOB_WINDOWS_MAX)
            windows->items[windows->count++] = window;
    }
}

JobWindows store_get_windows(Store *store, const StoredJob *job) {
    JobWindows windows = {};
    read_windows(store, "SELECT " WINDOW_OF_JOB ", 0, 0 FROM jobs WHERE id = ?", job, &windows);
    read_windows(store,
                 "SELECT subject, own, must_finish, closed_at, replaced_at, last FROM earlier_windows"
                 " WHERE job = ? ORDER BY rowid DESC",
                 job, &windows);
    return windows;
}

static bool has_bit(sqlite3_stmt *row, int column, uint64_t bit) {
    const unsigned char *bits = sqlite3_column_blob(row, column);
    return bit / CHAR_BIT < (size_t)sqlite3_column_bytes(row, column) &&
           bits[bit / CHAR_BIT] >> bit % CHAR_BIT & 1;
}

WindowMoves store_get_moves(Store *store, const StoredJob *job, const StoredWindow *window, usec_t until) {
    const SqlValue *subject = SQL_VALUES(sql_integer(job->uid), sql_integer(window->subject));
    usec_t erased_at =
        sql_number(store, "SELECT max(at) FROM erased_moves WHERE uid = ? AND subject IN (0, ?)", subject);
    usec_t lost_at = store_get_number(store, LOST_AT);
    WindowMoves moves = {.known_from = MAX(erased_at, lost_at)};
    moves.known_from = MAX(moves.known_from, window->opened_at);
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT at, earlier, later, first, iif(?6 BETWEEN first AND last, jobs, NULL) FROM moves"
                  " WHERE uid = ?1 AND subject = ?2 AND own = ?3 AND at BETWEEN ?4 AND ?5"
                  " ORDER BY at DESC, number DESC",
                  SQL_VALUES(subject[0], subject[1], sql_integer(window->own), sql_integer(moves.known_from),
                             sql_integer(until), sql_id(job->id)));
    int r;
    for (int seen = 0; (r = sql_step(store, row)) > 0; seen++) {
        Move move = {sqlite3_column_int64(row, 0), (Proximity)sqlite3_column_int(row, 1),
                     (Proximity)sqlite3_column_int(row, 2)};
        if (seen == SCAN_MAX || moves.count == WINDOW_MOVES_MAX) {
            moves.known_from = move.at;
            break;
        }
        if (!window->own || has_bit(row, 4, job->id - (JobId)sqlite3_column_int64(row, 3)))
            moves.items[moves.count++] = move;
    }
    return r < 0 ? (WindowMoves){.known_from = until} : moves;
}
