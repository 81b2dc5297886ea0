/* nigh-fleet's work for as long as it has a line to the agent. A session begins with nothing, so whatever
 * must last is in the agent's store or in the database. Without an agent there is no session, and so no
 * lease.
 *
 * A part is a module of it, with its own state, handlers and hooks. parts.c lists them. */
#pragma once

#include "fleet/database.h"

#define SCHEMA_VERSION 1

typedef struct Session {
    sd_event *event;
    Membership membership; /* its key is the one for orders */
    Liaison *agent;
    /* Always open, and for short calls only: the lease depends on it. It listens for the doorbells. */
    Database *home;
    /* For users' commands. It is open only while they come. */
    Database *errands;
    bool has_failed; /* `home` has, and is not back */
    Error failure;
    void (*ended)(struct Session *session, void *userdata);
    void *userdata;

    /* Each is defined in its part, and opaque to the others. */
    struct Candidate *candidate;
    struct Pieces *pieces;
    struct Views *views;
} Session;

typedef struct Handler {
    const char *name;
    /* The body is lent. Unless `question` is 0, the agent waits for liaison_answer() or liaison_refuse(). */
    void (*run)(Session *session, json_t *body, uint32_t question);
} Handler;

/* Every member may be left out. */
typedef struct Part {
    struct {
        size_t offset, size;
    } state;                 /* of its pointer in Session, and of what that points to; it starts as zeros */
    const Handler *handlers; /* ends in a row with no name. Several parts may hear one note */
    void (*begin)(Session *session);
    /* Before `home` and `errands` go, whose waiting calls then fail. The state is freed last. */
    void (*end)(Session *session);
    /* `home` has connected and listens, if the error is NULL. Rings may have been missed before. */
    void (*connected)(Session *session, const Error *error);
    void (*rung)(Session *session, const char *channel);
} Part;

extern const Part *const session_parts[]; /* ends in NULL */

/* Takes the line and the membership. `ended` is called when the line breaks, and may free the session. */
Session *session_new(sd_event *event, int line_fd, Membership *membership,
                     void (*ended)(Session *session, void *userdata), void *userdata);
Session *session_free(Session *session);

/* Passes a message on to `nigh.call_NAME`, and its outcome back. This is what one without a handler gets. */
void session_forward(Session *session, const char *name, json_t *body, uint32_t question);
/* The same for a question, to any function and on either connection. */
void session_pass(Session *session, Database *database, const char *function, json_t *body,
                  uint32_t question);
