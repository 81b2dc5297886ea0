/* A store that a released nigh made keeps every row when it is brought to this format. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "store/sql.h"

static void run(char *const argv[]) {
    pid_t pid;
    int status = -1;
    assert_int_equal(posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ), 0);
    waitpid(pid, &status, 0);
    assert_int_equal(status, 0);
}

static void unpack(char *folder) {
    run((char *[]){"tar", "-xf", "tests/stores/format-1/state.tar.gz", "-C", must(mkdtemp(folder)), NULL});
}

static int read_number(void *ret, int count, char **values, char **names) {
    *(int64_t *)ret = strtoll(values[0], NULL, 10);
    return 0;
}

/* Takes the text. */
static int64_t query(Store *store, char *sql) {
    int64_t number = 0;
    assert_int_equal(sqlite3_exec(store->db, sql, read_number, &number, NULL), SQLITE_OK);
    free(sql);
    return number;
}

static void check_table(Store *store, const char *table, const char *columns) {
    int64_t rows = query(store, string_format("SELECT count(*) FROM old.%s", table));
    int64_t changed = query(
        store, string_format("SELECT count(*) FROM (SELECT %s FROM old.%s EXCEPT SELECT %s FROM main.%s)",
                             columns, table, columns, table));
    int64_t kept = query(store, string_format("SELECT count(*) FROM main.%s", table));
    if (rows == 0 || kept < rows || changed > 0)
        fail_msg("%s: %d of %d rows are kept, and %d have changed", table, (int)kept, (int)rows,
                 (int)changed);
}

static void every_row_of_format_1_survives(void **state) {
    char old[] = "/tmp/nigh-store.XXXXXX", new[] = "/tmp/nigh-store.XXXXXX";
    unpack(old);
    unpack(new);
    CLEANUP(closep) int folder_fd = open(new, O_RDONLY | O_DIRECTORY);
    Store *store;
    Error error;
    assert_int_equal(store_open(new, folder_fd, &store, &error), 0);
    query(store, string_format("ATTACH '%s/nigh.db' AS old", old));
    assert_int_equal(sql_number(store, "PRAGMA old.user_version", NULL), 1);
    assert_int_equal(sql_number(store, "PRAGMA main.user_version", NULL), STORE_FORMAT);

    sqlite3_stmt *table = sql_query(store,
                                    "SELECT t.name, group_concat('\"' || c.name || '\"')"
                                    " FROM old.sqlite_master t, pragma_table_info(t.name, 'old') c"
                                    " WHERE t.type = 'table' GROUP BY t.name",
                                    NULL);
    int tables = 0;
    for (; sql_step(store, table) > 0; tables++)
        check_table(store, sql_column_text(table, 0), sql_column_text(table, 1));
    assert_int_equal(tables, 26);
    store_free(store);
    run((char *[]){"rm", "-r", old, new, NULL});
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_row_of_format_1_survives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
