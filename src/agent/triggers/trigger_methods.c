/* AddTrigger, RemoveTrigger and ListTriggers. */
#include "agent/access/owners.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/triggers/templates.h"
#include "agent/triggers/trigger.h"
#include "agent/triggers/trigger_fire.h"
#include "format/units.h"

static Trigger *find_trigger(const Agent *agent, TriggerKey key) {
    list_foreach (Trigger, trigger, &agent->triggers->all, link) {
        if (trigger->uid == key.uid && streq(trigger->name, key.name))
            return trigger;
    }
    return NULL;
}

static int check_room(const Trigger *added, Error *error) {
    Agent *agent = added->agent;
    if (find_trigger(agent, trigger_key(added)))
        return error_set(error, EINVAL, "you have a trigger \"%s\"; remove it first", added->name);
    if (store_count_triggers(agent->store, added->uid) >= TRIGGERS_MAX)
        return error_set(error, EDQUOT, "you may have %d triggers; remove one", TRIGGERS_MAX);
    size_t calendars = trigger_has_calendar(added);
    list_foreach (Trigger, trigger, &agent->triggers->all, link) {
        calendars += trigger->uid == added->uid && trigger_has_calendar(trigger);
    }
    if (calendars > CALENDAR_TRIGGERS_MAX)
        return error_set(error, EDQUOT, "you may have %d triggers on calendars; remove one",
                         CALENDAR_TRIGGERS_MAX);
    return 0;
}

static int method_add_trigger(Call *call, const json_t *request, Error *error) {
    if (!owner_is_known(call->agent, call->client->identity.uid))
        return owner_await(call, call->client->identity.uid);
    CLEANUP(freep) char *definition = json_print(request);
    if (strlen(definition) > TRIGGER_BYTES_MAX)
        return error_set(error, E2BIG, "a trigger cannot be larger than %s",
                         format_size(TRIGGER_BYTES_MAX).text);
    CLEANUP(trigger_freep) Trigger *trigger = NULL;
    int r;
    if ((r = trigger_new(call->agent, call->client->identity.uid, request, &trigger, error)) < 0 ||
        (r = check_room(trigger, error)) < 0 || (r = trigger_check_values(trigger, error)) < 0)
        return r;
    store_add_trigger(call->agent->store, trigger_key(trigger), trigger->template, definition);
    call->agent->triggers->unsaved = true;
    trigger_start(TAKE(trigger), true);
    return call_reply_when_stored(call, call_answer_nothing);
}

static int method_remove_trigger(Call *call, const json_t *request, Error *error) {
    CLEANUP(freep) char *name = NULL;
    int r = request_read_name(request, &name, error);
    if (r < 0)
        return r;
    Trigger *trigger = find_trigger(call->agent, (TriggerKey){call->client->identity.uid, name});
    if (!trigger)
        return error_set(error, ENOENT, "you have no trigger \"%s\"; `nigh trigger list` shows yours", name);
    store_drop_trigger(call->agent->store, trigger_key(trigger));
    call->agent->triggers->unsaved = true;
    trigger_free(trigger);
    return call_reply_when_stored(call, call_answer_nothing);
}

typedef struct Listing {
    const Agent *agent;
    json_t *triggers;
} Listing;

static json_t *moment_to_json(usec_t at) {
    return at == 0 || at == USEC_NEVER ? json_null() : json_string(format_timestamp(at).text);
}

static void list_trigger(const StoredTrigger *stored, void *userdata) {
    const Listing *listing = userdata;
    const Trigger *trigger = find_trigger(listing->agent, stored->key);
    if (!trigger)
        return;
    json_t *object = json_pack("{s:s, s:s}", "name", trigger->name, "template", trigger->template);
    json_put_bytes(object, "for", trigger->subject);
    json_put_bytes(object, "on", trigger->cause);
    json_put_strv(object, "when", &trigger->when);
    json_object_update_new(
        object,
        json_pack("{s:o?, s:O, s:I, s:o?, s:o, s:o}", "before_s",
                  trigger_has_calendar(trigger) ? json_real(usec_to_seconds(trigger->before_usec)) : NULL,
                  "parameters", trigger->values, "jobs", (json_int_t)stored->jobs, "last_job",
                  stored->last_job ? json_integer((json_int_t)stored->last_job) : NULL, "fired_at",
                  moment_to_json(stored->fired_at), "next_at", moment_to_json(trigger->next_at)));
    json_put_bytes(object, "problem", trigger->calendar_problem ?: stored->problem);
    json_array_append_new(listing->triggers, object);
}

static int method_list_triggers(Call *call, const json_t *request, Error *error) {
    json_auto_t *triggers = json_array();
    Store *store = call->agent->store;
    if (store_visit_triggers(store, call->client->identity.uid, list_trigger,
                             &(Listing){call->agent, triggers}) < 0)
        return store_read_error(store, error);
    return call_reply(call, json_pack("{s:O}", "triggers", triggers));
}

static const Method methods[] = {
    {"AddTrigger", method_add_trigger,
     STRINGS("name", "template", "for", "on", "calendar", "before", "when", "parameters"), .writes = true},
    {"RemoveTrigger", method_remove_trigger, STRINGS("name"), .writes = true},
    {"ListTriggers", method_list_triggers, STRINGS(NULL)},
    {},
};

const Module trigger_methods_module = {.methods = methods};
