#include "agent/member/member.h"

#include "agent/member/hosting.h"
#include "agent/member/sync.h"
#include "agent/state/module.h"
#include "format/membership.h"

bool member_is_reporting(const Agent *agent) {
    return sync_is_busy(agent);
}

/* They are another fleet's, or this host has left. */
static void drop_all(Agent *agent) {
    list_foreach (Attempt, attempt, &agent->member->attempts.all, link) {
        hosting_drop(agent, attempt);
    }
}

/* They will be reported lost, and so must be gone before the fence moves. */
static void kill_unknown(Agent *agent) {
    const KeeperInfo *keeper = keeper_link_info(agent->keeper);
    for (const AttemptId *id = keeper->held; id < keeper->held + keeper->held_count; id++) {
        const Attempt *attempt = attempts_find_hosted(&agent->member->attempts, id->job);
        if (id_is_fleets(id->job) && !(id->number & ATTEMPT_HELPER) &&
            (!attempt || attempt->number != id->number))
            keeper_link_stop(agent->keeper, *id, 0, 0);
    }
}

static int member_restore(Agent *agent, Error *error) {
    Member *self = agent->member;
    self->sync = sync_new();
    if (attempts_restore(agent, &self->attempts) < 0)
        return store_read_error(agent->store, error);
    bool are_own = order_mark_load(agent, &self->mark);
    list_foreach (Attempt, attempt, &self->attempts.all, link) {
        hosting_resume(agent, attempt, agent_now());
    }
    if (!are_own)
        drop_all(agent);
    if (agent->keeper)
        kill_unknown(agent);
    return 0;
}

static void member_free(Agent *agent) {
    Member *self = agent->member;
    attempts_clear(agent, &self->attempts);
    order_mark_clear(&self->mark);
    known_origin_clear(&self->origin);
    json_decref(self->refused);
    sync_free(self->sync);
}

static void member_advance(Agent *agent, usec_t now) {
    Member *self = agent->member;
    if (!order_mark_is_current(agent, &self->mark)) {
        drop_all(agent);
        known_origin_clear(&self->origin);
        order_mark_load(agent, &self->mark);
        sync_free(self->sync);
        self->sync = sync_new();
    }
    list_foreach (Attempt, attempt, &self->attempts.all, link) {
        hosting_advance(agent, attempt, now);
        if (attempt->phase == ATTEMPT_OVER && (attempt->is_dropped || !attempt->report) && !attempt->is_sent)
            attempts_forget(&self->attempts, attempt, now);
    }
}

static void member_job_ended(Agent *agent, const StoredJob *stored) {
    Attempt *attempt = attempts_find_hosted(&agent->member->attempts, stored->id);
    if (attempt)
        hosting_job_ended(agent, attempt, stored);
}

static void member_write(Agent *agent, usec_t now) {
    Member *self = agent->member;
    order_mark_write(agent, &self->mark, attempts_write(agent, &self->attempts, now));
}

static void member_committed(Agent *agent, const Commit *commit, usec_t now) {
    Member *self = agent->member;
    order_mark_committed(&self->mark, commit);
    attempts_committed(&self->attempts, commit);
    list_foreach (Attempt, attempt, &self->attempts.all, link) {
        hosting_committed(agent, attempt, commit);
    }
}

static usec_t member_settle(Agent *agent, usec_t now) {
    Attempts *attempts = &agent->member->attempts;
    usec_t next =
        attempts->gone.count > 0 ? MAX(attempts->sweep_at, transaction_retry_at(agent)) : USEC_NEVER;
    list_foreach (Attempt, attempt, &attempts->all, link) {
        usec_t at = hosting_next(agent, attempt, now);
        next = MIN(next, at);
    }
    usec_t sync_at = sync_if_due(agent, now);
    return MIN(next, sync_at);
}

static void member_keeper_replaced(Agent *agent, usec_t now) {
    sync_restore_fence(agent);
}

static void member_linked(Agent *agent, bool is_linked) {
    if (agent->member->sync)
        sync_set_connected(agent->member->sync, false);
}

static void member_heard(Agent *agent, const char *name, json_t *body) {
    if (streq(name, "sync_rung"))
        sync_ring(agent->member->sync);
    else if (streq(name, "sync_connected") || streq(name, "sync_disconnected"))
        sync_set_connected(agent->member->sync, streq(name, "sync_connected"));
}

const Module member_module = {
    .state = {offsetof(Agent, member), sizeof(Member)},
    .restore = member_restore,
    .free = member_free,
    .advance = member_advance,
    .write = member_write,
    .job_ended = member_job_ended,
    .committed = member_committed,
    .settle = member_settle,
    .keeper_replaced = member_keeper_replaced,
    .fleet_linked = member_linked,
    .fleet_heard = member_heard,
};
