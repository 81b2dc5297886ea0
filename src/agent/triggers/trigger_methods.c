/* AddTrigger, RemoveTrigger and ListTriggers. */
#include "agent/access/owners.h"
#include "agent/rpc/methods.h"
#include "agent/state/module.h"
#include "agent/triggers/templates.h"
#include "agent/triggers/trigger.h"
#include "agent/triggers/trigger_cron.h"
#include "agent/triggers/trigger_fire.h"
#include "format/units.h"
#include "store/templates.h"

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

static json_t *moment_to_json(usec_t at) {
    return at == 0 || at == USEC_NEVER ? json_null() : json_string(format_timestamp(at).text);
}

/* What is stored of the request. A job becomes a template with the trigger's name. */
static int make_definition(const json_t *request, json_t *definition, Error *error) {
    json_object_update(definition, (json_t *)request);
    json_object_del(definition, "origin");
    if (json_object_del(definition, "job") < 0)
        return 0;
    if (json_is_string(json_object_get(request, "template")))
        return error_set(error, EINVAL, "give either --template or a command");
    json_object_set(definition, "template", json_object_get(request, "name"));
    json_object_set_new(definition, "owns_template", json_true());
    return 0;
}

static int add_own_template(const Call *call, const Trigger *trigger, const json_t *request, Error *error) {
    CLEANUP(template_clear) Template existing = {};
    if (template_load(call->agent, trigger->uid, trigger->name, &existing, &(int64_t){0}, error) >= 0)
        return error_set(error, EINVAL, "you have a template \"%s\"; give --template, or another name",
                         trigger->name);
    json_auto_t *template =
        must(json_pack("{s:s, s:O, s:O*}", "name", trigger->name, "job", json_object_get(request, "job"),
                       "origin", json_object_get(request, "origin")));
    return template_add(call, template, error);
}

static int obtain_template(const Call *call, const Trigger *trigger, const json_t *request, Error *error) {
    if (!trigger->owns_template)
        return trigger_check_values(trigger, error);
    store_mark(call->agent->store);
    int r = add_own_template(call, trigger, request, error);
    if (r >= 0)
        r = trigger_check_values(trigger, error);
    store_unmark(call->agent->store, r >= 0);
    return r;
}

static void free_reply(void *reply) {
    json_decref(reply);
}

static json_t *answer_added(Call *call) {
    return json_incref(call->userdata);
}

static int method_add_trigger(Call *call, const json_t *request, Error *error) {
    if (!owner_is_known(call->agent, call->client->identity.uid))
        return owner_await(call, call->client->identity.uid);
    json_auto_t *definition = must(json_object());
    int r = make_definition(request, definition, error);
    if (r < 0)
        return r;
    CLEANUP(freep) char *text = json_print(definition);
    if (strlen(text) > TRIGGER_BYTES_MAX)
        return error_set(error, E2BIG, "a trigger cannot be larger than %s",
                         format_size(TRIGGER_BYTES_MAX).text);
    CLEANUP(trigger_freep) Trigger *trigger = NULL;
    if ((r = trigger_new(call->agent, call->client->identity.uid, definition, &trigger, error)) < 0 ||
        (r = check_room(trigger, error)) < 0)
        return r;
    if (trigger->schedule && (r = schedule_await_zone(trigger->schedule, call, error)) != 0)
        return MIN(r, 0);
    if ((r = obtain_template(call, trigger, request, error)) < 0)
        return r;
    store_add_trigger(call->agent->store, trigger_key(trigger), trigger->template, text);
    call->agent->triggers->unsaved = true;
    Trigger *added = TAKE(trigger);
    trigger_start(added, true);
    json_t *reply = call_set_userdata(call, must(json_object()), free_reply);
    if (added->schedule) {
        json_object_set_new(reply, "next_at", moment_to_json(added->next_at));
        schedule_describe(added->schedule, reply);
    }
    return call_reply_when_stored(call, answer_added);
}

static void drop_own_template(const Trigger *trigger) {
    CLEANUP(freep) char *other = store_trigger_of(trigger->agent->store, trigger->uid, trigger->template);
    if (!other)
        store_drop_template(trigger->agent->store, trigger->uid, trigger->template);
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
    if (trigger->owns_template)
        drop_own_template(trigger);
    call->agent->triggers->unsaved = true;
    trigger_free(trigger);
    return call_reply_when_stored(call, call_answer_nothing);
}

typedef struct Listing {
    const Agent *agent;
    json_t *triggers;
} Listing;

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
    schedule_describe(trigger->schedule, object);
    json_put_bytes(object, "problem", trigger->calendar_problem ?: schedule_problem(trigger->schedule) ?: stored->problem);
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
     STRINGS("name", "template", "for", "on", "calendar", "before", "when", "parameters", "cron", "zone",
             "missed", "overlap", "job", "origin"),
     .writes = true},
    {"RemoveTrigger", method_remove_trigger, STRINGS("name"), .writes = true},
    {"ListTriggers", method_list_triggers, STRINGS(NULL)},
    {},
};

const Module trigger_methods_module = {.methods = methods};
