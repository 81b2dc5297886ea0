/* The rows of some unfinished jobs, so that a job is read from the database only once between its start and
 * its end. SQLite reports every change to a row, which drops its copy. */
#include "store/sql.h"

#define SPEC_BYTES_MAX 4096

static StoredJob copy_of(const StoredJob *job) {
    StoredJob copy = *job;
    copy.spec = string_copy(job->spec);
    copy.reason = string_copy(job->reason);
    copy.pool = string_copy(job->pool);
    copy.indices = string_copy(job->indices);
    return copy;
}

static void on_change(void *userdata, int operation, const char *database, const char *table,
                      sqlite3_int64 id) {
    StoredJob *row = &((Store *)userdata)->rows[(JobId)id % ROW_CACHE_SIZE];
    if (row->id == (JobId)id && streq(table, "jobs"))
        stored_job_clear(row);
}

void row_cache_open(Store *store) {
    sqlite3_update_hook(store->db, on_change, store);
}

bool row_cache_get(const Store *store, JobId id, StoredJob *ret) {
    const StoredJob *row = &store->rows[id % ROW_CACHE_SIZE];
    if (id == 0 || row->id != id)
        return false;
    *ret = copy_of(row);
    return true;
}

void row_cache_put(Store *store, const StoredJob *job) {
    if (store->failure < 0 || state_is_ended(job->progress.state) || !job->spec ||
        strlen(job->spec) > SPEC_BYTES_MAX)
        return;
    StoredJob *row = &store->rows[job->id % ROW_CACHE_SIZE];
    stored_job_clear(row);
    *row = copy_of(job);
}

void row_cache_clear(Store *store) {
    for (size_t i = 0; i < ROW_CACHE_SIZE; i++)
        stored_job_clear(&store->rows[i]);
}
