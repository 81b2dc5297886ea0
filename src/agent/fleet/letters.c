#include "agent/fleet/letters.h"

#include <systemd/sd-id128.h>

#include "agent/state/module.h"
#include "base/log.h"

/* One exchange takes no further letter once it has this much. */
#define EXCHANGE_BYTES ((size_t)8 << 20)

typedef struct Letters {
    LetterHooks hooks;
    json_t *outgoing; /* sealed */
    json_t *own;      /* to this host */
    sd_event_source *pump;
    bool is_due, is_exchanging;
} Letters;

Nonce nonce_new(void) {
    sd_id128_t id;
    if (sd_id128_randomize(&id) < 0)
        abort();
    Nonce nonce;
    sd_id128_to_string(id, nonce.text);
    return nonce;
}

LetterHooks *letter_hooks(Agent *agent) {
    return &agent->letters->hooks;
}

/* What a letter is bound to. The texts come from JSON, and so are UTF-8. */
static char *envelope(const char *sender, const char *recipient, const Letter *letter) {
    json_auto_t *parts =
        must(json_pack("[ssss]", letter->is_reply ? "reply" : "request", sender, recipient, letter->nonce));
    return json_print(parts);
}

static void deliver(Agent *agent, const Letter *letter) {
    const LetterHooks *hooks = letter_hooks(agent);
    (letter->is_reply ? hooks->reply : hooks->request)(agent, letter);
}

static Letter read_address(const json_t *row) {
    return (Letter){json_string_value(json_object_get(row, "sender")),
                    json_string_value(json_object_get(row, "nonce")),
                    json_is_true(json_object_get(row, "is_reply"))};
}

static void open_letter(Agent *agent, const json_t *row) {
    const Membership *membership = fleet_membership(agent);
    Letter letter = read_address(row);
    const char *sealed = json_string_value(json_object_get(row, "sealed"));
    if (!membership || !letter.host || !letter.nonce || !sealed)
        return;
    CLEANUP(freep) char *context = envelope(letter.host, membership->host, &letter), *text = NULL;
    json_auto_t *body = NULL;
    size_t size = 0;
    if (seal_decrypt(&membership->key, context, sealed, &text, &size) < 0 ||
        json_parse_object(text, size, &body, &(Error){}) < 0) {
        log_warning("ignored a relayed message that was forged or altered in the fleet's database");
        return;
    }
    letter.body = body;
    deliver(agent, &letter);
}

static void wake(Agent *agent) {
    sd_event_source_set_enabled(agent->letters->pump, SD_EVENT_ONESHOT);
}

static void on_exchanged(void *userdata, int r, json_t *reply, const Error *error) {
    Agent *agent = userdata;
    Letters *self = agent->letters;
    self->is_exchanging = false;
    self->is_due |= json_is_true(json_object_get(reply, "has_more"));
    wake(agent);
    if (r < 0) {
        json_array_clear(self->outgoing);
        self->hooks.failed(agent, r, error);
        return;
    }
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(reply, "letters"), i, row)
        open_letter(agent, row);
    json_array_foreach (json_object_get(reply, "returned"), i, row)
        self->hooks.returned(agent, json_string_value(json_object_get(row, "nonce")) ?: "",
                             json_string_value(json_object_get(row, "why")) ?: "");
}

static void exchange(Agent *agent) {
    Letters *self = agent->letters;
    json_t *batch = must(json_array());
    for (size_t bytes = 0; bytes < EXCHANGE_BYTES && json_array_size(self->outgoing) > 0;) {
        json_t *row = json_array_get(self->outgoing, 0);
        bytes += json_string_length(json_object_get(row, "sealed"));
        json_array_append(batch, row);
        json_array_remove(self->outgoing, 0);
    }
    self->is_due = false;
    self->is_exchanging = true;
    Error error;
    int r = fleet_request(agent, "exchange_letters", must(json_pack("{s:o}", "letters", batch)), on_exchanged,
                          agent, &error);
    if (r < 0)
        on_exchanged(agent, r, NULL, &error);
}

static int on_pump(sd_event_source *source, void *userdata) {
    Agent *agent = userdata;
    Letters *self = agent->letters;
    json_auto_t *own = self->own;
    self->own = must(json_array());
    size_t i;
    json_t *row;
    json_array_foreach (own, i, row) {
        Letter letter = read_address(row);
        letter.body = json_object_get(row, "body");
        deliver(agent, &letter);
    }
    if (!self->is_exchanging && (self->is_due || json_array_size(self->outgoing) > 0))
        exchange(agent);
    return 0;
}

void letter_send(Agent *agent, Letter letter) {
    Letters *self = agent->letters;
    const Membership *membership = fleet_membership(agent);
    json_auto_t *body = letter.body;
    if (!membership)
        return;
    wake(agent);
    if (streq(letter.host, membership->host)) {
        json_array_append_new(self->own,
                              json_pack("{s:s, s:s, s:b, s:o}", "sender", letter.host, "nonce", letter.nonce,
                                        "is_reply", letter.is_reply, "body", json_deep_copy(body)));
        return;
    }
    CLEANUP(freep) char *context = envelope(membership->host, letter.host, &letter), *text = json_print(body);
    CLEANUP(freep) char *sealed = seal_encrypt(&membership->key, context, text, strlen(text));
    json_array_append_new(self->outgoing,
                          json_pack("{s:s, s:s, s:b, s:s}", "recipient", letter.host, "nonce", letter.nonce,
                                    "is_reply", letter.is_reply, "sealed", sealed));
}

void letters_recall_overdue(Agent *agent) {
    agent->letters->is_due = true;
    wake(agent);
}

static void letters_heard(Agent *agent, const char *name, json_t *body) {
    if (streq(name, "letters"))
        letters_recall_overdue(agent);
}

static int letters_restore(Agent *agent, Error *error) {
    Letters *self = agent->letters;
    self->outgoing = must(json_array());
    self->own = must(json_array());
    int r = sd_event_add_defer(agent->event, &self->pump, on_pump, agent);
    return r < 0 ? error_errno(error, r, "cannot prepare the relay") : 0;
}

static void letters_free(Agent *agent) {
    json_decref(agent->letters->outgoing);
    json_decref(agent->letters->own);
    sd_event_source_disable_unref(agent->letters->pump);
}

const Module letters_module = {
    .state = {offsetof(Agent, letters), sizeof(Letters)},
    .restore = letters_restore,
    .fleet_heard = letters_heard,
    .free = letters_free,
};
