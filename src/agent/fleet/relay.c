/* A request counts only with a recent pass from the host that serves it, which every reply brings. That way
 * no two clocks have to agree. A request without one is answered with nothing but a pass, and is sent again.
 */
#include "agent/fleet/relay.h"

#include "agent/fleet/letters.h"
#include "agent/fleet/users.h"
#include "agent/state/module.h"

typedef struct Relay {
    List questions;
    List calls;
    json_t *passes; /* by host */
    uint64_t count;
} Relay;

/* It may outlast its call. */
typedef struct Question {
    Agent *agent;
    uint64_t number;
    uid_t uid;
    char *host, *key;
    json_t *body;
    Nonce nonce;
    bool is_repeat;
    usec_t deadline;
    sd_event_source *timer;
    Link link;
} Question;

static void question_free(Question *question) {
    list_remove(&question->agent->relay->questions, &question->link);
    sd_event_source_disable_unref(question->timer);
    json_decref(question->body);
    free(question->host);
    free(question->key);
    free(question);
}

static Question *question_find(const Agent *agent, const char *nonce) {
    list_foreach (Question, question, &agent->relay->questions, link) {
        if (streq(question->nonce.text, nonce))
            return question;
    }
    return NULL;
}

/* Takes the answer, in the form in which fleet_ask() keeps one. */
static void question_end(Question *question, json_t *answer) {
    json_auto_t *owned = answer;
    Call *asker = NULL;
    list_foreach (Call, call, &question->agent->relay->calls, of_queue) {
        asker = call->fleet.question == question->number ? call : asker;
    }
    if (asker) {
        asker->fleet.answers = asker->fleet.answers ?: must(json_object());
        json_object_set(asker->fleet.answers, question->key, owned);
    }
    question_free(question);
    if (asker)
        call_resume(asker);
}

static void question_fail(Question *question, int r, const Error *error) {
    question_end(question, json_pack("[io]", r, json_string_nocheck(error->message)));
}

static int explain(const char *host, const char *why, Error *error) {
    if (streq(why, "removed"))
        return error_set(error, EHOSTDOWN, "the host %s has been removed from the fleet", host);
    if (streq(why, "full"))
        return error_set(error, EDQUOT, "too many requests are waiting for %s and other hosts", host);
    return error_set(error, EHOSTUNREACH, "the host %s %s; see `nigh host list`", host,
                     streq(why, "unreachable") ? "is unreachable" : "does not answer");
}

