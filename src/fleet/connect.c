#include "fleet/connect.h"

#include <sys/mman.h>

#include "base/strv.h"
#include "fleet/url.h"

/* In place of the files that libpq would look for in a home directory. */
#define NO_FILE "/nonexistent/nigh"

/* Whatever the server, the database or the role has set. The server too must notice a host that is cut off,
 * whose transaction would otherwise keep its locks. */
static const char session_settings[] =
    "SET synchronous_commit = on; SET default_transaction_isolation = 'read committed';"
    "SET client_min_messages = warning; SET standard_conforming_strings = on;"
    "SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;"
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3;"
    "SET tcp_user_timeout = 11000";

typedef struct Parameters {
    Strv keys, values;
} Parameters;

static void parameters_clear(Parameters *parameters) {
    strv_clear(&parameters->keys);
    strv_clear(&parameters->values);
}

/* A later one overrides an earlier. */
static void parameters_add(Parameters *parameters, const char *key, const char *value) {
    strv_push(&parameters->keys, key);
    strv_push(&parameters->values, value);
}

static void add_defaults(Parameters *parameters) {
    static const char *const defaults[][2] = {
        {"connect_timeout", "3"},  {"keepalives_idle", "5"},      {"keepalives_interval", "2"},
        {"keepalives_count", "3"}, {"tcp_user_timeout", "11000"}, {"passfile", NO_FILE},
        {"sslcert", NO_FILE},      {"sslcrl", NO_FILE},           {"sslrootcert", NO_FILE},
    };
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        parameters_add(parameters, defaults[i][0], defaults[i][1]);
}

static const char *system_authorities(void) {
    static const char debian[] = "/etc/ssl/certs/ca-certificates.crt";
    return access(debian, R_OK) == 0 ? debian : "/etc/pki/tls/certs/ca-bundle.crt";
}

/* libpq takes certificates only from a file, which `ret_fd` keeps in being. */
static int add_tls(Parameters *parameters, const PQconninfoOption *options, const char *authority,
                   int *ret_fd, Error *error) {
    const char *mode = url_option(options, "sslmode") ?: "prefer";
    if (!url_is_local(options)) {
        if (streq(mode, "disable") || streq(mode, "allow"))
            return error_set(error, EINVAL,
                             "a database on another machine needs TLS; take sslmode=%s out of its URL", mode);
        mode = "verify-full";
    }
    parameters_add(parameters, "sslmode", mode);
    /* GSSAPI's encryption would take the place of TLS. */
    parameters_add(parameters, "gssencmode", "disable");
    if (strncmp(mode, "verify-", strlen("verify-")) != 0)
        return 0;
    if (!authority) {
        parameters_add(parameters, "sslrootcert", system_authorities());
        return 0;
    }
    CLEANUP(closep) int fd = memfd_create("authority", MFD_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%s", authority) < 0) {
        error_errno(error, -errno, "cannot pass the certificates to libpq");
        return -ENOTCONN;
    }
    CLEANUP(freep) char *path = string_format("/proc/self/fd/%d", fd);
    parameters_add(parameters, "sslrootcert", path);
    *ret_fd = take_fd(&fd);
    return 0;
}

static const char *advice_for(const char *complaint) {
    static const char *const advice[][2] = {
        {"is not permitted to log in", "this host has been removed from the fleet, or its role is disabled"},
        {"certificate verify failed", "give the certificate of the server's authority with --ca"},
        {"root certificate file", "give the certificate of the server's authority with --ca"},
        {"does not match host name", "the URL must name the server as its certificate does"},
        {"does not support SSL", "a database on another machine needs TLS, so set ssl = on there"},
        {"Peer authentication failed", "roles log in by password, so put localhost in the URL"},
        {"no pg_hba.conf entry", "the server's pg_hba.conf must admit the fleet's roles from this address"},
        {"no password supplied", "give it with --password-file"},
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++)
        if (strstr(complaint, advice[i][0]))
            return advice[i][1];
    return NULL;
}

/* libpq has a line for each try, and indents its own advice. */
static int explain_refusal(const PGconn *connection, Error *error) {
    CLEANUP(freep) char *text = string_copy(PQerrorMessage(connection));
    const char *advice = advice_for(text);
    CLEANUP(strv_clear) Strv tries = {};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        static const char opening[] = "connection to ";
        if (strncmp(line, opening, strlen(opening)) == 0)
            line += strlen(opening);
        if (*line && *line != '\t' && (tries.count == 0 || !streq(line, tries.items[tries.count - 1])))
            strv_push(&tries, line);
    }
    CLEANUP(freep) char *causes = strv_join(&tries, "; ");
    return error_set(error, ENOTCONN, "cannot reach the fleet's database: %.370s%s%s", causes ?: "",
                     advice ? "; " : "", advice ?: "");
}

void database_ignore_environment(void) {
    for (size_t i = 0; environ[i];) {
        CLEANUP(freep) char *name = must(strndup(environ[i], strcspn(environ[i], "=")));
        if (strncmp(name, "PG", 2) != 0 || !getenv(name) || unsetenv(name) < 0)
            i++;
    }
}

int database_connect(const char *url, const char *authority, const char *purpose, PGconn **ret,
                     Error *error) {
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = NULL;
    int r = url_parse(url, &options, error);
    if (r < 0)
        return r;
    CLEANUP(parameters_clear) Parameters parameters = {};
    add_defaults(&parameters);
    for (const PQconninfoOption *option = options; option->keyword; option++)
        if (option->val)
            parameters_add(&parameters, option->keyword, option->val);
    CLEANUP(freep) char *name = string_format("nigh-fleet %s", purpose);
    parameters_add(&parameters, "application_name", name);
    parameters_add(&parameters, "client_encoding", "UTF8");
    parameters_add(&parameters, "target_session_attrs", "read-write");
    CLEANUP(closep) int authority_fd = -1;
    if ((r = add_tls(&parameters, options, authority, &authority_fd, error)) < 0)
        return r;
    CLEANUP(PQfinishp)
    PGconn *connection = must(PQconnectdbParams((const char *const *)parameters.keys.items,
                                                (const char *const *)parameters.values.items, false));
    if (PQstatus(connection) != CONNECTION_OK)
        return explain_refusal(connection, error);
    CLEANUP(PQclearp) PGresult *result = PQexec(connection, session_settings);
    if (PQresultStatus(result) != PGRES_COMMAND_OK) {
        database_explain(connection, result, error);
        return -ENOTCONN;
    }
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
