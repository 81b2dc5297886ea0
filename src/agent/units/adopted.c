#include "agent/units/adopted.h"

#include "agent/rpc/call.h"
#include "agent/services/services.h"
#include "agent/state/descriptors.h"
#include "agent/state/module.h"
#include "agent/units/host_shutdown.h"
#include "base/log.h"
#include "format/unit_name.h"

#define RETRY_USEC (2 * USEC_PER_SEC)

static const char *state_name(const UnitFacts *facts) {
    if (!facts->active_state)
        return "unknown";
    if (unit_is_active(facts))
        return unit_is_frozen(facts) ? facts->freezer_state : "running";
    return unit_is_loaded(facts) ? facts->active_state : "gone";
}

json_t *adopted_to_json(const Adopted *unit) {
    const Adoption *row = &unit->row;
    bool has_weight = unit_is_loaded(&unit->facts) && unit->facts.weight != UINT64_MAX;
    const char *problem = unit->refusal.message[0] ? unit->refusal.message : unit->failure.message;
    json_t *object = must(json_pack(
        "{s:s, s:s, s:I, s:s, s:o, s:b}", "unit", row->unit, "state", state_name(&unit->facts), "uid",
        (json_int_t)row->uid, "proximity", proximity_names[row->proximity], "weight",
        has_weight ? json_integer((json_int_t)unit->facts.weight) : json_null(), "stop", row->stop));
    json_put_bytes(object, "for", row->subject);
    json_put_bytes(object, "problem", *problem ? problem : NULL);
    json_object_set_new(object, "idle_s",
                        row->idle_usec ? json_real((double)row->idle_usec / USEC_PER_SEC) : json_null());
    json_put_bytes(object, "health", row->health);
    if (row->idle_usec)
        unit_sleep_describe(&unit->sleep, &unit->facts, object, agent_now());
    return object;
}

typedef struct Units {
    List adopted;
    sd_bus *manager;             /* systemd, once a unit needs it */
    HostShutdown *host_shutdown; /* while there are units, and a connection to their manager */
} Units;

const List *adopted_all(const Agent *agent) {
    return &agent->units->adopted;
}

Adopted *adopted_new(Agent *agent, const Adoption *row, AdoptedPhase phase) {
    Adopted *unit = NEW(Adopted);
    *unit = (Adopted){.agent = agent, .row = *row, .phase = phase, .stale = true};
    unit->row.unit = string_copy(row->unit);
    unit->row.subject = string_copy(row->subject);
    unit->row.health = row->health ? string_copy(row->health) : NULL;
    list_append(&agent->units->adopted, &unit->of_agent);
    return unit;
}

static void answer_calls(Adopted *unit) {
    list_foreach (Call, call, &unit->calls, of_queue) {
        call_reply(call, adopted_to_json(unit));
    }
}

static void adopted_free(Adopted *unit) {
    list_remove(&unit->agent->units->adopted, &unit->of_agent);
    sd_bus_slot_unref(unit->pending);
    sd_bus_slot_unref(unit->watch);
    traffic_leave(services_traffic(unit->agent), &unit->traffic);
    sleeper_free(unit->sleep.sleeper);
    unit_facts_clear(&unit->facts);
    free(unit->row.health);
    free(unit->row.unit);
    free(unit->row.subject);
    free(unit);
}

Adopted *adopted_find(const Agent *agent, const char *name) {
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        if (streq(unit->row.unit, name))
            return unit;
        for (size_t i = 0; i < unit->facts.names.count; i++)
            if (streq(unit->facts.names.items[i], name))
                return unit;
    }
    return NULL;
}

static void restore_row(const Adoption *row, void *agent) {
    adopted_new(agent, row, ADOPTED_FOLLOWING);
}

static int adopted_restore(Agent *agent, Error *error) {
    return store_visit_adoptions(agent->store, restore_row, agent) < 0 ? store_read_error(agent->store, error)
                                                                       : 0;
}

static const PolicyRow *policy_row(const Adopted *unit) {
    return &unit->agent->core->policy.rows[unit->row.proximity];
}

/* From version 256 on systemd does not stop a frozen unit. */
static bool is_following(const Adopted *unit) {
    return unit->phase == ADOPTED_FOLLOWING && !unit->refusal.message[0] &&
           !host_shutdown_is_coming(unit->agent->units->host_shutdown);
}

/* Before systemd 252 there is no idle weight. */
static uint64_t wanted_weight(const Adopted *unit) {
    return is_following(unit) ? (uint64_t)MAX(policy_row(unit)->weight, WEIGHT_MIN)
                              : unit->row.earlier_weight;
}