static void on_returned(Agent *agent, const char *nonce, const char *why) {
    Question *question = question_find(agent, nonce);
    Error error;
    if (question)
        question_fail(question, explain(question->host, why, &error), &error);
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Question *question = userdata;
    if (agent_now() >= question->deadline) {
        on_returned(question->agent, question->nonce.text, "silent");
        return 0;
    }
    letters_recall_overdue(question->agent);
    sd_event_source_set_time(source, (uint64_t)question->deadline);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void question_send(Question *question, json_t *pass) {
    bool is_poll = json_is_true(json_object_get(json_object_get(question->body, "request"), "wait"));
    question->nonce = nonce_new();
    question->deadline = agent_now() + LETTER_PATIENCE_USEC + (is_poll ? RELAY_POLL_USEC : RELAY_SERVE_USEC);
    sd_event_source_set_time(question->timer, (uint64_t)(agent_now() + LETTER_PATIENCE_USEC));
    sd_event_source_set_enabled(question->timer, SD_EVENT_ONESHOT);
    json_object_set(question->body, "pass", pass ?: json_null());
    letter_send(question->agent,
                (Letter){question->host, question->nonce.text, .body = json_incref(question->body)});
}

static void on_reply(Agent *agent, const Letter *letter) {
    Question *question = question_find(agent, letter->nonce);
    if (!question || !streq(question->host, letter->host))
        return;
    json_t *pass = json_object_get(letter->body, "pass"), *answer = json_object_get(letter->body, "answer");
    json_object_set(agent->relay->passes, letter->host, pass);
    if (answer) {
        question_end(question, json_incref(answer));
    } else if (question->is_repeat) {
        on_returned(agent, letter->nonce, "silent");
    } else {
        question->is_repeat = true;
        question_send(question, pass);
    }
}

/* A call that is resumed may ask again, and that question is not lost. */
static void on_failed(Agent *agent, int r, const Error *error) {
    const Membership *membership = fleet_membership(agent);
    uint64_t last = agent->relay->count;
    list_foreach (Question, question, &agent->relay->questions, link) {
        if (question->number <= last && (!membership || !streq(question->host, membership->host)))
            question_fail(question, r, error);
    }
}

static char *answer_key(const char *host, const char *method) {
    return string_format("relay %s %s", method, host);
}

static size_t count_open(const Relay *self, uid_t uid) {
    size_t count = 0;
    list_foreach (Question, question, &self->questions, link) {
        count += question->uid == uid;
    }
    return count;
}

static json_t *describe_request(const Call *call, const char *user, const char *method, json_t *request) {
    const Client *client = call->client;
    json_t *body =
        must(json_pack("{s:s, s:b, s:b, s:I, s:s, s:O}", "user", user, "is_root", client_is_root(client),
                       "has_token", client->has_token, "reader", (json_int_t)(uintptr_t)call->connection,
                       "method", method, "request", request));
    json_put_bytes(body, "subject", client->subject);
    return body;
}

int relay_ask(Call *call, const char *host, const char *method, json_t *request, json_t **ret, Error *error) {
    Agent *agent = call->agent;
    Relay *self = agent->relay;
    json_auto_t *owned = request;
    CLEANUP(freep) char *key = answer_key(host, method);
    if (fleet_has_answer(call, key))
        return fleet_ask(call, key, NULL, ret, error);
    const char *user = NULL;
    int r = fleet_caller_name(call, &user, error);
    if (r <= 0)
        return r;
    uid_t uid = call->client->identity.uid;
    if (count_open(self, uid) >= RELAY_OPEN_MAX)
        return error_set(error, EDQUOT, "you can have %d requests to the fleet's hosts open at once",
                         RELAY_OPEN_MAX);
    Question *question = NEW(Question);
    *question = (Question){
        agent, ++self->count, uid, string_copy(host), TAKE(key), describe_request(call, user, method, owned)};
    list_append(&self->questions, &question->link);
    r = sd_event_add_time(agent->event, &question->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_timer, question);
    if (r < 0) {
        question_free(question);
        return error_errno(error, r, "cannot set a timer");
    }
    /* The database could make a signal that was sent look refused, by repeating it to a restarted host. So
     * only a request that had no pass, and cannot have counted, is followed by another. */
    bool has_effect = streq(method, "SignalJobs");
    question_send(question, has_effect ? NULL : json_object_get(self->passes, host));
    call->fleet.question = question->number;
    return call_postpone(call, &self->calls);
}

static const char *dispatcher_found(const Call *call) {
    return json_string_value(json_object_get(fleet_answer(call, "find_dispatcher"), "host"));
}

int relay_ask_dispatcher(Call *call, const char *name, json_t *body, json_t **ret, Error *error) {
    json_auto_t *owned = body;
    json_t *found = NULL;
    int r = fleet_ask(call, "find_dispatcher", json_object(), &found, error);
    if (r <= 0)
        return r;
    const char *host = dispatcher_found(call);
    return host ? relay_ask(call, host, name, TAKE(owned), ret, error)
                : error_set(error, EHOSTUNREACH, "the fleet has no dispatcher just now");
}

void relay_forget_answer(Call *call, const char *host, const char *method) {
    CLEANUP(freep) char *key = answer_key(host ?: dispatcher_found(call) ?: "", method);
    fleet_forget_answer(call, key);
    if (!host)
        fleet_forget_answer(call, "find_dispatcher");
}

static int relay_restore(Agent *agent, Error *error) {
    LetterHooks *hooks = letter_hooks(agent);
    hooks->reply = on_reply;
    hooks->returned = on_returned;
    hooks->failed = on_failed;
    agent->relay->passes = must(json_object());
    return 0;
}

static void relay_free(Agent *agent) {
    list_foreach (Question, question, &agent->relay->questions, link) {
        question_free(question);
    }
    json_decref(agent->relay->passes);
}

const Module relay_module = {
    .state = {offsetof(Agent, relay), sizeof(Relay)},
    .restore = relay_restore,
    .free = relay_free,
};
