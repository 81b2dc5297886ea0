#include "agent/member/sync.h"

#include "agent/fleet/link.h"
#include "agent/member/attempt_report.h"
#include "agent/member/check_in.h"
#include "agent/member/host_terms.h"
#include "agent/member/orders.h"
#include "base/log.h"

#define RENEWALS_PER_LEASE 6
#define LEASE_LEAST_USEC (100 * USEC_PER_MSEC)
#define RETRY_USEC (250 * USEC_PER_MSEC)
/* A shorter job is reported only once, at its end. The second is for one that was sent ahead, which a nearer
 * job can pass without that report. */
#define RUNNING_AFTER_USEC (25 * USEC_PER_MSEC)
#define AHEAD_RUNNING_AFTER_USEC (100 * USEC_PER_MSEC)
/* The longest that an end waits for others to share its sync, while jobs that were sent ahead fill the slots.
 */
#define GATHER_USEC (50 * USEC_PER_MSEC)
/* How often, at most, the host's terms and its local use are compared with what was sent. */
#define LOOK_USEC (100 * USEC_PER_MSEC)

/* Something that is sent when it has changed. */
typedef struct Told {
    json_t *value;
    bool is_due;
} Told;

struct Sync {
    bool is_connected, is_rung, is_in_flight, has_failed;
    usec_t sent_at; /* CLOCK_BOOTTIME, as is the next */
    usec_t fence_at;
    usec_t renew_at, audit_at, look_at;
    usec_t ends_at; /* when the attempts that are over are to be reported; USEC_NEVER if there are none */
    bool was_draining;
    Told terms, local;
};

Sync *sync_new(void) {
    Sync *self = NEW(Sync);
    self->ends_at = USEC_NEVER;
    return self;
}

void sync_free(Sync *self) {
    if (!self)
        return;
    json_decref(self->terms.value);
    json_decref(self->local.value);
    free(self);
}

/* The database may have lost any of it. */
static void repeat_all(Sync *self) {
    self->terms.is_due = self->terms.value;
    self->local.is_due = self->local.value;
    self->audit_at = 0;
}

void sync_set_connected(Sync *self, bool is_connected) {
    self->is_connected = self->is_rung = is_connected;
    self->has_failed = false;
    repeat_all(self);
}

void sync_ring(Sync *self) {
    self->is_rung = true;
}

void sync_restore_fence(Agent *agent) {
    if (agent->member->sync->fence_at > 0)
        keeper_link_move_fence(agent->keeper, agent->member->sync->fence_at);
}

static void move_fence(Agent *agent, usec_t lease_usec) {
    Sync *self = agent->member->sync;
    usec_t at = self->sent_at + lease_usec * 2 / 3;
    /* Not for each of a busy host's syncs. */
    if (at >= self->fence_at && at < self->fence_at + lease_usec / 100)
        return;
    self->fence_at = at;
    keeper_link_move_fence(agent->keeper, at);
}

static void close_reports(Agent *agent, bool have_arrived, usec_t now) {
    Attempts *attempts = &agent->member->attempts;
    list_foreach (Attempt, attempt, &attempts->all, link) {
        if (have_arrived && attempt->is_sent) {
            attempts_forget(attempts, attempt, now);
        } else if (!have_arrived) {
            attempt->is_sent = false;
            attempt->told = (Standing){};
        }
    }
}

static void take_reply(Agent *agent, json_t *reply, usec_t now) {
    Member *member = agent->member;
    Sync *self = member->sync;
    usec_t lease_usec =
        CLAMP(json_integer_value(json_object_get(reply, "lease_usec")), LEASE_LEAST_USEC, USEC_PER_DAY);
    bool has_more = json_is_true(json_object_get(reply, "more"));
    self->renew_at = now + lease_usec / RENEWALS_PER_LEASE;
    orders_drop_dead(agent, reply);
    if (json_is_true(json_object_get(reply, "is_up")))
        move_fence(agent, lease_usec);
    orders_take(agent, reply, now);
    if (json_is_array(json_object_get(reply, "live")) && !has_more) {
        orders_audit(agent, reply);
        self->audit_at = now + lease_usec;
        member->mark.is_unsure = false;
    }
    /* An order that was altered may have been for a live attempt. */
    if (member->refused)
        self->audit_at = 0;
    self->is_rung |= has_more || member->refused;
}

static void on_synced(void *userdata, int r, json_t *reply, const Error *error) {
    Agent *agent = userdata;
    Sync *self = agent->member->sync;
    usec_t now = agent_now();
    self->is_in_flight = false;
    Error hold;
    if (r >= 0 && (r = check_in_take(agent, reply, &hold)) < 0)
        error = &hold;
    if (r >= 0 && agent->keeper)
        take_reply(agent, reply, now);
    close_reports(agent, r >= 0, now);
    if (r < 0 && !self->has_failed && r != -ENOTCONN && r != -ECONNRESET)
        log_warning("cannot sync with the fleet: %s", error->message);
    self->has_failed = r < 0;
    if (r >= 0)
        return;
    repeat_all(self);
    self->renew_at = now + RETRY_USEC;
}

/* The ends of jobs that were sent ahead wait until half of those are used up. The rest last until more come.
 */
