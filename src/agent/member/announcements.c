#include "agent/member/announcements.h"

#include <inttypes.h>

#include "agent/commands/cleanup_reports.h"
#include "agent/commands/cleanups.h"
#include "agent/commands/notify_commands.h"
#include "agent/fleet/facts.h"
#include "agent/fleet/link.h"
#include "agent/fleet/users.h"
#include "agent/jobs/admit.h"
#include "agent/member/member.h"
#include "agent/state/budget.h"
#include "agent/state/history.h"
#include "agent/state/module.h"
#include "agent/state/spec_cache.h"
#include "base/log.h"
#include "format/units.h"
#include "store/announcements.h"
#include "store/hosted.h"

#define RETRY_USEC USEC_PER_SEC
/* For so long an ended attempt's resources wait for the order to clean up. */
#define LEASE_USEC (30 * USEC_PER_SEC)

typedef struct KeptLease {
    JobId job;
    usec_t until;
    Link link;
} KeptLease;

typedef struct Announcements {
    usec_t due_at;
    int64_t after;   /* the turn that a slice has got to */
    bool some_wait;  /* for an attempt's end, or for a user to be looked up */
    bool is_unsaved; /* some have been taken up since the last commit */
    Budget budget;
    List leases;
} Announcements;

static void wake(Agent *agent) {
    agent->announcements->due_at = 0;
    agent->announcements->after = 0;
}

void announcements_take(Agent *agent, const Fetched *fetched, const json_t *item) {
    const json_t *row = fetched_job(fetched, (JobId)json_integer_value(json_object_get(item, "job")));
    const char *digest = json_string_value(json_object_get(row, "origin")) ?: "";
    json_auto_t *order = must(json_pack("{s:O, s:O*, s:O*, s:O*}", "item", item, "row", row, "sealed",
                                        json_object_get(fetched->origins, digest), "opened",
                                        json_object_get(fetched->opened, digest)));
    CLEANUP(freep) char *text = json_print(order);
    store_redo_begin(agent->store);
    store_add_announcement(agent->store, text);
    store_redo_end(agent->store);
    wake(agent);
}

static int open_job(Agent *agent, const json_t *order, JobId id, HiddenJob **ret, Error *error) {
    const json_t *row = json_object_get(order, "row");
    if (!row)
        return error_set(error, ENOENT, "the fleet no longer has the job");
    const char *digest = json_string_value(json_object_get(row, "origin")) ?: "";
    CLEANUP(freep) char *key = string_format("%" PRIu64, id);
    json_auto_t *jobs = json_pack("{s:O}", key, row),
                *origins = json_pack("{s:O*}", digest, json_object_get(order, "sealed")),
                *opened = json_pack("{s:O*}", digest, json_object_get(order, "opened"));
    CLEANUP(known_origin_clear) KnownOrigin last = {};
    return hidden_job_open(agent, &(Fetched){jobs, origins, opened, &last}, json_object_get(order, "item"),
                           ret, error);
}

/* The commands take no slot, so this host need not be one that could have run the job. */
static void drop_wants(Spec *spec) {
    spec->cpus = 1;
    spec->memory_bytes = 0;
    strv_clear(&spec->resources);
    free(TAKE(spec->pool));
    free(TAKE(spec->host));
}

/* `nigh set` may have changed the commands since the job ran here. */
static int renew_commands(Agent *agent, const StoredJob *row, Spec *latest, Error *error) {
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(freep) char *line = NULL;
    if (job_read_spec(agent, row, &spec) < 0)
        return error_set(error, EINVAL, "its row cannot be read");
    char **const texts[][2] = {{&spec.cleanup, &latest->cleanup},
                               {&spec.notify, &latest->notify},
                               {&spec.notify_on, &latest->notify_on}};
    bool differs = false;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        differs |= !streq(*texts[i][0] ?: "", *texts[i][1] ?: "");
        free(*texts[i][0]);
        *texts[i][0] = TAKE(*texts[i][1]);
    }
    int r = differs ? admitted_line(&spec, &line, error) : 0;
    if (line)
        store_revise_job(agent->store, row->id, line, false, false);
    return r < 0 ? r : 1;
}

