/* Carries the agent's sync to the database, and the doorbell to the agent. The agent decides when to sync, so
 * a host whose agent has stalled loses its lease. */
#include "fleet/session.h"

#define DOORBELL_PREFIX "nigh_host_"

typedef struct Sync {
    Session *session;
    uint32_t question;
} Sync;

static void on_synced(void *userdata, int r, json_t *reply, const Error *error) {
    CLEANUP(freep) Sync *sync = userdata;
    if (r < 0)
        liaison_refuse(sync->session->agent, sync->question, r, error);
    else
        liaison_answer(sync->session->agent, sync->question, json_incref(reply));
}

static void handle_sync(Session *session, json_t *body, uint32_t question) {
    if (session->has_failed) {
        liaison_refuse(session->agent, question, -ENOTCONN, &session->failure);
        return;
    }
    Sync *sync = NEW(Sync);
    *sync = (Sync){session, question};
    database_call(session->home, "sync", json_incref(body), on_synced, sync);
}

static void sync_connected(Session *session, const Error *error) {
    liaison_tell(session->agent, error ? "sync_disconnected" : "sync_connected", must(json_object()));
}

static void sync_rung(Session *session, const char *channel) {
    if (strncmp(channel, DOORBELL_PREFIX, strlen(DOORBELL_PREFIX)) == 0)
        liaison_tell(session->agent, "sync_rung", must(json_object()));
}

static const Handler handlers[] = {
    {"sync", handle_sync},
    {},
};

const Part sync_part = {.handlers = handlers, .connected = sync_connected, .rung = sync_rung};
