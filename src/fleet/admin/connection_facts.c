/* Tells the agent where the database is and how the way there is protected, which only libpq can read from
 * the URL. */
#include "fleet/session.h"
#include "fleet/url.h"

static void on_connection_facts(Session *session, json_t *body, uint32_t question) {
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = NULL;
    Error error;
    int r = url_parse(session->membership.url, &options, &error);
    if (r < 0) {
        liaison_refuse(session->agent, question, r, &error);
        return;
    }
    bool is_local = url_is_local(options);
    bool is_verified = !is_local || streq(url_option(options, "sslmode") ?: "", "verify-full");
    json_t *reply = must(json_pack("{s:b,s:b}", "local", is_local, "verified", is_verified));
    CLEANUP(freep) char *database = url_describe(session->membership.url);
    json_put_bytes(reply, "database", database);
    liaison_answer(session->agent, question, reply);
}

const Part connection_facts_part = {
    .handlers = (const Handler[]){{"connection_facts", on_connection_facts}, {}},
};
