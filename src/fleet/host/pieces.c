/* A large Submit or Set comes in pieces, and its last one can keep the database busy for seconds. So all but
 * the first go over a connection of their own, and other commands do not wait behind them. The agent sends a
 * piece only once the one before has been answered, which keeps them in order. */
#include "fleet/session.h"

typedef struct Pieces {
    Database *database;
} Pieces;

static void pass_piece(Session *session, const char *function, json_t *body, uint32_t question) {
    bool is_first = json_integer_value(json_object_get(body, "piece")) == 0;
    session_pass(session, is_first ? session->errands : session->pieces->database, function, body, question);
}

static void handle_add_jobs(Session *session, json_t *body, uint32_t question) {
    pass_piece(session, "call_add_jobs", body, question);
}

static void handle_revise(Session *session, json_t *body, uint32_t question) {
    pass_piece(session, "call_revise", body, question);
}

static void pieces_begin(Session *session) {
    static const DatabaseTerms terms = {"pieces", 10 * USEC_PER_SEC, 30 * USEC_PER_SEC};
    session->pieces->database = database_new(session->event, &session->membership, &terms, session);
}

static void pieces_end(Session *session) {
    database_free(session->pieces->database);
}

static void pieces_connected(Session *session, const Error *error) {
    if (error)
        database_drop(session->pieces->database, error);
}

const Part pieces_part = {
    .state = {offsetof(Session, pieces), sizeof(Pieces)},
    .handlers = (const Handler[]){{"add_jobs", handle_add_jobs}, {"revise", handle_revise}, {}},
    .begin = pieces_begin,
    .end = pieces_end,
    .connected = pieces_connected,
};
