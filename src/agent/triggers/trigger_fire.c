#include "agent/triggers/trigger_fire.h"

#include "agent/context/subject_facts.h"
#include "agent/triggers/templates.h"
#include "agent/triggers/trigger_cron.h"
#include "format/condition.h"
#include "format/units.h"
#include "store/bindings.h"
#include "store/copies.h"

#define EVENT_PREFIX "event."

static json_t *describe_event(const Occurrence *event) {
    return json_pack("{s:s, s:s, s:s, s:s}", "summary", event->summary, "location", event->location, "start",
                     format_timestamp(event->start).text, "end", format_timestamp(event->end).text);
}

static json_t *describe_context(const Trigger *trigger) {
    const char *name = trigger->subject ?: SPEC_OWN_SUBJECT;
    const Facts *facts = facts_of_subject(trigger->agent, trigger->uid, name);
    const Subject *subject = core_find_subject(trigger->agent->core, trigger->uid, name);
    json_t *context =
        json_pack("{s:s}", "proximity", proximity_names[subject ? subject->proximity : PROXIMITY_DISTANT]);
    for (size_t i = 0; facts && i < facts->count; i++)
        json_object_set_new(context, facts->items[i].key, json_string(facts->items[i].value));
    return context;
}

static json_t *look_up(const char *source, const json_t *context, const json_t *event) {
    bool of_event = strncmp(source, EVENT_PREFIX, strlen(EVENT_PREFIX)) == 0;
    return of_event ? json_object_get(event, source + strlen(EVENT_PREFIX))
                    : json_object_get(context, source);
}

static int add_conditions(const Trigger *trigger, Spec *spec, Error *error) {
    for (size_t i = 0; i < trigger->when.count; i++)
        if (spec_set_option(spec, "when", trigger->when.items[i], error) < 0)
            return -EINVAL;
    return trigger_has_calendar(trigger) ? spec_set_option(spec, "when", trigger->cause, error) : 0;
}

static int check_source(const Trigger *trigger, const char *source, Error *error) {
    json_auto_t *event = describe_event(&(Occurrence){.summary = "", .location = ""});
    CLEANUP(fact_clear) Fact fact = {};
    if ((trigger_has_calendar(trigger) && look_up(source, NULL, event)) ||
        (fact_parse(source, "", &fact, error) >= 0 && streq(fact.key, source)))
        return 0;
    return error_set(error, EINVAL,
                     "{%s} is no key of context, nor a calendar's event.summary, .location, .start or .end",
                     source);
}

static int check_value(const Trigger *trigger, const Parameter *parameter, Error *error) {
    const json_t *given = json_object_get(trigger->values, parameter->name);
    if (!given && parameter->initial)
        return 0;
    if (!json_is_string(given))
        return error_set(error, EINVAL, "parameter %s needs a value as text: --set %s=VALUE", parameter->name,
                         parameter->name);
    CLEANUP(freep) char *source = placeholder_name(json_string_value(given));
    return source ? check_source(trigger, source, error)
                  : parameter_check(parameter, json_string_value(given), error);
}

int trigger_check_values(const Trigger *trigger, Error *error) {
    CLEANUP(template_clear) Template template = {};
    int r = template_load(trigger->agent, trigger->uid, trigger->template, &template, &(int64_t){0}, error);
    const char *name;
    json_t *value;
    json_object_foreach (trigger->values, name, value)
        if (r >= 0 && !template_parameter(&template, name, error))
            return -EINVAL;
    for (size_t i = 0; r >= 0 && i < template.count; i++)
        r = check_value(trigger, &template.parameters[i], error);
    return r < 0 ? r : add_conditions(trigger, &template.spec, error);
}

static void put_variables(Spec *spec, const char *group, json_t *object) {
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        spec_put_variable(spec, group, name, json_string_value(value));
}

static int fill(const Trigger *trigger, const Occurrence *occurrence, Template *template, Error *error) {
    json_auto_t *context = describe_context(trigger), *event = occurrence ? describe_event(occurrence) : NULL,
                *values = json_object();
    const char *name;
    json_t *value;
    json_object_foreach (trigger->values, name, value) {
        CLEANUP(freep) char *source = placeholder_name(json_string_value(value) ?: "");
        json_object_set(values, name, source ? look_up(source, context, event) ?: json_null() : value);
    }
    Spec *spec = &template->spec;
    spec_put_variable(spec, "TRIGGER", "name", trigger->name);
    if (trigger->schedule)
        spec_put_variable(spec, "TRIGGER", "time", format_timestamp(schedule_due_at(trigger->schedule)).text);
    put_variables(spec, "CONTEXT", context);
    put_variables(spec, "EVENT", event);
    int r = trigger->subject ? spec_set_option(spec, "for", trigger->subject, error) : 0;
    if (r < 0 || (r = add_conditions(trigger, spec, error)) < 0)
        return r;
    return template_fill(template, values, error);
}

static int submit(const Trigger *trigger, const Occurrence *occurrence, JobId *ret, Error *error) {
    Agent *agent = trigger->agent;
    CLEANUP(template_clear) Template template = {};
    int64_t origin = 0;
    int r;
    if ((r = template_load(agent, trigger->uid, trigger->template, &template, &origin, error)) < 0 ||
        (r = fill(trigger, occurrence, &template, error)) < 0)
        return r;
    store_mark(agent->store);
    /* Otherwise the job's last condition would mean whichever occurrence comes first. */
    if (occurrence)
        store_put_binding(agent->store, store_next_id(agent->store), template.spec.when.count - 1,
                          &(StoredBinding){occurrence->id, occurrence->start, occurrence->end});
    r = template_submit(agent, &(TemplateStart){trigger->uid, trigger->template, origin}, &template.spec, ret,
                        error);
    if (r >= 0)
        store_note_copy(agent->store, *ret, trigger->uid, trigger->subject ?: SPEC_OWN_SUBJECT);
    store_unmark(agent->store, r >= 0);
    return r;
}

bool trigger_fire(Trigger *trigger, const Occurrence *occurrence) {
    JobId id = 0;
    Error error;
    bool submitted = submit(trigger, occurrence, &id, &error) >= 0;
    store_note_firing(trigger->agent->store, trigger_key(trigger), clock_usec(CLOCK_REALTIME), id,
                      submitted ? NULL : error.message);
    trigger->last_job = submitted ? id : trigger->last_job;
    trigger->agent->triggers->unsaved = true;
    return submitted;
}
