#include "fleet/admin/steps.h"

#include <sys/random.h>
#include <sys/utsname.h>

#include "base/embedded.h"
#include "fleet/session.h"

#define SERVER_VERSION_MIN 150000
#define PASSWORD_BYTES 24

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void ignore_notice(void *userdata, const PGresult *notice) {
}

static int open_database(const json_t *request, PGconn **ret, Error *error) {
    int r = database_connect(text_at(request, "url"), text_at(request, "authority"), "admin", ret, error);
    if (r >= 0)
        PQsetNoticeReceiver(*ret, ignore_notice, NULL);
    return r;
}

static int run_script(PGconn *connection, const char *script, Error *error) {
    CLEANUP(PQclearp) PGresult *result = PQexec(connection, script);
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK
               ? 0
               : database_explain(connection, result, error);
}

/* The statement takes the argument as $1, and gives one JSON object. */
static int query(PGconn *connection, const char *statement, const json_t *argument, json_t **ret,
                 Error *error) {
    CLEANUP(freep) char *text = argument ? json_print(argument) : NULL;
    CLEANUP(PQclearp)
    PGresult *result =
        PQexecParams(connection, statement, !!text, NULL, (const char *[]){text}, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        return database_explain(connection, result, error);
    if (PQntuples(result) != 1 || PQnfields(result) != 1)
        return error_set(error, EIO, "the fleet's database gave no answer");
    return json_parse_object(PQgetvalue(result, 0, 0), (size_t)PQgetlength(result, 0, 0), ret, error);
}

/* Puts its SCRAM verifier in the argument, so that the server never sees the password or logs it. */
static int make_password(PGconn *connection, json_t *argument, char **ret, Error *error) {
    uint8_t bytes[PASSWORD_BYTES];
    if (getentropy(bytes, sizeof(bytes)) < 0)
        return error_errno(error, -errno, "cannot make a password");
    CLEANUP(freep) char *password = base64_encode(bytes, sizeof(bytes));
    char *verifier = PQencryptPasswordConn(connection, password, "", "scram-sha-256");
    if (!verifier)
        return database_explain(connection, NULL, error);
    json_put_bytes(argument, "verifier", verifier);
    PQfreemem(verifier);
    *ret = TAKE(password);
    return 0;
}

/* The request without what says how to connect. */
static json_t *argument_of(const json_t *request) {
    json_t *argument = must(json_deep_copy(request));
    json_object_del(argument, "url");
    json_object_del(argument, "authority");
    return argument;
}

int step_connect(const json_t *request, json_t **ret, Error *error) {
    CLEANUP(PQfinishp) PGconn *connection = NULL;
    int r = open_database(request, &connection, error);
    if (r >= 0)
        *ret = must(json_object());
    return r;
}

static int invite(PGconn *connection, const json_t *request, json_t **ret, Error *error) {
    json_auto_t *argument = argument_of(request);
    CLEANUP(freep) char *password = NULL;
    int r = text_at(request, "role") ? 0 : make_password(connection, argument, &password, error);
    if (r < 0 || (r = query(connection, "SELECT nigh_data.invite($1)", argument, ret, error)) < 0)
        return r;
    json_put_bytes(*ret, "password", password);
    return 0;
}

static int survey(PGconn *connection, json_t **ret, Error *error) {
    return query(
        connection,
        "SELECT json_build_object('may_create', has_database_privilege(current_database(), 'CREATE'),"
        " 'is_owner', (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace"
        "              WHERE nspname = 'nigh_data'),"
        " 'is_taken', EXISTS (SELECT FROM pg_namespace WHERE nspname IN ('nigh', 'nigh_data')))",
        NULL, ret, error);
}

int step_invite(const json_t *request, json_t **ret, Error *error) {
    CLEANUP(PQfinishp) PGconn *connection = NULL;
    json_auto_t *found = NULL;
    int r = open_database(request, &connection, error);
    if (r < 0 || (r = survey(connection, &found, error)) < 0)
        return r;
    if (!json_is_true(json_object_get(found, "is_taken")))
        return error_set(error, ENOENT, "the database %s holds no fleet", PQdb(connection));
    if (!json_is_true(json_object_get(found, "is_owner")))
        return error_set(error, EPERM, "the role %s does not own the fleet's tables", PQuser(connection));
    return invite(connection, request, ret, error);
}

static int check_suitable(PGconn *connection, Error *error) {
    const char *encoding = PQparameterStatus(connection, "server_encoding") ?: "unknown";
    if (PQserverVersion(connection) < SERVER_VERSION_MIN)
        return error_set(error, EINVAL, "the server is PostgreSQL %d, and a fleet needs %d or later",
                         PQserverVersion(connection) / 10000, SERVER_VERSION_MIN / 10000);
    if (!streq(encoding, "UTF8"))
        return error_set(error, EINVAL,
                         "the database %s has the encoding %s; make one with `createdb -E UTF8 -T template0`",
                         PQdb(connection), encoding);
    json_auto_t *found = NULL;
    int r = survey(connection, &found, error);
    if (r < 0)
        return r;
    if (json_is_true(json_object_get(found, "is_taken")))
        return error_set(
            error, EEXIST,
            "the database %s holds a fleet already; to add this host, run `nigh fleet invite` on "
            "one of its hosts",
            PQdb(connection));
    if (!json_is_true(json_object_get(found, "may_create")))
        return error_set(error, EPERM,
                         "the role %s cannot make a schema in %s; make it that database's owner",
                         PQuser(connection), PQdb(connection));
    return 0;
}

int step_create(const json_t *request, json_t **ret, Error *error) {
    CLEANUP(PQfinishp) PGconn *connection = NULL;
    json_auto_t *argument = argument_of(request), *nothing = NULL, *reply = NULL;
    int r = open_database(request, &connection, error);
    if (r < 0 || (r = check_suitable(connection, error)) < 0 ||
        (r = run_script(connection, "BEGIN", error)) < 0)
        return r;
    for (const EmbeddedFile *file = embedded_files; file->name; file++)
        if ((r = run_script(connection, file->bytes, error)) < 0)
            return error_prefix(error, r, "cannot make the schema, in %s", file->name);
    if ((r = query(connection,
                   "UPDATE nigh_data.fleet SET lease = ($1::jsonb->>'lease_usec')::bigint * interval '1 us'"
                   " RETURNING '{}'",
                   argument, &nothing, error)) < 0 ||
        (r = invite(connection, request, &reply, error)) < 0 ||
        (r = run_script(connection, "COMMIT", error)) < 0)
        return r;
    *ret = TAKE(reply);
    return 0;
}

int step_undo_create(const json_t *request, json_t **ret, Error *error) {
    CLEANUP(PQfinishp) PGconn *connection = NULL;
    json_auto_t *argument = argument_of(request), *reply = NULL;
    int r = open_database(request, &connection, error);
    if (r < 0 || (r = run_script(connection, "BEGIN; SET LOCAL search_path = nigh_data", error)) < 0 ||
        (r = query(connection,
                   "SELECT json_build_object('role', discard_role(role, has_own_role)::text)"
                   " FROM fleet, hosts JOIN invitations ON host = name"
                   " WHERE id::text = $1::jsonb->>'fleet' AND state = 'invited'"
                   " AND (SELECT count(*) FROM hosts) = 1",
                   argument, &reply, error)) < 0 ||
        (r = run_script(connection, "DROP SCHEMA nigh, nigh_data CASCADE; COMMIT", error)) < 0)
        return r;
    *ret = TAKE(reply);
    return 0;
}

int step_accept(const json_t *request, json_t **ret, Error *error) {
    CLEANUP(PQfinishp) PGconn *connection = NULL;
    json_auto_t *argument = argument_of(request);
    CLEANUP(freep) char *password = NULL;
    struct utsname system;
    uname(&system);
    json_put_bytes(argument, "machine", system.nodename);
    json_object_set_new(argument, "schema", json_integer(SCHEMA_VERSION));
    int r = open_database(request, &connection, error);
    if (r < 0 || (r = make_password(connection, argument, &password, error)) < 0 ||
        (r = query(connection, "SELECT nigh.accept_invitation($1)", argument, ret, error)) < 0)
        return r;
    if (json_is_true(json_object_get(*ret, "has_new_password")))
        json_put_bytes(*ret, "password", password);
    return 0;
}
