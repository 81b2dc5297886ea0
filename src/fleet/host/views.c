/* What the agent's views of the fleet need besides SQL: the doorbell for news, and a connection for
 * overviews, which read many jobs and must not hold up anyone's command. */
#include "fleet/session.h"

#define NEWS_CHANNEL "nigh_news"

typedef struct Views {
    bool listens;
    Database *overviews;
} Views;

typedef struct Question {
    Session *session;
    uint32_t number;
} Question;

static void ring(Session *session, bool is_back) {
    liaison_tell(session->agent, "news", must(json_pack("{s:b}", "is_back", is_back)));
}

/* There may have been news before the host listened. */
static void on_listening(void *session, int r, json_t *reply, const Error *error) {
    if (r >= 0)
        ring(session, false);
}

static void apply(Session *session) {
    bool listens = session->views->listens;
    database_call(session->home, "listen_for_news", must(json_pack("{s:b}", "on", listens)),
                  listens ? on_listening : NULL, session);
}

static void handle_listen(Session *session, json_t *body, uint32_t question) {
    session->views->listens = json_is_true(json_object_get(body, "on"));
    if (!database_failure(session->home))
        apply(session);
}

static void on_overview(void *userdata, int r, json_t *reply, const Error *error) {
    CLEANUP(freep) Question *question = userdata;
    if (r < 0)
        liaison_refuse(question->session->agent, question->number, r, error);
    else
        liaison_answer(question->session->agent, question->number, json_incref(reply));
}

static void handle_overview(Session *session, json_t *body, uint32_t number) {
    if (session->has_failed) {
        liaison_refuse(session->agent, number, -ENOTCONN, &session->failure);
        return;
    }
    Question *question = NEW(Question);
    *question = (Question){session, number};
    database_call(session->views->overviews, "call_overview", json_incref(body), on_overview, question);
}

static void views_begin(Session *session) {
    static const DatabaseTerms terms = {"overviews", 10 * USEC_PER_SEC, 30 * USEC_PER_SEC};
    session->views->overviews = database_new(session->event, &session->membership, &terms, session);
}

static void views_end(Session *session) {
    database_free(session->views->overviews);
}

static void views_connected(Session *session, const Error *error) {
    if (error)
        database_drop(session->views->overviews, error);
    if (!session->views->listens)
        return;
    /* After a failure too, so that those who wait can say why. */
    ring(session, !error);
    if (!error)
        apply(session);
}

static void views_rung(Session *session, const char *channel) {
    if (streq(channel, NEWS_CHANNEL))
        ring(session, false);
}

static const Handler handlers[] = {{"listen_for_news", handle_listen}, {"overview", handle_overview}, {}};

const Part views_part = {
    .state = {offsetof(Session, views), sizeof(Views)},
    .handlers = handlers,
    .begin = views_begin,
    .end = views_end,
    .connected = views_connected,
    .rung = views_rung,
};
