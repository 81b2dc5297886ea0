#include "fleet/leader/endings.h"

#include "fleet/leader/internal.h"
#include "fleet/leader/windows.h"
#include "format/notify_on.h"

/* Only jobs with a command have one. */
typedef struct Commands {
    JobId job;
    unsigned events; /* of NotifyOn */
    char *pin;
    bool cleans_up;
} Commands;

extern const Extension endings_extension;

static Index *commands_of(const Leader *leader) {
    return leader_state(leader, &endings_extension);
}

static int commands_compare(const void *a, const void *b) {
    return COMPARE(((const Commands *)a)->job, ((const Commands *)b)->job);
}

static void commands_free(void *item) {
    free(((Commands *)item)->pin);
    free(item);
}

static Commands *commands_find(const Leader *leader, const Job *job) {
    return index_find(commands_of(leader), &(Commands){job->id});
}

static bool wants(const Leader *leader, const Job *job, NotifyOn event) {
    const Commands *commands = commands_find(leader, job);
    return commands && commands->events & event;
}

bool endings_want_late(const Leader *leader, const Job *job) {
    return wants(leader, job, NOTIFY_ON_LATE);
}

/* Those that could run its commands, the best first. */
static json_t *list_hosts(const Leader *leader, const Job *job) {
    const char *const names[] = {job->progress.attempt > 0 || fleet_job_host(job) ? leader_job_host(job)
                                                                                  : NULL,
                                 commands_find(leader, job)->pin, leader_job_submitted_on(job)};
    json_t *hosts = must(json_array());
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && !json_object_get(job_entry(job)->refusals, names[i]))
            json_array_append_new(hosts, json_string(names[i]));
    return hosts;
}

/* One that cannot be reached gets the order when it is back, if none of the others can have it now. */
static const char *choose_host(Leader *leader, const json_t *hosts) {
    const char *fallback = NULL;
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const Member *member = member_obtain(leader, json_string_value(json_array_get(hosts, i)) ?: "");
        if (!member->host || member->removed_at != USEC_NEVER)
            continue;
        if (!member->is_unreachable || member->is_back)
            return member->name;
        fallback = fallback ?: member->name;
    }
    return fallback ?: leader->session->membership.host;
}

static json_t *item_new(const Leader *leader, const Job *job, const char *event) {
    CLEANUP(reason_clear) Reason reason = entry_reason(leader, job_entry(job));
    return must(json_pack(
        "{s:s, s:I, s:s, s:I, s:s, s:s, s:I, s:o*}", "do", "announce", "job", (json_int_t)job->id, "seal",
        leader_job_seal(job), "bytes", (json_int_t)job_entry(job)->bytes, "event", event, "state",
        job_state_names[leader_job_state(job)], "attempt", (json_int_t)job->progress.attempt, "reason",
        reason.text ? json_string(reason.text) : NULL));
}

/* The database keeps the job until the host has the order, and until its cleanup has ended. */
static void order(Leader *leader, const json_t *hosts, json_t *item, bool cleans_up) {
    const char *host = choose_host(leader, hosts);
    round_add_context(leader, "announced",
                      json_pack("{s:O, s:s, s:b}", "job", json_object_get(item, "job"), "host", host,
                                "cleans_up", cleans_up));
    leader_order(leader, host, item);
}

static void announce(Leader *leader, const Job *job, const char *event, bool cleans_up) {
    json_auto_t *hosts = list_hosts(leader, job);
    order(leader, hosts, item_new(leader, job, event), cleans_up);
}

static Seal seal_ready(const Leader *leader, const char *text) {
    return seal_make(&leader->session->membership.key, SEAL_PARTS("ready", text));
}

json_t *endings_seal_ready(const Leader *leader, const Job *job) {
    if (!wants(leader, job, NOTIFY_ON_READY))
        return NULL;
    json_auto_t *ready = must(
        json_pack("{s:o, s:o}", "hosts", list_hosts(leader, job), "item", item_new(leader, job, "ready")));
    CLEANUP(freep) char *text = json_print(ready);
    return must(json_pack("[s,s]", text, seal_ready(leader, text).text));
}

static bool take_announcements(Leader *leader, Message *message, usec_t now) {
    size_t i;
    const json_t *entry;
    json_array_foreach (json_object_get(message->body, "late"), i, entry) {
        const Job *job = core_find_job(leader->core, (JobId)json_integer_value(entry));
        if (job && !job_is_ended(job) && job->progress.stop != STOP_CANCEL && endings_want_late(leader, job))
            announce(leader, job, "late", false);
    }
    json_array_foreach (json_object_get(message->body, "ready"), i, entry) {
        const char *text = json_string_value(json_array_get(entry, 0)) ?: "";
        Seal seal = seal_ready(leader, text);
        if (!seal_matches(&seal, json_string_value(json_array_get(entry, 1))))
            continue;
        json_auto_t *ready = must(json_loads(text, 0, NULL));
        order(leader, json_object_get(ready, "hosts"), json_incref(json_object_get(ready, "item")), false);
    }
    return true;
}

static void endings_restore(Leader *leader, const json_t *tables, usec_t now) {
    commands_of(leader)->compare = commands_compare;
}

static void endings_job_leaving(Leader *leader, Job *job, usec_t now) {
    Commands *commands = commands_find(leader, job);
    if (!commands)
        return;
    index_remove(commands_of(leader), commands);
    commands_free(commands);
}

static void endings_job_entered(Leader *leader, Job *job, const Spec *spec, Entrance entrance, usec_t now) {
    endings_job_leaving(leader, job, now);
    if (!spec->notify && !spec->cleanup)
        return;
    Commands *commands = NEW(Commands);
    *commands = (Commands){job->id, spec->notify ? notify_on_events(spec->notify_on) : 0,
                           string_copy(spec->host), spec->cleanup};
    index_add(commands_of(leader), commands);
}

static void endings_job_ended(Leader *leader, Job *job, usec_t now) {
    const Commands *commands = commands_find(leader, job);
    if (!commands)
        return;
    JobState state = leader_job_state(job);
    unsigned events = NOTIFY_ON_END | (state == JOB_FAILED || state == JOB_LOST ? NOTIFY_ON_FAILED : 0);
    if (commands->cleans_up || commands->events & events)
        announce(leader, job, "end", commands->cleans_up);
    if (state == JOB_DONE && !job->window && commands->events & NOTIFY_ON_READY)
        announce(leader, job, "ready", false);
}

static void endings_free(Leader *leader) {
    index_clear(commands_of(leader), commands_free);
}

const Extension endings_extension = {
    .state_size = sizeof(Index),
    .kinds = (const MessageKind[]){{"announce", take_announcements}, {}},
    .restore = endings_restore,
    .job_entered = endings_job_entered,
    .job_ended = endings_job_ended,
    .job_leaving = endings_job_leaving,
    .free = endings_free,
};