/* Returns 0 if it has to wait. */
static int obtain_row(Agent *agent, const json_t *order, JobId id, StoredJob *row, Error *error) {
    CLEANUP(hidden_job_freep) HiddenJob *job = NULL;
    const Identity *identity = NULL;
    int r = open_job(agent, order, id, &job, error);
    if (r < 0 || (r = fleet_user_admit(agent, job->user, &identity, error)) <= 0)
        return r;
    if (store_has_hosted_job(agent->store, id, identity->uid) && store_get_job(agent->store, id, row) >= 0)
        return renew_commands(agent, row, &job->spec, error);
    stored_job_clear(row);
    drop_wants(&job->spec);
    if ((r = hidden_job_admit(agent, job, &identity, error)) <= 0)
        return r;
    return hidden_job_store(agent, job, identity, JOB_CANCELLED, 0, row, error) ?: 1;
}

/* This host's row tells of one attempt, which need not have been the last, nor have ended as the job has. */
static void conclude(Agent *agent, const json_t *order, const StoredJob *row) {
    const json_t *item = json_object_get(order, "item");
    CLEANUP(stored_job_clear) StoredJob end = {.id = row->id, .uid = row->uid};
    facts_to_job(json_object_get(json_object_get(order, "row"), "facts"), &end);
    int state = JOB_CANCELLED;
    parse_choice(json_string_value(json_object_get(item, "state")) ?: "", job_state_names, &state,
                 &(Error){});
    end.progress.state = state_is_ended((JobState)state) ? (JobState)state : JOB_CANCELLED;
    end.progress.attempt = (uint32_t)json_integer_value(json_object_get(item, "attempt"));
    if (end.progress.attempt == row->progress.attempt) {
        end.exit_code = row->exit_code;
        end.signal = row->signal;
    }
    free(TAKE(end.reason));
    json_get_bytes(item, "reason", &end.reason, &(Error){});
    end.reason = end.reason ?: string_copy(row->reason);
    store_conclude_hosted_job(agent->store, row, &end);
}

static void announce(Agent *agent, const json_t *order, NotificationType type, const StoredJob *row) {
    if (!store_mark_announced(agent->store, row->id, type))
        return;
    if (type != NOTIFICATION_LATE)
        conclude(agent, order, row);
    if (type == NOTIFICATION_END) {
        /* That it will be late is old news by now. */
        store_drop_job_notifications(agent->store, row->id);
        cleanups_add(agent, row->id);
    }
    /* A command that does not want the event is left out when its turn comes. */
    store_add_due_notification(agent->store, &(Notification){row->id, type, row->uid});
    notify_commands_wake(agent);
    history_prune(agent, row->uid);
}

static void refuse(Agent *agent, JobId id, NotificationType type, const Error *error) {
    log_write(LOG_WARNING, id, 0, "its commands for `%s` are not run: %s", notification_names[type],
              error->message);
    if (type == NOTIFICATION_END)
        cleanups_report(agent, id, CLEANUP_FAILED, error->message);
}

/* False if it has to wait. */
static bool take_up(Agent *agent, const json_t *order, usec_t now) {
    const json_t *item = json_object_get(order, "item");
    JobId id = (JobId)json_integer_value(json_object_get(item, "job"));
    NotificationType type = NOTIFICATION_LATE;
    while (type < NOTIFICATION_END &&
           !streq(json_string_value(json_object_get(item, "event")) ?: "", notification_names[type]))
        type++;
    if (type != NOTIFICATION_LATE && core_find_job(agent->core, id))
        return false;
    CLEANUP(stored_job_clear) StoredJob row = {};
    Error error;
    int r = obtain_row(agent, order, id, &row, &error);
    if (r == -EIO)
        agent->announcements->due_at = MIN(agent->announcements->due_at, now + RETRY_USEC);
    if (r == 0 || r == -EIO)
        return false;
    if (r < 0)
        refuse(agent, id, type, &error);
    else
        announce(agent, order, type, &row);
    return true;
}

