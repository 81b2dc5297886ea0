/* SetContext, GetContext and GetContextHistory. */
#include "agent/access/owners.h"
#include "agent/context/erasure.h"
#include "agent/context/subject_facts.h"
#include "agent/fleet/stamps.h"
#include "agent/rpc/methods.h"
#include "agent/rpc/token_call.h"
#include "agent/state/module.h"
#include "format/condition.h"
#include "format/json.h"
#include "format/moment.h"
#include "format/units.h"
#include "store/facts.h"

/* One that the core does not hold has the default context. */
static json_t *subject_to_json(uid_t uid, const char *name, const Subject *subject) {
    json_t *object = json_object();
    json_put_bytes(object, "subject", name);
    json_object_update_new(object,
                           json_pack("{s:I, s:{s:s}, s:I}", "uid", (json_int_t)uid, "context", "proximity",
                                     proximity_names[subject ? subject->proximity : PROXIMITY_DISTANT],
                                     "jobs", (json_int_t)(subject ? subject->jobs : 0)));
    const SubjectFacts *subject_facts = subject ? subject->known : NULL;
    json_t *expiries = json_object();
    for (size_t i = 0; subject_facts && i < subject_facts->facts.count; i++) {
        const Fact *fact = &subject_facts->facts.items[i];
        if (!streq(fact->key, "proximity"))
            json_object_set_new(json_object_get(object, "context"), fact->key, json_string(fact->value));
        if (fact->expires_at != USEC_NEVER)
            json_object_set_new(expiries, fact->key, json_string(format_timestamp(fact->expires_at).text));
    }
    json_object_set_new(object, "expires_at", expiries);
    return object;
}

static json_t *answer_subject(Call *call) {
    json_t *subject = subject_to_json(call->uid, call->subject,
                                      core_find_subject(call->agent->core, call->uid, call->subject));
    if (call_has_scope(call, SCOPE_READ))
        return subject;
    /* A sensor's token must not learn where its subject is by setting something else. */
    json_t *proximity = json_object_get(json_object_get(subject, "context"), "proximity");
    json_object_update_new(subject,
                           json_pack("{s:{s:O}, s:{}}", "context", "proximity", proximity, "expires_at"));
    return subject;
}

/* The request's "at" and "expires", as a fact's times. */
static int read_times(const json_t *request, Fact *ret, Error *error) {
    usec_t now = clock_usec(CLOCK_REALTIME), at = now, lasts_usec = 0;
    CLEANUP(freep) char *at_text = NULL, *lasts_text = NULL;
    if (json_get_bytes(request, "at", &at_text, error) < 0 ||
        json_get_bytes(request, "expires", &lasts_text, error) < 0)
        return -EINVAL;
    if (at_text && parse_moment(at_text, now, now - USEC_PER_DAY, &at, error) < 0)
        return error_prefix(error, -EINVAL, "at");
    if (lasts_text && !is_never(lasts_text) && parse_duration(lasts_text, &lasts_usec, error) < 0)
        return error_prefix(error, -EINVAL, "expires");
    /* A clock that is ahead must not shut out the truth until then. */
    ret->at = MIN(at, now);
    ret->expires_at = lasts_usec > 0 ? ret->at + lasts_usec : USEC_NEVER;
    return 0;
}

/* The value that {"add": WORDS} or {"remove": WORDS} makes of the present one. "none" stands for no words. */
static int edit_words(const Call *call, const char *key, const json_t *edit, char **ret, Error *error) {
    CLEANUP(freep) char *add = NULL, *remove = NULL, *none = NULL;
    if (json_check_keys(edit, STRINGS("add", "remove", "none"), error) < 0 ||
        json_get_bytes(edit, "add", &add, error) < 0 || json_get_bytes(edit, "remove", &remove, error) < 0 ||
        json_get_bytes(edit, "none", &none, error) < 0)
        return error_prefix(error, -EINVAL, "%s", format_excerpt(key).text);
    if (!add && !remove)
        return error_set(error, EINVAL, "%s: expected a single value", format_excerpt(key).text);
    if (MAX(strlen(add ?: ""), strlen(remove ?: "")) > FACT_VALUE_MAX)
        return error_set(error, EINVAL, "%s: a value has at most %d bytes", format_excerpt(key).text,
                         FACT_VALUE_MAX);
    const Fact *held = facts_find(facts_of_subject(call->agent, call->uid, call->subject), key);
    const char *present = held && !streq(held->value, none ?: "") ? held->value : "";
    *ret = words_edit(present, add ?: "", remove ?: "") ?: string_copy(none ?: "");
    return 0;
}

static int read_fact(const Call *call, const char *key, const json_t *value, Fact *ret, Error *error) {
    CLEANUP(freep) char *scalar = json_is_number(value) || json_is_boolean(value) ? json_print(value) : NULL;
    if (json_is_object(value) && edit_words(call, key, value, &scalar, error) < 0)
        return -EINVAL;
    const char *text = json_is_null(value) ? "" : scalar ?: json_string_value(value);
    if (!text)
        return error_set(error, EINVAL, "%s: expected a single value", format_excerpt(key).text);
    int r = fact_parse(key, text, ret, error);
    if (r >= 0 && streq(ret->key, "proximity") &&
        parse_choice(ret->value, proximity_names, &(int){0}, error) < 0)
        return error_prefix(error, -EINVAL, "proximity");
    return r;
}

