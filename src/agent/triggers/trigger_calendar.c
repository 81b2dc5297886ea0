#include "agent/triggers/trigger_calendar.h"

#include "agent/triggers/templates.h"
#include "agent/triggers/trigger_fire.h"
#include "format/origin.h"
#include "format/units.h"

/* So that an occurrence which is put off after its time has passed is still the same one. */
#define REMEMBERED_USEC (30 * USEC_PER_DAY)
#define RETRY_USEC USEC_PER_MINUTE
/* Calendars count in minutes, so an event with no length is still taking place for so long. */
#define MOMENT_USEC USEC_PER_MINUTE

static bool is_noted(const Trigger *trigger, const char *name) {
    return store_has_occurrence(trigger->agent->store, trigger_key(trigger), name);
}

static void note(const Trigger *trigger, const char *name, usec_t until) {
    store_put_occurrence(trigger->agent->store, trigger_key(trigger), name, until);
}

/* That it has had its job. */
static void remember(const Trigger *trigger, const Occurrence *occurrence) {
    CLEANUP(freep) char *alias = occurrence_alias(occurrence);
    usec_t until = MIN(occurrence->end, USEC_NEVER - REMEMBERED_USEC) + REMEMBERED_USEC;
    note(trigger, occurrence->id, until);
    note(trigger, alias, until);
}

/* Another event may take the place of one that has been moved, and must get a job of its own. */
static void forget_moved(const Trigger *trigger, const Occurrences *latest) {
    for (size_t i = 0; i < trigger->occurrences.count; i++) {
        const Occurrence *earlier = &trigger->occurrences.items[i];
        for (size_t j = 0; j < latest->count; j++) {
            if (!streq(latest->items[j].id, earlier->id) || latest->items[j].start == earlier->start)
                continue;
            CLEANUP(freep) char *alias = occurrence_alias(earlier);
            note(trigger, alias, 0);
            store_drop_occurrences(trigger->agent->store, trigger_key(trigger), 0);
        }
    }
}

/* The name under which one with no length is noted while it is still to come. */
static char *awaited_name(const Occurrence *occurrence) {
    return string_format("awaited %s", occurrence->id);
}

/* One with no length that the trigger has waited for is not lost to a late timer or an agent that was down.
 */
static bool is_over(const Trigger *trigger, const Occurrence *occurrence, usec_t now) {
    if (occurrence_has_length(occurrence))
        return occurrence->end <= now;
    CLEANUP(freep) char *awaited = awaited_name(occurrence);
    return occurrence->start + (is_noted(trigger, awaited) ? OCCURRENCE_LATE_USEC : MOMENT_USEC) <= now;
}

static void take_in(const Trigger *trigger, const Occurrence *occurrence, usec_t now) {
    CLEANUP(freep) char *alias = occurrence_alias(occurrence), *awaited = awaited_name(occurrence);
    if (is_noted(trigger, occurrence->id) || is_noted(trigger, alias))
        remember(trigger, occurrence);
    else if (!occurrence_has_length(occurrence) && occurrence->start + MOMENT_USEC > now)
        note(trigger, awaited, occurrence->start + OCCURRENCE_LATE_USEC);
}

/* Returns when to look at it again. */
static usec_t attend(Trigger *trigger, const Occurrence *occurrence, usec_t now) {
    Agent *agent = trigger->agent;
    if (is_over(trigger, occurrence, now) || is_noted(trigger, occurrence->id))
        return USEC_NEVER;
    if (occurrence->start > now + trigger->before_usec)
        return occurrence->start - trigger->before_usec;
    if (!agent->keeper || agent->leaving != LEAVING_NO || !trigger_fire(trigger, occurrence))
        return now + RETRY_USEC;
    remember(trigger, occurrence);
    store_drop_occurrences(agent->store, trigger_key(trigger), now);
    return USEC_NEVER;
}

static int on_due(sd_event_source *timer, uint64_t due_at, void *userdata) {
    Trigger *trigger = userdata;
    trigger->next_at = USEC_NEVER;
    for (size_t i = 0; i < trigger->occurrences.count; i++) {
        usec_t at = attend(trigger, &trigger->occurrences.items[i], clock_usec(CLOCK_REALTIME));
        trigger->next_at = MIN(trigger->next_at, at);
    }
    sd_event_source_set_time(timer, (uint64_t)trigger->next_at);
    return sd_event_source_set_enabled(timer,
                                       trigger->next_at == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static void on_changed(void *userdata, const Occurrences *occurrences, const char *problem) {
    Trigger *trigger = userdata;
    free(trigger->calendar_problem);
    trigger->calendar_problem =
        problem || occurrences->count > 0
            ? string_copy(problem)
            : string_format(OCCURRENCE_NONE_FORMAT, format_excerpt(trigger->condition.text).text);
    if (problem)
        return;
    usec_t now = clock_usec(CLOCK_REALTIME);
    forget_moved(trigger, occurrences);
    occurrences_clear(&trigger->occurrences);
    trigger->occurrences = (Occurrences){NEW_ARRAY(Occurrence, occurrences->count), occurrences->count};
    for (size_t i = 0; i < occurrences->count; i++) {
        const Occurrence *one = &occurrences->items[i];
        trigger->occurrences.items[i] = (Occurrence){string_copy(one->id), string_copy(one->summary),
                                                     string_copy(one->location), one->start, one->end};
        take_in(trigger, one, now);
    }
    store_drop_occurrences(trigger->agent->store, trigger_key(trigger), now);
    on_due(trigger->timer, 0, trigger);
}

/* The file is read as the template's jobs will read it. */
static int follow(Trigger *trigger, Error *error) {
    Agent *agent = trigger->agent;
    CLEANUP(origin_clear) Origin origin = {};
    CLEANUP(freep) char *zone = NULL;
    Identity identity = {};
    int r = template_identity(agent, trigger->uid, trigger->template, &identity, &origin, error);
    CLEANUP(freep) gid_t *groups = identity.groups;
    if (r < 0)
        return r;
    zone = calendar_zone(&origin.environment);
    if ((r = sd_event_add_time(agent->event, &trigger->timer, CLOCK_REALTIME, UINT64_MAX, 1, on_due,
                               trigger)) < 0)
        return error_errno(error, r, "cannot set a timer");
    trigger->follower = calendar_follow(
        agent, &(FollowRequest){&(Identity){identity.uid, identity.gid, groups, identity.group_count},
                                trigger->condition.key, trigger->condition.text, zone, on_changed, trigger});
    return 0;
}

void trigger_follow(Trigger *trigger) {
    Error error;
    if (follow(trigger, &error) < 0)
        trigger->calendar_problem = string_copy(error.message);
}

void trigger_unfollow(Trigger *trigger) {
    calendar_unfollow(TAKE(trigger->follower));
    trigger->timer = sd_event_source_disable_unref(trigger->timer);
    occurrences_clear(&trigger->occurrences);
    free(TAKE(trigger->calendar_problem));
}

void triggers_refollow(Agent *agent, uid_t uid, const char *template) {
    list_foreach (Trigger, trigger, &agent->triggers->all, link) {
        if (trigger->uid != uid || !trigger_has_calendar(trigger) || !streq(trigger->template, template))
            continue;
        trigger_unfollow(trigger);
        trigger_follow(trigger);
        agent->triggers->unsaved = true;
    }
}
