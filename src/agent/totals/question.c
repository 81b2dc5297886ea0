#include "agent/totals/question.h"

#include "agent/fleet/job.h"
#include "agent/fleet/users.h"

#define PATIENCE_USEC (3 * USEC_PER_SEC)

typedef struct Asking {
    TotalsQuestion question;
    sd_event_source *timer;
    char *failure;
    json_t *answer; /* the call's */
} Asking;

static void asking_free(void *state) {
    Asking *asking = state;
    sd_event_source_disable_unref(asking->timer);
    free(asking->failure);
    free(asking);
}

void totals_note_failure(Call *call, const char *message) {
    Asking *asking = call->fleet.state;
    asking->failure = asking->failure ?: string_copy(message);
}

static void amend(Call *call, json_t *reply) {
    const Asking *asking = call->fleet.state;
    json_put_bytes(reply, "fleet_error", asking->failure);
    if (asking->answer || asking->question.amends_failure)
        asking->question.amend(call, reply, asking->answer);
}

static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    Call *call = userdata;
    if (!call->is_postponed)
        return 0;
    totals_note_failure(call, "the fleet has not answered in time");
    call_resume(call);
    return 0;
}

int totals_find_users(Call *call, const json_t *rows) {
    bool is_complete = true;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        const char *name = json_string_value(json_object_get(row, "user"));
        if (!name || json_is_true(json_object_get(row, "is_found")))
            continue;
        const Identity *identity = NULL;
        int r = fleet_user_find(call->agent, name, &identity, &(Error){});
        is_complete &= r != 0;
        json_object_set_new(row, "uid", r > 0 ? json_integer(identity->uid) : json_null());
        json_object_set_new(row, "is_found", json_boolean(r != 0));
    }
    return is_complete ? 1 : fleet_users_await(call);
}

static int ask(Call *call, Asking *asking, json_t *extra, Error *error) {
    json_t *body = NULL, *answer = NULL, *rows;
    int r = call_begin_question(call, asking->question.scope, &body, error);
    if (r <= 0)
        return r;
    if (extra)
        json_object_update(body, extra);
    if ((r = fleet_ask(call, asking->question.name, body, &answer, error)) <= 0)
        return r;
    const char *key;
    json_object_foreach (answer, key, rows)
        if (totals_find_users(call, rows) == 0)
            return 0;
    asking->answer = answer;
    return 1;
}

int totals_ask(Call *call, TotalsQuestion question) {
    json_auto_t *extra = TAKE(question.extra);
    Asking *asking = call->fleet.state;
    if (!asking) {
        asking = call->fleet.state = NEW(Asking);
        call->fleet.free_state = asking_free;
        sd_event_add_time_relative(call->agent->event, &asking->timer, CLOCK_MONOTONIC, PATIENCE_USEC, 0,
                                   on_timer, call);
    }
    asking->question = question;
    Error error;
    int r = asking->failure || asking->answer ? 1 : ask(call, asking, extra, &error);
    if (r == 0)
        return 0;
    if (r < 0)
        totals_note_failure(call, error.message);
    call->fleet.amend = amend;
    return ROUTE_ON;
}

json_t *totals_answer(const Call *call) {
    const Asking *asking = call->fleet.state;
    return asking->failure ? NULL : asking->answer;
}

int64_t total_of(const json_t *row, const char *key) {
    return fleet_row_number(row, key, TOTAL_MAX);
}

void total_add(json_t *row, const char *key, int64_t amount) {
    json_object_set_new(row, key, json_integer(CLAMP(total_of(row, key) + amount, 0, TOTAL_MAX)));
}

char *total_label(const json_t *row) {
    char *label = NULL;
    size_t size = 0;
    base64_decode(json_string_value(json_object_get(row, "label")) ?: "", &label, &size);
    if (size == 0)
        free(TAKE(label));
    return label;
}

json_t *total_find_named(const json_t *rows, const char *name) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *own = json_string_value(json_object_get(json_array_get(rows, i), "name"));
        if (own && streq(own, name))
            return json_array_get(rows, i);
    }
    return NULL;
}