static UnitStep next_step(const Adopted *unit) {
    if (unit->phase == ADOPTED_ENTERING || unit->phase == ADOPTED_LEAVING)
        return STEP_NONE;
    if (unit->stale)
        return STEP_READ;
    if (unit->row.idle_usec)
        return STEP_NONE;
    Treatment treatment = is_following(unit) ? policy_row(unit)->treatment : TREAT_RUN;
    bool stop = treatment == TREAT_CANCEL && unit->row.stop, freeze = treatment != TREAT_RUN && !stop;
    bool active = unit_is_active(&unit->facts), frozen = unit_is_frozen(&unit->facts);
    /* Also before a stop, since a frozen process cannot handle SIGTERM. */
    if (active && frozen && !freeze)
        return STEP_THAW;
    if (active && stop)
        return STEP_STOP;
    if (active && freeze && !frozen)
        return STEP_FREEZE;
    bool weighs = unit->phase == ADOPTED_RESTORING ? unit_is_loaded(&unit->facts) : active && !freeze;
    return weighs && unit->facts.weight != wanted_weight(unit) ? STEP_WEIGH : STEP_NONE;
}

/* Frees a unit that was still being checked. */
static void note_failure(Adopted *unit, int r, const Error *error) {
    if (unit->phase == ADOPTED_CHECKING) {
        calls_fail(&unit->calls, r, error);
        adopted_free(unit);
        return;
    }
    if (!streq(unit->failure.message, error->message))
        log_warning("%s; trying again", error->message);
    Error told;
    error_format(&told, "%s; nigh keeps trying, and `nigh units` shows how it stands", error->message);
    calls_fail(&unit->calls, -EIO, &told);
    unit->failure = *error;
    unit->stale = true;
    unit->retry_at = agent_now() + RETRY_USEC;
}

static int check(const Adopted *unit, const UnitFacts *facts, Error *error) {
    const KeeperLink *keeper = unit->agent->keeper;
    int r = unit_check_adoptable(facts, keeper ? keeper_link_info(keeper)->pid : 0, error);
    return r >= 0 && unit->row.idle_usec && unit_is_active(facts) ? unit_sleep_check(facts, error) : r;
}

static int admit(Adopted *unit, const UnitFacts *facts, Error *error) {
    if (!unit_is_loaded(facts))
        return error_set(error, ENOENT, "systemd has no unit %s that it can load", unit->row.unit);
    int r = check(unit, facts, error);
    if (r < 0)
        return r;
    if (!unit_is_active(facts))
        return error_set(error, EINVAL, "%s is not running; start it first", facts->id);
    const Adopted *same = adopted_find(unit->agent, facts->id);
    if (same && same != unit)
        return error_set(error, EINVAL, "%s is adopted already; release it first", facts->id);
    /* Signals come under its own name, and not an alias. */
    free(unit->row.unit);
    unit->row.unit = string_copy(facts->id);
    unit->watch = sd_bus_slot_unref(unit->watch);
    unit->row.earlier_weight = facts->weight;
    unit->phase = ADOPTED_ENTERING;
    unit->unsaved = true;
    log_info("adopting %s", facts->id);
    return 0;
}

static int take_facts(Adopted *unit, sd_bus_message *reply, Error *error) {
    CLEANUP(unit_facts_clear) UnitFacts facts = {};
    int r = unit_facts_read(&facts, reply);
    if (r < 0 || !facts.id || !facts.active_state)
        return error_set(error, EIO, "cannot read what systemd says of %s", unit->row.unit);
    if (unit->phase == ADOPTED_CHECKING && (r = admit(unit, &facts, error)) < 0)
        return r;
    unit->refusal = (Error){};
    if (unit_is_active(&facts))
        check(unit, &facts, &unit->refusal);
    else if (unit->phase == ADOPTED_FOLLOWING && unit_name_is_scope(facts.id))
        unit->phase = ADOPTED_RESTORING; /* a scope cannot start again */
    unit_facts_clear(&unit->facts);
    unit->facts = facts;
    facts = (UnitFacts){};
    return 0;
}

