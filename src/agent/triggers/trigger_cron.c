#include "agent/triggers/trigger_cron.h"

#include <strings.h>
#include <sys/timerfd.h>

#include "agent/triggers/templates.h"
#include "agent/triggers/trigger_fire.h"
#include "agent/triggers/zones.h"
#include "base/text.h"
#include "format/cron.h"

/* A run that is no later than this has not been missed. */
#define ON_TIME_USEC USEC_PER_MINUTE
/* Of one user: one for each trigger, and as many for those that were refused a moment ago. */
#define ZONES_MAX ((size_t)2 * TRIGGERS_MAX)
/* Their names among a trigger's occurrences in the store. */
#define THROUGH "through"
#define DUE "due"

/* What an occurrence does while the last one's job is unfinished. */
typedef enum Overlap {
    OVERLAP_WAIT,
    OVERLAP_SKIP,
    OVERLAP_ALLOW,
} Overlap;

static const char *const overlap_names[] = {
    [OVERLAP_WAIT] = "wait", [OVERLAP_SKIP] = "skip", [OVERLAP_ALLOW] = "allow", NULL};

struct Schedule {
    Trigger *trigger;
    char *line, *missed;
    Cron cron;
    Zone *zone;
    usec_t late_max_usec;
    Overlap overlap;

    usec_t through;
    usec_t due_at;   /* the occurrence that has no job yet, or 0 */
    bool has_waited; /* for the last job, so that it is late on purpose */
    bool is_waiting;
    Link of_waiting;
    char *problem; /* with the owner, for whom the zone cannot be read */
    sd_event_source *timer;
};

static void set_waiting(Schedule *schedule, bool is_waiting) {
    List *waiting = &schedule->trigger->agent->triggers->waiting;
    if (is_waiting && !schedule->is_waiting)
        list_append(waiting, &schedule->of_waiting);
    else if (!is_waiting && schedule->is_waiting)
        list_remove(waiting, &schedule->of_waiting);
    schedule->is_waiting = is_waiting;
}

void schedule_free(Schedule *schedule) {
    if (!schedule)
        return;
    set_waiting(schedule, false);
    zone_release(schedule->zone);
    sd_event_source_disable_unref(schedule->timer);
    free(schedule->line);
    free(schedule->missed);
    free(schedule->problem);
    free(schedule);
}

