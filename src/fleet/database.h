/* One connection to the fleet's database, in the event loop. Calls wait in line, and each is one transaction.
 *
 * A call fails with -ENOTCONN if it was never sent, and with -ECONNRESET if the connection broke or stalled
 * afterwards: it may then have been committed, though perhaps not on a standby. Other codes are those of
 * database_explain(). No callback is made before the function that causes it has returned, and none may free
 * the connection. */
#pragma once

#include "api/liaison.h"
#include "base/time.h"
#include "fleet/connect.h"
#include "format/membership.h"

typedef struct Database Database;

typedef struct DatabaseTerms {
    const char *purpose; /* shown in pg_stat_activity */
    /* If 0, it connects at once and again after each failure. Otherwise it connects for a call, and closes
     * after this long without one. */
    usec_t linger_usec;
    usec_t patience_usec; /* for the answer to a call */
    /* Each may be NULL. The error is NULL when it has connected, and says why not after each failure. */
    void (*changed)(void *userdata, const Error *error);
    void (*rung)(void *userdata, const char *channel);
} DatabaseTerms;

/* The terms and the membership must outlast it. */
Database *database_new(sd_event *event, const Membership *membership, const DatabaseTerms *terms,
                       void *userdata);
/* Fails the calls that wait. Any that are made afterwards are never answered. */
void database_close(Database *self);
/* It closes first. Returns NULL. */
Database *database_free(Database *self);
/* Has it fail in that way at the loop's next turn, if it is connected. */
void database_drop(Database *self, const Error *error);
/* NULL while it is connected. */
const Error *database_failure(const Database *self);

/* Calls `nigh.FUNCTION(jsonb)`, which returns a JSON object. Takes the argument. The callback may be NULL. */
void database_call(Database *self, const char *function, json_t *argument, Answered answered, void *userdata);
/* The same for a function that returns rows, which are lent. */
typedef void (*GotRows)(void *userdata, int r, const PGresult *rows, const Error *error);
void database_call_rows(Database *self, const char *function, json_t *argument, GotRows got, void *userdata);
/* For an exit: makes a last call if it is connected, blocks until that is over or the time is up, and closes.
 */
void database_close_with(Database *self, const char *function, json_t *argument, usec_t patience_usec);