static int on_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    static const char *const verbs[] = {[STEP_READ] = "describe",
                                        [STEP_WEIGH] = "set the weight of",
                                        [STEP_FREEZE] = "freeze",
                                        [STEP_THAW] = "thaw",
                                        [STEP_STOP] = "stop"};
    Adopted *unit = userdata;
    unit->pending = sd_bus_slot_unref(unit->pending);
    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    Error error;
    int r = 0;
    if (failure)
        r = error_set(&error, EIO, "systemd did not %s %s: %s", verbs[unit->step], unit->row.unit,
                      failure->message ?: failure->name);
    else if (unit->step == STEP_READ)
        r = take_facts(unit, reply, &error);
    else
        unit->stale = true;
    if (r < 0) {
        note_failure(unit, r, &error);
    } else if (unit->step == STEP_STOP && policy_row(unit)->treatment == TREAT_CANCEL) {
        /* Like a job submitted afterwards, a unit that is started again begins afresh. */
        log_info("stopping %s, as its subject is %s", unit->row.unit, proximity_names[unit->row.proximity]);
        unit->row.proximity = PROXIMITY_DISTANT;
        unit->unsaved = true;
    }
    return 0;
}

/* A signal is only a reason to ask. Asking about a unit that is gone loads it for a moment, which may signal
 * in turn, so one that has no news is ignored. */
static int on_change(sd_bus_message *signal, void *userdata, sd_bus_error *unused) {
    Adopted *unit = userdata;
    CLEANUP(unit_facts_clear) UnitFacts said = {};
    if (sd_bus_message_skip(signal, "s") >= 0 && unit_facts_read(&said, signal) >= 0 && said.active_state)
        unit->stale |= !streq(said.active_state, unit->facts.active_state ?: "") ||
                       unit_is_frozen(&said) != unit_is_frozen(&unit->facts) ||
                       (unit->row.idle_usec && said.job != unit->facts.job);
    return 0;
}

static int connect_unit(Adopted *unit) {
    Agent *agent = unit->agent;
    if (!agent->units->manager) {
        int r = manager_open(agent->event, &agent->units->manager);
        if (r < 0)
            return r;
        /* Anybody on the bus can address a signal with descriptors to it. */
        descriptors_guard(sd_bus_get_fd(agent->units->manager), EVERY_USER, NULL);
    }
    return unit->watch ? 0
                       : manager_watch(agent->units->manager, unit->row.unit, on_change, unit, &unit->watch);
}

/* It is woken before systemd is asked what has changed, since systemd may be waiting for that. */
static void follow_sleep(Adopted *unit) {
    if (unit->stale || unit->pending || !is_following(unit)) {
        unit_sleep_suspend(&unit->sleep);
        unit->has_news = true;
    } else if (unit->has_news) {
        unit_sleep_follow(&unit->sleep, unit->agent, &unit->row, &unit->facts, unit->traffic.is_active);
        unit->has_news = false;
    }
}

/* What was last said stands, also by an earlier agent, until the unit is followed or known not to run. */
static void follow_traffic(Adopted *unit) {
    TrafficContext *context = services_traffic(unit->agent);
    if (unit->phase != ADOPTED_FOLLOWING) {
        traffic_leave(context, &unit->traffic);
        return;
    }
    if (!unit->traffic.subject) {
        traffic_join(context, &unit->traffic, unit->row.uid, unit->row.subject);
        traffic_set(context, &unit->traffic, traffic_was_active(unit->agent, &unit->traffic));
    }
    const SleeperStatus *status = unit_sleep_status(&unit->sleep);
    if (status || (!unit->sleep.sleeper && unit->facts.active_state && !unit->stale && !unit->pending))
        traffic_set(context, &unit->traffic, status && status->has_traffic);
}

/* Answers Adopt. Returns when it is next due. */
static usec_t rest(Adopted *unit, usec_t now) {
    if (unit->calls.count > 0 && unit_sleep_known_at(&unit->sleep) > now)
        return unit_sleep_known_at(&unit->sleep);
    answer_calls(unit);
    if (!unit->row.idle_usec || !unit_is_frozen(&unit->facts))
        return USEC_NEVER;
    /* systemd 252 sends no signal for `systemctl thaw`. */
    unit->stale = true;
    unit->retry_at = now + RETRY_USEC;
    return unit->retry_at;
}

/* Returns when it is next due, if that is not on a reply. It may free the unit. */
static usec_t proceed(Adopted *unit, usec_t now) {
    unit->stale |= !unit->watch;
    if (unit->row.idle_usec) {
        follow_sleep(unit);
        follow_traffic(unit);
    }
    if (unit->pending)
        return USEC_NEVER;
    if (unit->retry_at > now)
        return unit->retry_at;
    unit->step = next_step(unit);
    if (unit->step == STEP_NONE) {
        unit->failure = (Error){};
        if (unit->phase == ADOPTED_FOLLOWING)
            return rest(unit, now);
        if (unit->phase != ADOPTED_RESTORING || unit_sleep_has_freezer(&unit->sleep))
            return USEC_NEVER;
        unit->phase = ADOPTED_LEAVING;
        return 0;
    }
    unit->stale = false;
    int r = connect_unit(unit);
    if (r >= 0)
        r = manager_begin(unit->agent->units->manager, unit->row.unit, unit->step, wanted_weight(unit),
                          on_reply, unit, &unit->pending);
    if (r >= 0)
        return USEC_NEVER;
    Error error;
    error_errno(&error, r, "cannot reach systemd about %s", unit->row.unit);
    note_failure(unit, -EIO, &error);
    return now + RETRY_USEC;
}