static void wake_at(Schedule *schedule, usec_t at) {
    sd_event_source_set_time(schedule->timer, (uint64_t)at);
    sd_event_source_set_enabled(schedule->timer, at == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void schedule_wake(Schedule *schedule) {
    if (schedule->timer)
        wake_at(schedule, 0);
}

static void on_zone_read(Zone *zone) {
    list_foreach (Trigger, trigger, &zone->agent->triggers->all, link) {
        if (trigger->schedule && trigger->schedule->zone == zone)
            schedule_wake(trigger->schedule);
    }
}

/* The definition */

static int parse_missed(const char *text, usec_t *ret, Error *error) {
    usec_t late_usec = strcasecmp(text, "run") == 0 ? USEC_NEVER : 0;
    if (late_usec == 0 && strcasecmp(text, "skip") != 0 && parse_duration(text, &late_usec, error) < 0)
        return error_set(error, EINVAL, "--missed: \"%s\" is not run, skip or a time such as 2h",
                         format_excerpt(text).text);
    *ret = MAX(late_usec, ON_TIME_USEC);
    return 0;
}

int schedule_read(Trigger *trigger, const json_t *definition, Error *error) {
    Schedule *schedule = trigger->schedule = NEW(Schedule);
    schedule->trigger = trigger;
    CLEANUP(freep) char *line = NULL, *zone = NULL, *overlap = NULL;
    if (json_get_bytes(definition, "cron", &line, error) < 0 ||
        json_get_bytes(definition, "zone", &zone, error) < 0 ||
        json_get_bytes(definition, "missed", &schedule->missed, error) < 0 ||
        json_get_bytes(definition, "overlap", &overlap, error) < 0)
        return -EINVAL;
    if (cron_parse(line, &schedule->cron, error) < 0)
        return error_prefix(error, -EINVAL, "--cron");
    schedule->line = text_trimmed(line, strlen(line));
    trigger->cause = string_format("cron=%s", schedule->line);
    schedule->missed = schedule->missed ?: string_copy("run");
    if (parse_missed(schedule->missed, &schedule->late_max_usec, error) < 0)
        return -EINVAL;
    int choice = OVERLAP_WAIT;
    if (overlap && parse_choice(overlap, overlap_names, &choice, error) < 0)
        return error_prefix(error, -EINVAL, "--overlap");
    schedule->overlap = (Overlap)choice;
    if (zone && strlen(zone) > ZONE_BYTES_MAX)
        return error_set(error, EINVAL, "a time zone cannot be longer than %d bytes", ZONE_BYTES_MAX);
    Agent *agent = trigger->agent;
    schedule->zone = zone_hold(&agent->triggers->zones, agent, trigger->uid, zone ?: "", on_zone_read);
    return 0;
}

int schedule_await_zone(Schedule *schedule, Call *call, Error *error) {
    Zone *zone = schedule->zone;
    if (zone_is_stale(zone)) {
        if (zones_count(&call->agent->triggers->zones, zone->uid) > ZONES_MAX)
            return error_set(error, EDQUOT, "you have tried too many time zones; wait a few seconds");
        zone_read(zone, &call->client->identity);
    }
    if (zone->helper)
        return MIN(call_postpone(call, &zone->calls), 0) ?: 1;
    return zone->problem ? error_set(error, EINVAL, "%s", zone->problem) : 0;
}

/* Firing */

static void save(const Schedule *schedule) {
    const Trigger *trigger = schedule->trigger;
    store_put_occurrence(trigger->agent->store, trigger_key(trigger), THROUGH, schedule->through);
    store_put_occurrence(trigger->agent->store, trigger_key(trigger), DUE, schedule->due_at);
    trigger->agent->triggers->unsaved = true;
}

static void skip(Schedule *schedule, const char *why, usec_t now) {
    const Trigger *trigger = schedule->trigger;
    CLEANUP(freep)
    char *problem =
        string_format("skipped the run of %s, %s",
                      offsets_format(&schedule->zone->offsets, schedule->due_at / USEC_PER_SEC).text, why);
    store_note_firing(trigger->agent->store, trigger_key(trigger), now, 0, problem);
    schedule->due_at = 0;
}

static bool is_unfinished(const Agent *agent, JobId id) {
    const Job *job = core_find_job(agent->core, id);
    return job && !job_is_ended(job);
}

static void run_due(Schedule *schedule, usec_t now) {
    Trigger *trigger = schedule->trigger;
    Agent *agent = trigger->agent;
    bool overlaps = schedule->overlap != OVERLAP_ALLOW && is_unfinished(agent, trigger->last_job);
    set_waiting(schedule, overlaps && schedule->overlap == OVERLAP_WAIT);
    if (schedule->is_waiting) {
        schedule->has_waited = true;
    } else if (overlaps) {
        skip(schedule, "since the last job had not ended", now);
    } else if (!schedule->has_waited && now - schedule->due_at > schedule->late_max_usec) {
        skip(schedule, "which was missed", now);
    } else if (agent->keeper && agent->leaving == LEAVING_NO && trigger_fire(trigger, NULL)) {
        schedule->due_at = 0;
        trigger->retry_usec = 0;
    } else {
        trigger_retry_later(trigger);
    }
}

static void refresh_zone(Schedule *schedule) {
    const Trigger *trigger = schedule->trigger;
    Identity identity = {};
    Error error;
    free(TAKE(schedule->problem));
    if (!zone_is_stale(schedule->zone))
        return;
    if (template_identity(trigger->agent, trigger->uid, trigger->template, &identity, NULL, &error) < 0)
        schedule->problem = string_copy(error.message);
    else
        zone_read(schedule->zone, &identity);
    free(identity.groups);
}

static void attend(Schedule *schedule, usec_t now) {
    const Zone *zone = schedule->zone;
    refresh_zone(schedule);
    if (zone->helper)
        return;
    if (zone->offsets.count == 0) {
        trigger_retry_later(schedule->trigger);
        return;
    }
    usec_t through = schedule->through, due_at = schedule->due_at;
    usec_t latest = cron_take(&schedule->cron, &zone->offsets, &schedule->through, now);
    if (latest > 0) {
        schedule->due_at = latest;
        schedule->has_waited = false;
    }
    if (schedule->due_at > 0)
        run_due(schedule, now);
    if (schedule->through != through || schedule->due_at != due_at)
        save(schedule);
    schedule->trigger->next_at = cron_next(&schedule->cron, &zone->offsets, schedule->through);
    wake_at(schedule, schedule->trigger->next_at);
}

static int on_timer(sd_event_source *source, uint64_t due_at, void *schedule) {
    attend(schedule, clock_usec(CLOCK_REALTIME));
    return 0;
}

void schedules_note_end(Agent *agent, const StoredJob *job) {
    list_foreach (Schedule, schedule, &agent->triggers->waiting, of_waiting) {
        if (schedule->trigger->uid == job->uid && !is_unfinished(agent, schedule->trigger->last_job))
            schedule_wake(schedule);
    }
}

/* A timer follows a clock that is set forward. One that is set back by years would leave it waiting. */
static int watch_clock(int fd) {
    return timerfd_settime(fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
                           &(struct itimerspec){.it_value.tv_sec = YEAR_10000_SEC}, NULL);
}

static int on_clock_set(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    const Triggers *triggers = userdata;
    watch_clock(fd);
    list_foreach (Trigger, trigger, &triggers->all, link) {
        if (trigger->schedule)
            schedule_wake(trigger->schedule);
    }
    return 0;
}

static void follow_clock(Agent *agent) {
    Triggers *triggers = agent->triggers;
    CLEANUP(closep) int fd = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (fd < 0 || watch_clock(fd) < 0 ||
        sd_event_add_io(agent->event, &triggers->clock_watch, fd, EPOLLIN, on_clock_set, triggers) < 0)
        return;
    sd_event_source_set_io_fd_own(triggers->clock_watch, true);
    take_fd(&fd);
}

void schedule_start(Schedule *schedule, bool is_new) {
    Trigger *trigger = schedule->trigger;
    Agent *agent = trigger->agent;
    usec_t now = clock_usec(CLOCK_REALTIME);
    schedule->through = store_occurrence_until(agent->store, trigger_key(trigger), THROUGH) ?: now;
    schedule->due_at = store_occurrence_until(agent->store, trigger_key(trigger), DUE);
    if (is_new)
        save(schedule);
    if (!agent->triggers->clock_watch)
        follow_clock(agent);
    int r = sd_event_add_time(agent->event, &schedule->timer, CLOCK_REALTIME, 0, 1, on_timer, schedule);
    if (r < 0)
        schedule->problem = string_format("cannot set a timer: %s", strerror(-r));
    else if (is_new)
        attend(schedule, now);
}

/* Reports */

usec_t schedule_due_at(const Schedule *schedule) {
    return schedule->due_at;
}

const char *schedule_problem(const Schedule *schedule) {
    return schedule ? schedule->problem ?: schedule->zone->problem : NULL;
}

void schedule_describe(const Schedule *schedule, json_t *object) {
    const Zone *zone = schedule ? schedule->zone : NULL;
    usec_t next_at = schedule ? schedule->trigger->next_at : USEC_NEVER,
           due_at = schedule ? schedule->due_at : 0;
    json_put_bytes(object, "cron", schedule ? schedule->line : NULL);
    json_put_bytes(object, "zone", zone && *zone->name ? zone->name : NULL);
    json_put_bytes(object, "missed", schedule ? schedule->missed : NULL);
    json_put_bytes(object, "overlap", schedule ? overlap_names[schedule->overlap] : NULL);
    json_put_bytes(object, "due_at", due_at > 0 ? format_timestamp(due_at).text : NULL);
    json_put_bytes(object, "next_local",
                   next_at != USEC_NEVER ? offsets_format(&zone->offsets, next_at / USEC_PER_SEC).text
                                         : NULL);
}