static void take_up_some(Agent *agent, usec_t now) {
    Announcements *self = agent->announcements;
    self->due_at = USEC_NEVER;
    self->some_wait &= self->after > 0;
    do {
        CLEANUP(freep) char *text = NULL;
        self->after = store_next_announcement(agent->store, self->after, &text);
        if (self->after == 0)
            return;
        json_auto_t *order = json_loads(text, 0, NULL);
        if (agent->is_in_fleet && !take_up(agent, order, now)) {
            self->some_wait = true;
            continue;
        }
        store_drop_announcement(agent->store, self->after);
        self->is_unsaved = true;
    } while (!budget_is_spent(&self->budget));
    self->due_at = now;
}

static void announcements_advance(Agent *agent, usec_t now) {
    Announcements *self = agent->announcements;
    if (self->due_at <= now && transaction_retry_at(agent) <= now &&
        budget_begin(&self->budget, agent, now) && transaction_lock(agent, now))
        take_up_some(agent, now);
    list_foreach (KeptLease, lease, &self->leases, link) {
        if (lease->until > now)
            break;
        if (!store_cleanup_is_pending(agent->store, lease->job))
            core_end_lease(agent->core, lease->job);
        list_remove(&self->leases, &lease->link);
        free(lease);
    }
}

static bool is_likely_final(const Attempt *attempt, const Job *job) {
    if (!attempt || attempt->is_dropped || attempt->report)
        return false;
    if (job->progress.state == JOB_CANCELLED)
        return attempt->is_stopped && job->progress.why != WHY_REQUEUED;
    return job->progress.state == JOB_DONE || !attempt->may_retry;
}

static void announcements_job_ended(Agent *agent, const StoredJob *stored) {
    Announcements *self = agent->announcements;
    const Job *job = id_is_fleets(stored->id) ? core_find_job(agent->core, stored->id) : NULL;
    if (job && self->some_wait)
        wake(agent);
    if (!job || !job->holdings || !job->terms.cleans_up)
        return;
    KeptLease *lease = NEW(KeptLease);
    bool is_kept = is_likely_final(attempts_find_hosted(&agent->member->attempts, job->id), job);
    *lease = (KeptLease){job->id, is_kept ? agent_now() + LEASE_USEC : 0};
    (is_kept ? list_append : list_prepend)(&self->leases, &lease->link);
}

static void announcements_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (agent->announcements->is_unsaved && !commit->succeeded)
        wake(agent);
    agent->announcements->is_unsaved = false;
}

static usec_t announcements_next(Agent *agent, usec_t now) {
    const KeptLease *lease = list_first(&agent->announcements->leases, KeptLease, link);
    return MIN(MAX(agent->announcements->due_at, transaction_retry_at(agent)),
               lease ? lease->until : USEC_NEVER);
}

static void announcements_users_known(Agent *agent, usec_t now) {
    if (agent->announcements->some_wait)
        wake(agent);
}

static int announcements_restore(Agent *agent, Error *error) {
    CLEANUP(freep) char *text = NULL;
    agent->announcements->due_at = store_next_announcement(agent->store, 0, &text) > 0 ? 0 : USEC_NEVER;
    return 0;
}

static void announcements_free(Agent *agent) {
    list_foreach (KeptLease, lease, &agent->announcements->leases, link) {
        free(lease);
    }
}

const Module announcements_module = {
    .state = {offsetof(Agent, announcements), sizeof(Announcements)},
    .restore = announcements_restore,
    .free = announcements_free,
    .advance = announcements_advance,
    .job_ended = announcements_job_ended,
    .committed = announcements_committed,
    .settle = announcements_next,
    .fleet_users_known = announcements_users_known,
};