static int read_context(const Call *call, const json_t *request, Facts *facts, Error *error) {
    json_t *context = json_object_get(request, "context"), *value;
    if (json_object_size(context) == 0)
        return error_set(error, EINVAL, "no context was given; try proximity=in");
    if (json_object_size(context) > FACTS_MAX)
        return error_set(error, E2BIG, "a subject can have %d keys", FACTS_MAX);
    Fact times = {};
    if (read_times(request, &times, error) < 0)
        return -EINVAL;
    facts->items = NEW_ARRAY(Fact, json_object_size(context));
    const char *key;
    json_object_foreach (context, key, value) {
        Fact *fact = &facts->items[facts->count++];
        if (read_fact(call, key, value, fact, error) < 0)
            return -EINVAL;
        fact->at = times.at;
        fact->expires_at = times.expires_at;
        /* What has run out on its way here must not move a job even for a moment. */
        if (fact->expires_at <= clock_usec(CLOCK_REALTIME))
            *fact->value = '\0';
        if (json_object_get(request, "at") &&
            context_is_outdated(call->agent, call->uid, call->subject, fact))
            fact_clear(&facts->items[--facts->count]);
    }
    return 0;
}

static int check_facts_room(const Call *call, const Facts *given, Error *error) {
    const Subject *subject = core_find_subject(call->agent->core, call->uid, call->subject);
    const SubjectFacts *subject_facts = subject ? subject->known : NULL;
    size_t count = subject_facts ? subject_facts->facts.count : 0;
    for (size_t i = 0; subject_facts && i < given->count; i++)
        count += *given->items[i].value && !facts_find(&subject_facts->facts, given->items[i].key) &&
                 !streq(given->items[i].key, "proximity");
    count -= subject_facts && facts_find(&subject_facts->facts, "proximity");
    if (count > FACTS_MAX)
        return error_set(error, EDQUOT, "a subject can have %d keys; remove one with KEY=", FACTS_MAX);
    return subject_check_room(call->agent, call->uid, call->subject, error);
}

static int read_named_subject(Call *call, const json_t *request, Error *error) {
    int r = call_read_subject(call, request, call->client->identity.uid, error);
    return r >= 0 && !call->subject ? error_set(error, EINVAL, "the request needs a \"subject\"") : r;
}

static int method_set_context(Call *call, const json_t *request, Error *error) {
    uid_t caller = call->client->identity.uid;
    if (!call->token_call && owner_is_needed(call->agent, caller) && !owner_is_known(call->agent, caller))
        return owner_await(call, caller);
    CLEANUP(facts_drop_all) Facts facts = {};
    int r;
    if ((r = read_named_subject(call, request, error)) < 0 ||
        (r = read_context(call, request, &facts, error)) < 0 ||
        (r = check_facts_room(call, &facts, error)) < 0)
        return r;
    stamps_note(call->agent, call->uid, call->subject, &facts);
    context_update(call->agent, call->uid, call->subject, &facts);
    return call_reply_when_applied(call, answer_subject);
}

static void list_change(const StoredFact *change, void *changes) {
    json_array_append_new(changes, json_pack("{s:s, s:s, s:s?}", "at", format_timestamp(change->at).text,
                                             "key", change->key, "value", change->value));
}

static int method_get_context_history(Call *call, const json_t *request, Error *error) {
    int r = read_named_subject(call, request, error);
    if (r < 0)
        return r;
    json_auto_t *changes = json_array();
    if (store_visit_changes(call->agent->store, call->uid, call->subject, list_change, changes) < 0)
        return store_read_error(call->agent->store, error);
    return call_reply(call, json_pack("{s:O}", "changes", changes));
}

static int method_erase_context_history(Call *call, const json_t *request, Error *error) {
    int r = call_read_subject(call, request, call->client->identity.uid, error);
    if (r < 0)
        return r;
    return erasure_erase_context(call);
}

typedef struct Listing {
    const Call *call;
    json_t *subjects;
} Listing;

static void list_subject(void *item, void *userdata) {
    const Subject *subject = item;
    const Listing *listing = userdata;
    const Call *call = listing->call;
    if ((call->uid == EVERY_USER || call->uid == subject->user->uid) &&
        (!call->subject || streq(call->subject, subject->name)))
        json_array_append_new(listing->subjects, subject_to_json(subject->user->uid, subject->name, subject));
}

static int method_get_context(Call *call, const json_t *request, Error *error) {
    int r = call_read_subject(call, request, client_scope(call->client), error);
    if (r < 0)
        return r;
    json_t *subjects = json_array();
    if (call->uid == EVERY_USER || !call->subject)
        index_visit(&call->agent->core->subjects, list_subject, &(Listing){call, subjects});
    if (call->subject && json_array_size(subjects) == 0) {
        call->uid = call->uid == EVERY_USER ? call->client->identity.uid : call->uid;
        json_array_append_new(subjects, answer_subject(call));
    }
    return call_reply(call, json_pack("{s:o}", "subjects", subjects));
}

static const Method methods[] = {
    {"SetContext", method_set_context, STRINGS("subject", "context", "uid", "at", "expires"), .writes = true,
     .scope = SCOPE_CONTEXT, .makes_room = true},
    {"GetContextHistory", method_get_context_history, STRINGS("subject", "uid"), .scope = SCOPE_READ},
    {"EraseContextHistory", method_erase_context_history, STRINGS("subject", "uid"), .writes = true},
    {"GetContext", method_get_context, STRINGS("subject", "uid"), .scope = SCOPE_READ},
    {},
};

const Module context_methods_module = {.methods = methods};
