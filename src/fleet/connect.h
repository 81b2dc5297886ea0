/* Opens a connection to the fleet's database, and puts PostgreSQL's failures into nigh's words. */
#pragma once

#include <libpq-fe.h>

#include "base/error.h"
#include "base/memory.h"

DEFINE_CLEANUP(PGconn *, PQfinish)
DEFINE_CLEANUP(PGresult *, PQclear)

/* For the start of main(): takes out the PG* variables, which would fill in what a URL leaves out. */
void database_ignore_environment(void);

/* It blocks, for some seconds for each server that the URL names. Any address but loopback gets TLS with
 * verify-full, by the certificates in `authority` unless that is NULL. Commits on it are synchronous. Fails
 * with -ENOTCONN, or with -EINVAL for the URL itself. */
int database_connect(const char *url, const char *authority, const char *purpose, PGconn **ret, Error *error);

/* Of a result that is an error. What `refuse()` raised in the database keeps its kind and its message. */
int database_explain(const PGconn *connection, const PGresult *result, Error *error);
