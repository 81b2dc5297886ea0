#include "store/services.h"

#include "store/sql.h"

/* Inside a value, the second quote would be escaped. */
bool stored_job_is_service(const StoredJob *job) {
    return strstr(job->spec, "\"service\":");
}

void store_move_job(Store *store, const StoredJob *job, int64_t origin) {
    sql_write(store, "UPDATE jobs SET origin = ? WHERE id = ?",
              SQL_VALUES(sql_integer(origin), sql_id(job->id)));
    origin_collect(store, job->origin);
}
