#include "fleet/session.h"

#include "base/log.h"

#define parts_foreach(part)                                                                                  \
    for (const Part *const *part##_place = session_parts, *(part); ((part) = *part##_place); part##_place++)

typedef struct Errand {
    Session *session;
    uint32_t question;
} Errand;

static void **state_of(Session *session, const Part *part) {
    return (void **)((char *)session + part->state.offset);
}

static void on_errand_done(void *userdata, int r, json_t *reply, const Error *error) {
    CLEANUP(freep) Errand *errand = userdata;
    if (r < 0)
        liaison_refuse(errand->session->agent, errand->question, r, error);
    else
        liaison_answer(errand->session->agent, errand->question, json_incref(reply));
}

void session_forward(Session *session, const char *name, json_t *body, uint32_t question) {
    CLEANUP(freep) char *function = string_format("call_%s", name);
    if (question == 0) {
        database_call(session->errands, function, json_incref(body), NULL, NULL);
        return;
    }
    session_pass(session, session->errands, function, body, question);
}

void session_pass(Session *session, Database *database, const char *function, json_t *body,
                  uint32_t question) {
    /* Nobody should wait for a connection that is known to fail. */
    if (session->has_failed) {
        liaison_refuse(session->agent, question, -ENOTCONN, &session->failure);
        return;
    }
    Errand *errand = NEW(Errand);
    *errand = (Errand){session, question};
    database_call(database, function, json_incref(body), on_errand_done, errand);
}

static void on_heard(void *userdata, const char *name, json_t *body, uint32_t question) {
    bool is_handled = false;
    parts_foreach (part) {
        for (const Handler *handler = part->handlers; handler && handler->name; handler++) {
            if (streq(handler->name, name)) {
                handler->run(userdata, body, question);
                is_handled = true;
            }
        }
    }
    if (!is_handled)
        session_forward(userdata, name, body, question);
}

static void on_broken(void *userdata) {
    Session *session = userdata;
    session->ended(session, session->userdata);
}

static void announce(Session *session, const Error *error) {
    if (error && (!session->has_failed || !streq(error->message, session->failure.message)))
        log_warning("%s", error->message);
    if (!error)
        log_info("connected to the fleet's database as %s", session->membership.host);
    session->has_failed = error;
    session->failure = error ? *error : (Error){};
    parts_foreach (part) {
        if (part->connected)
            part->connected(session, error);
    }
}

static void on_greeted(void *userdata, int r, json_t *reply, const Error *error) {
    Session *session = userdata;
    if (r == -ENOTCONN || r == -ECONNRESET)
        return;
    if (r < 0)
        database_drop(session->home, error);
    else
        announce(session, NULL);
}

static void on_changed(void *userdata, const Error *error) {
    Session *session = userdata;
    if (error) {
        /* Its server may be gone too, and a command would wait to find that out. */
        database_drop(session->errands, error);
        announce(session, error);
        return;
    }
    database_call(session->home, "greet",
                  must(json_pack("{s:s,s:i,s:s}", "fleet", session->membership.fleet, "schema",
                                 SCHEMA_VERSION, "version", NIGH_VERSION)),
                  on_greeted, session);
}

static void on_rung(void *userdata, const char *channel) {
    parts_foreach (part) {
        if (part->rung)
            part->rung(userdata, channel);
    }
}

Session *session_new(sd_event *event, int line_fd, Membership *membership,
                     void (*ended)(Session *session, void *userdata), void *userdata) {
    static const LiaisonHooks hooks = {on_heard, on_broken};
    static const DatabaseTerms home = {"home", 0, 10 * USEC_PER_SEC, on_changed, on_rung};
    static const DatabaseTerms errands = {"errands", 30 * USEC_PER_SEC, 30 * USEC_PER_SEC};
    Session *session = NEW(Session);
    *session = (Session){.event = event, .membership = *membership, .ended = ended, .userdata = userdata};
    *membership = (Membership){};
    session->agent = liaison_new(event, line_fd, &hooks, session);
    session->home = database_new(event, &session->membership, &home, session);
    session->errands = database_new(event, &session->membership, &errands, session);
    parts_foreach (part) {
        if (part->state.size > 0)
            *state_of(session, part) = must(calloc(1, part->state.size));
    }
    parts_foreach (part) {
        if (part->begin)
            part->begin(session);
    }
    return session;
}

Session *session_free(Session *session) {
    if (!session)
        return NULL;
    parts_foreach (part) {
        if (part->end)
            part->end(session);
    }
    /* A callback of one connection may still use the other. */
    database_close(session->errands);
    database_close(session->home);
    database_free(session->errands);
    database_free(session->home);
    liaison_free(session->agent, "the agent has gone");
    parts_foreach (part) {
        if (part->state.size > 0)
            free(*state_of(session, part));
    }
    membership_clear(&session->membership);
    free(session);
    return NULL;
}
