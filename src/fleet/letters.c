/* Passes on the doorbell for letters. The agent fetches them itself, and only it can read them. */
#include "fleet/session.h"

#define CHANNEL_PREFIX "nigh_letters_"

static void tell_agent(Session *session) {
    liaison_tell(session->agent, "letters", json_object());
}

static void on_listening(void *session, int r, json_t *reply, const Error *error) {
    if (r >= 0 && json_is_true(json_object_get(reply, "has_letters")))
        tell_agent(session);
}

static void letters_connected(Session *session, const Error *error) {
    if (!error)
        database_call(session->home, "listen_for_letters", json_object(), on_listening, session);
}

static void letters_rung(Session *session, const char *channel) {
    if (strncmp(channel, CHANNEL_PREFIX, strlen(CHANNEL_PREFIX)) == 0)
        tell_agent(session);
}

const Part letters_part = {.connected = letters_connected, .rung = letters_rung};
