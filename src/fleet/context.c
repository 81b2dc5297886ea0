/* Carries changes of context between the agent and the database. They take the connection that is always
 * open, so that none waits for a login or behind a long listing. */
#include "fleet/session.h"

static void send_changes(Session *session, json_t *body, uint32_t question) {
    session_pass(session, session->home, "context_send", body, question);
}

static void fetch_changes(Session *session, json_t *body, uint32_t question) {
    session_pass(session, session->home, "context_fetch", body, question);
}

static void context_connected(Session *session, const Error *error) {
    liaison_tell(session->agent, "context-connection", must(json_pack("{s:b}", "connected", !error)));
}

static void context_rung(Session *session, const char *channel) {
    if (streq(channel, "nigh_context"))
        liaison_tell(session->agent, "context-rung", must(json_object()));
}

static const Handler handlers[] = {
    {"context-send", send_changes},
    {"context-fetch", fetch_changes},
    {},
};

const Part context_part = {
    .handlers = handlers,
    .connected = context_connected,
    .rung = context_rung,
};