static void gather_ends(Agent *agent, usec_t now) {
    Sync *self = agent->member->sync;
    size_t over = 0, waiting = 0;
    bool may_wait = true;
    list_foreach (Attempt, attempt, &agent->member->attempts.all, link) {
        const Job *job = attempt->hosted.job;
        if (attempt->phase == ATTEMPT_OVER && !attempt->is_sent && !attempt->is_dropped) {
            over++;
            may_wait &= json_is_true(json_object_get(attempt->need, "ahead"));
        }
        waiting += job && job->is_ahead && job->waiting && !job_is_started(job);
    }
    usec_t at = may_wait && over < waiting ? now + GATHER_USEC : now;
    self->ends_at = over > 0 ? MIN(self->ends_at, at) : USEC_NEVER;
}

/* When the fleet should hear of it. Nothing is reported ahead of the store. */
static usec_t report_at(const Sync *self, Attempt *attempt, usec_t now) {
    if (attempt->is_unsaved || attempt->is_dropped || (attempt->hosted.job && attempt->hosted.job->unsaved))
        return USEC_NEVER;
    if (attempt->phase == ATTEMPT_OVER)
        return self->ends_at;
    Standing standing = attempt_standing(attempt), told = attempt->told;
    if (standing.state == JOB_QUEUED ||
        (standing.state == told.state && standing.why == told.why && standing.has_slots == told.has_slots))
        return USEC_NEVER;
    usec_t delay_usec = attempt->hosted.job->is_ahead ? AHEAD_RUNNING_AFTER_USEC : RUNNING_AFTER_USEC;
    attempt->tell_from = attempt->tell_from ?: now + delay_usec;
    return attempt->tell_from;
}

static void put_attempts(Agent *agent, json_t *request, usec_t now) {
    json_auto_t *reports = must(json_array());
    json_t *held = must(json_array());
    list_foreach (Attempt, attempt, &agent->member->attempts.all, link) {
        if (attempt->phase != ATTEMPT_OVER && !attempt->is_dropped)
            json_array_append_new(held, json_pack("[II]", (json_int_t)attempt->job, (json_int_t)attempt->n));
        if (report_at(agent->member->sync, attempt, now) > now)
            continue;
        attempt->is_sent = attempt->phase == ATTEMPT_OVER;
        attempt->told = attempt_standing(attempt);
        json_array_append_new(reports, attempt->is_sent ? json_incref(attempt->report)
                                                        : report_standing(agent, attempt, attempt->told));
    }
    if (json_array_size(reports) > 0)
        json_object_set_new(request, "reports", reports_seal_own(agent, reports));
    json_object_set_new(request, "held", held);
}

static void put_told(json_t *request, const char *key, Told *told) {
    if (told->is_due)
        json_object_set(request, key, told->value);
    told->is_due = false;
}

static void send_sync(Agent *agent, usec_t now) {
    Member *member = agent->member;
    Sync *self = member->sync;
    json_t *request = must(json_pack("{s:I, s:I, s:s*, s:o*}", "taken", (json_int_t)member->mark.taken,
                                     "seen", (json_int_t)member->mark.seen, "origin", member->origin.digest,
                                     "refused", TAKE(member->refused)));
    if (now >= self->audit_at || member->mark.is_unsure)
        json_object_set_new(request, "audit", json_true());
    check_in_put(agent, request);
    put_attempts(agent, request, now);
    put_told(request, "terms", &self->terms);
    put_told(request, "local", &self->local);
    self->is_rung = false;
    if (self->ends_at <= now)
        self->ends_at = USEC_NEVER;
    self->sent_at = clock_usec(CLOCK_BOOTTIME);
    self->is_in_flight = fleet_request(agent, "sync", request, on_synced, agent, &(Error){}) >= 0;
}

/* Takes the value. */
static void compare(Told *told, json_t *value) {
    told->is_due |= !json_equal(told->value, value);
    json_decref(told->value);
    told->value = value;
}

/* Returns when to look again, if it has put that off. A new host has no terms, and so gets no orders, until
 * it could tell them from those of a store that it has lost. */
static usec_t look_at_host(Agent *agent, usec_t now) {
    Sync *self = agent->member->sync;
    if (!agent->member->mark.is_stored)
        return USEC_NEVER;
    if (now < self->look_at && self->was_draining == host_is_draining(agent))
        return self->look_at;
    self->look_at = now + LOOK_USEC;
    self->was_draining = host_is_draining(agent);
    compare(&self->terms, host_terms(agent));
    compare(&self->local, host_local_use(agent));
    return USEC_NEVER;
}

usec_t sync_if_due(Agent *agent, usec_t now) {
    Sync *self = agent->member->sync;
    if (!self->is_connected)
        return USEC_NEVER;
    usec_t look_at = look_at_host(agent, now);
    gather_ends(agent, now);
    usec_t due_at = self->is_rung || self->terms.is_due || self->local.is_due ? now : self->renew_at;
    list_foreach (Attempt, attempt, &agent->member->attempts.all, link) {
        usec_t at = report_at(self, attempt, now);
        due_at = MIN(due_at, at);
    }
    due_at = self->has_failed ? self->renew_at : due_at;
    if (!self->is_in_flight && due_at <= now)
        send_sync(agent, now);
    return self->is_in_flight ? look_at : MIN(look_at, due_at);
}

bool sync_is_busy(const Agent *agent) {
    return agent->member->sync->is_in_flight && !agent->member->sync->has_failed;
}
