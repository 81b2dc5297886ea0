#include "fleet/connect.h"

#include <sys/mman.h>

int database_connect(const char *url, const char *authority, const char *purpose, PGconn **ret,
                     Error *error) {
    CLEANUP(freep) char *name = string_format("nigh-fleet %s", purpose);
    const char *keys[] = {"connect_timeout",  "target_session_attrs", "dbname",
                          "application_name", "client_encoding",      NULL};
    const char *values[] = {"3", "read-write", url, name, "UTF8", NULL};
    CLEANUP(PQfinishp) PGconn *connection = must(PQconnectdbParams(keys, values, true));
    if (PQstatus(connection) != CONNECTION_OK)
        return error_set(error, ENOTCONN, "cannot reach the fleet's database: %s",
                         PQerrorMessage(connection));
    CLEANUP(PQclearp) PGresult *result = PQexec(connection, "SET synchronous_commit = on");
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        return database_explain(connection, result, error);
    *ret = TAKE(connection);
    return 0;
}

int database_explain(const PGconn *connection, const PGresult *result, Error *error) {
    static const struct {
        const char *state;
        int code;
    } refusals[] = {{"NI001", EINVAL}, {"NI002", ENOENT}, {"NI003", EPERM},
                    {"NI004", EDQUOT}, {"NI005", ESTALE}, {"NI006", EAGAIN}};
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "";
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY) ?: PQerrorMessage(connection);
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (streq(state, refusals[i].state))
            return error_set(error, refusals[i].code, "%s", message);
    return error_set(error, EIO, "the fleet's database: %.*s", (int)strcspn(message, "\n"), message);
}
