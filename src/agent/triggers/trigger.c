/* A trigger's definition, and the set of them. */
#include "agent/triggers/trigger.h"

#include <strings.h>

#include "agent/state/module.h"
#include "agent/triggers/templates.h"
#include "agent/triggers/trigger_calendar.h"
#include "agent/triggers/trigger_context.h"
#include "agent/triggers/trigger_cron.h"
#include "agent/triggers/zones.h"
#include "base/log.h"
#include "format/condition.h"
#include "format/units.h"

#define BEFORE_DEFAULT_USEC USEC_PER_HOUR
#define RELOAD_DELAY_USEC USEC_PER_SEC
#define RETRY_FIRST_USEC USEC_PER_SEC
#define RETRY_LONGEST_USEC USEC_PER_MINUTE
#define PROXIMITY_PREFIX "proximity="

void trigger_free(Trigger *trigger) {
    list_remove(&trigger->agent->triggers->all, &trigger->link);
    trigger_unlisten(trigger);
    trigger_unfollow(trigger);
    schedule_free(trigger->schedule);
    sd_event_source_disable_unref(trigger->retry);
    free(trigger->name);
    free(trigger->template);
    free(trigger->subject);
    free(trigger->cause);
    condition_clear(&trigger->condition);
    strv_clear(&trigger->when);
    json_decref(trigger->values);
    free(trigger);
}

static int read_on(Trigger *trigger, Error *error) {
    trigger->subject = trigger->subject ?: string_copy(SPEC_OWN_SUBJECT);
    trigger->on_proximity = strncasecmp(trigger->cause, PROXIMITY_PREFIX, strlen(PROXIMITY_PREFIX)) == 0;
    if (trigger->on_proximity) {
        int proximity;
        if (parse_choice(trigger->cause + strlen(PROXIMITY_PREFIX), proximity_names, &proximity, error) < 0)
            return -EINVAL;
        trigger->proximity = (Proximity)proximity;
        return proximity == PROXIMITY_CLOSED
                   ? error_set(error, EINVAL, "a subject that is closed has no use for a job")
                   : 0;
    }
    if (condition_parse(trigger->cause, clock_usec(CLOCK_REALTIME), &trigger->condition, error) < 0)
        return -EINVAL;
    if (trigger->condition.dimension <= DIMENSION_CALENDAR)
        return error_set(error, EINVAL, "time is not a subject's context; use --cron or --calendar");
    return 0;
}

static int read_calendar(Trigger *trigger, const char *calendar, const char *before, Error *error) {
    trigger->cause = string_format("calendar=%s", calendar);
    trigger->before_usec = BEFORE_DEFAULT_USEC;
    if (condition_parse(trigger->cause, 0, &trigger->condition, error) < 0)
        return -EINVAL;
    if (*trigger->condition.key != '/')
        return error_set(error, EINVAL, "calendar: the file's path must be absolute");
    if (before && parse_duration(before, &trigger->before_usec, error) < 0)
        return error_prefix(error, -EINVAL, "before");
    return 0;
}

static bool has_key(const json_t *definition, const char *key) {
    const json_t *value = json_object_get(definition, key);
    return value && !json_is_null(value);
}

static int read_definition(Trigger *trigger, const json_t *definition, Error *error) {
    CLEANUP(freep) char *calendar = NULL, *before = NULL;
    if (request_read_name(definition, &trigger->name, error) < 0 ||
        json_get_bytes(definition, "template", &trigger->template, error) < 0 ||
        json_get_bytes(definition, "for", &trigger->subject, error) < 0 ||
        json_get_bytes(definition, "on", &trigger->cause, error) < 0 ||
        json_get_bytes(definition, "calendar", &calendar, error) < 0 ||
        json_get_bytes(definition, "before", &before, error) < 0 ||
        json_get_boolean(definition, "owns_template", &trigger->owns_template, error) < 0 ||
        json_get_strv(definition, "when", &trigger->when, error) < 0)
        return -EINVAL;
    trigger->values = json_incref(json_object_get(definition, "parameters")) ?: json_object();
    if (!json_is_object(trigger->values))
        return error_set(error, EINVAL, "\"parameters\" must be an object");
    if (!trigger->template)
        return error_set(error, EINVAL, "a trigger needs --template NAME, or a command after --");
    if (trigger->subject && label_check(trigger->subject, error) < 0)
        return error_prefix(error, -EINVAL, "for");
    bool has_cron = has_key(definition, "cron");
    if ((calendar != NULL) + (trigger->cause != NULL) + has_cron != 1)
        return error_set(error, EINVAL,
                         "a trigger needs either --on CONDITION, --cron LINE or --calendar FILE:TEXT");
    for (const char *const *key = STRINGS("zone", "missed", "overlap"); *key; key++)
        if (!has_cron && has_key(definition, *key))
            return error_set(error, EINVAL, "--%s goes with --cron", *key);
    if (calendar)
        return read_calendar(trigger, calendar, before, error);
    if (before)
        return error_set(error, EINVAL, "--before goes with --calendar");
    if (has_cron)
        return schedule_read(trigger, definition, error);
    return read_on(trigger, error) < 0 ? error_prefix(error, -EINVAL, "on") : 0;
}