static void drop_manager(Agent *agent) {
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        unit->pending = sd_bus_slot_unref(unit->pending);
        unit->watch = sd_bus_slot_unref(unit->watch);
        unit->retry_at = agent_now() + RETRY_USEC;
    }
    agent->units->manager = sd_bus_close_unref(agent->units->manager);
    host_shutdown_free(TAKE(agent->units->host_shutdown));
}

static void follow_host(Agent *agent) {
    if (agent->units->adopted.count == 0)
        host_shutdown_free(TAKE(agent->units->host_shutdown));
    else if (agent->units->manager && !agent->units->host_shutdown)
        agent->units->host_shutdown = host_shutdown_watch(agent->event);
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        if (unit->step != STEP_NONE || unit_sleep_has_freezer(&unit->sleep))
            return;
    }
    host_shutdown_allow(agent->units->host_shutdown);
}

static usec_t adopted_proceed(Agent *agent, usec_t now) {
    if (agent->units->manager && sd_bus_is_open(agent->units->manager) <= 0)
        drop_manager(agent);
    usec_t next = USEC_NEVER;
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        bool needs_store = unit->phase == ADOPTED_ENTERING || unit->phase == ADOPTED_LEAVING;
        if (needs_store && transaction_failure(agent))
            note_failure(unit, -EIO, transaction_failure(agent));
        usec_t due = proceed(unit, now);
        next = MIN(next, due);
    }
    follow_host(agent);
    return next;
}

static void adopted_write(Agent *agent, usec_t now) {
    Core *core = agent->core;
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        const Subject *subject = core->changed_subjects.count > 0 && !unit->row.idle_usec
                                     ? core_find_subject(core, unit->row.uid, unit->row.subject)
                                     : NULL;
        if (subject && list_contains(&core->changed_subjects, &subject->changed)) {
            unit->row.proximity = subject->told;
            unit->unsaved = true;
        }
        if (unit->phase == ADOPTED_LEAVING)
            store_drop_adoption(agent->store, unit->row.unit);
        else if (unit->unsaved && unit->phase != ADOPTED_CHECKING)
            store_put_adoption(agent->store, &unit->row);
    }
}

static void adopted_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (!commit->succeeded)
        return;
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        unit->unsaved = false;
        if (unit->phase == ADOPTED_ENTERING)
            unit->phase = ADOPTED_FOLLOWING;
        if (unit->phase != ADOPTED_LEAVING)
            continue;
        log_info("released %s", unit->row.unit);
        answer_calls(unit);
        adopted_free(unit);
    }
}

/* Whether a unit of the call's subject has a step under way. */
static bool adopted_is_applying(const Call *call) {
    list_foreach (Adopted, unit, &call->agent->units->adopted, of_agent) {
        if (unit->pending && call->subject && call->uid == unit->row.uid &&
            streq(call->subject, unit->row.subject))
            return true;
    }
    return false;
}

void adopted_close(Agent *agent) {
    list_foreach (Adopted, unit, &agent->units->adopted, of_agent) {
        Error error = {"the agent is stopping"};
        calls_fail(&unit->calls, -ESHUTDOWN, &error);
        bool changed =
            !unit->row.idle_usec && (unit->phase == ADOPTED_FOLLOWING || unit->phase == ADOPTED_RESTORING);
        int r = changed ? connect_unit(unit) : 0;
        if (r < 0)
            log_errno(r, "cannot reach systemd to thaw %s", unit->row.unit);
        else if (changed &&
                 manager_let_go(agent->units->manager, unit->row.unit, unit->row.earlier_weight, &error) < 0)
            log_error("cannot restore %s: %s", unit->row.unit, error.message);
        adopted_free(unit);
    }
    drop_manager(agent);
}

const Module adopted_module = {
    .state = {offsetof(Agent, units), sizeof(Units)},
    .restore = adopted_restore,
    .write = adopted_write,
    .committed = adopted_committed,
    .proceed = adopted_proceed,
    .is_applying = adopted_is_applying,
};