int trigger_new(Agent *agent, uid_t uid, const json_t *definition, Trigger **ret, Error *error) {
    CLEANUP(trigger_freep) Trigger *trigger = NEW(Trigger);
    *trigger = (Trigger){agent, uid, .next_at = USEC_NEVER};
    int r = read_definition(trigger, definition, error);
    if (r >= 0)
        *ret = TAKE(trigger);
    return r;
}

static void follow_again(Trigger *trigger) {
    trigger_unfollow(trigger);
    trigger_follow(trigger);
    if (!trigger->follower)
        trigger_retry_later(trigger);
}

static int on_retry(sd_event_source *source, uint64_t now, void *userdata) {
    Trigger *trigger = userdata;
    trigger->retry = sd_event_source_disable_unref(trigger->retry);
    if (trigger->schedule)
        schedule_wake(trigger->schedule);
    else if (!trigger_has_calendar(trigger))
        trigger_judge(trigger);
    else if (!trigger->follower)
        follow_again(trigger);
    return 0;
}

void trigger_retry_later(Trigger *trigger) {
    if (trigger->retry)
        return;
    trigger->retry_usec = CLAMP(2 * trigger->retry_usec, RETRY_FIRST_USEC, RETRY_LONGEST_USEC);
    sd_event_add_time_relative(trigger->agent->event, &trigger->retry, CLOCK_MONOTONIC,
                               (uint64_t)trigger->retry_usec, 0, on_retry, trigger);
}

static void triggers_note_owner(Agent *agent, uid_t uid, bool has_changed) {
    list_foreach (Trigger, trigger, &agent->triggers->all, link) {
        if (trigger->uid != uid)
            continue;
        if (trigger->schedule) {
            schedule_wake(trigger->schedule);
        } else if (!trigger_has_calendar(trigger)) {
            trigger_judge(trigger);
        } else if (has_changed || !trigger->follower) {
            follow_again(trigger);
        } else {
            sd_event_source_set_time(trigger->timer, 0);
            sd_event_source_set_enabled(trigger->timer, SD_EVENT_ONESHOT);
        }
    }
}

void trigger_start(Trigger *trigger, bool is_new) {
    list_append(&trigger->agent->triggers->all, &trigger->link);
    if (trigger->schedule)
        schedule_start(trigger->schedule, is_new);
    else if (trigger_has_calendar(trigger))
        follow_again(trigger);
    else
        trigger_listen(trigger, is_new);
}

static void free_all(Triggers *triggers) {
    list_foreach (Trigger, trigger, &triggers->all, link) {
        trigger_free(trigger);
    }
}

static void restore(const StoredTrigger *stored, void *userdata) {
    Agent *agent = userdata;
    json_auto_t *definition = json_loads(stored->definition, 0, NULL);
    Trigger *trigger = NULL;
    Error error;
    if (trigger_new(agent, stored->key.uid, definition, &trigger, &error) < 0) {
        log_error("trigger %s of user %u: %s", stored->key.name, stored->key.uid, error.message);
        return;
    }
    trigger->last_job = stored->last_job;
    list_append(&agent->triggers->all, &trigger->link);
}

static int on_reload(sd_event_source *source, uint64_t now, void *userdata) {
    Agent *agent = userdata;
    free_all(agent->triggers);
    if (store_visit_triggers(agent->store, EVERY_USER, restore, agent) < 0)
        log_error("cannot read the triggers: %s", store_last_error(agent->store));
    /* Starting one may write to the table that was being read. */
    list_foreach (Trigger, trigger, &agent->triggers->all, link) {
        trigger_start(trigger, false);
    }
    return 0;
}

/* They are read from the store once the event loop runs. */
static int triggers_restore(Agent *agent, Error *error) {
    Triggers *triggers = agent->triggers;
    triggers->interests.compare = interest_compare;
    int r = sd_event_add_time(agent->event, &triggers->reload, CLOCK_MONOTONIC, 0, 1, on_reload, agent);
    /* Before any request. */
    if (r >= 0)
        r = sd_event_source_set_priority(triggers->reload, SD_EVENT_PRIORITY_IMPORTANT);
    return r < 0 ? error_errno(error, r, "cannot set a timer") : 0;
}

static void triggers_free(Agent *agent) {
    free_all(agent->triggers);
    zones_free(&agent->triggers->zones);
    sd_event_source_disable_unref(agent->triggers->clock_watch);
    sd_event_source_disable_unref(agent->triggers->reload);
}

/* A firing is withdrawn with its job, so they go back to what the store has. */
static void triggers_committed(Agent *agent, const Commit *commit, usec_t now) {
    Triggers *triggers = agent->triggers;
    if (triggers->unsaved && !commit->succeeded) {
        free_all(triggers);
        sd_event_source_set_time_relative(triggers->reload, RELOAD_DELAY_USEC);
        sd_event_source_set_enabled(triggers->reload, SD_EVENT_ONESHOT);
    }
    triggers->unsaved = false;
}

const Module triggers_module = {
    .state = {offsetof(Agent, triggers), sizeof(Triggers)},
    .restore = triggers_restore,
    .free = triggers_free,
    .job_ended = schedules_note_end,
    .committed = triggers_committed,
    .owner_known = triggers_note_owner,
    .subject_changed = triggers_judge,
};
