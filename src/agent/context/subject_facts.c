#include "agent/context/subject_facts.h"

#include <inttypes.h>

#include "agent/context/moves.h"
#include "agent/context/presence.h"
#include "agent/context/watch.h"
#include "agent/rpc/events.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "core/need.h"
#include "format/condition.h"
#include "format/units.h"
#include "store/facts.h"

/* Old changes leave the history in batches. */
#define HISTORY_SLACK_PART 60

typedef struct Subjects {
    Heap expiring;
    sd_event_source *timer;
    usec_t oldest_change_at; /* in the store; 0 for none */
} Subjects;

const Facts *facts_of_subject(const Agent *agent, uid_t uid, const char *name) {
    const Subject *subject = core_find_subject(agent->core, uid, name);
    const SubjectFacts *subject_facts = subject ? subject->known : NULL;
    return subject_facts ? &subject_facts->facts : NULL;
}

int subjects_check_room(const Agent *agent, uid_t uid, size_t count, Error *error) {
    const User *user = core_find_user(agent->core, uid);
    int64_t subjects_max = agent_limits(agent, uid)->subjects_max;
    if (count == 0 || (int64_t)((user ? user->subjects.count : 0) + count) <= subjects_max)
        return 0;
    return error_set(error, EDQUOT, "you may have %" PRId64 " subjects; set those that are over to `closed`",
                     subjects_max);
}

int subject_check_room(const Agent *agent, uid_t uid, const char *name, Error *error) {
    int r = subjects_check_room(agent, uid, 1, error);
    return r < 0 && core_find_subject(agent->core, uid, name) ? 0 : r;
}

static bool expires_before(const void *a, const void *b) {
    return ((const SubjectFacts *)a)->expires_at < ((const SubjectFacts *)b)->expires_at;
}

SubjectFacts *subject_facts_obtain(Agent *agent, uid_t uid, const char *name) {
    Subject *subject = core_obtain_subject(agent->core, uid, name);
    if (!subject->known) {
        SubjectFacts *subject_facts = subject->known = NEW(SubjectFacts);
        subject_facts->subject = subject;
    }
    return subject->known;
}

static void subject_facts_free(SubjectFacts *subject_facts) {
    facts_drop_all(&subject_facts->facts);
    subject_facts->subject->known = NULL;
    free(subject_facts);
}

void subject_facts_collect(Agent *agent, SubjectFacts *subject_facts) {
    Subject *subject = subject_facts->subject;
    if (subject_facts->facts.count > 0 || subject_facts->watchers.count > 0 ||
        subject->proximity == PROXIMITY_OUT)
        return;
    subject_facts_free(subject_facts);
    subject_collect(agent->core, subject);
}

static void hold_fact(Agent *agent, SubjectFacts *subject_facts, const Fact *fact) {
    subject_facts->expires_at = facts_put(&subject_facts->facts, fact);
    (subject_facts->expires_at == USEC_NEVER ? heap_remove : heap_put)(&agent->subjects->expiring,
                                                                       subject_facts);
}

static void note_change(Agent *agent, const Subject *subject, const Fact *fact) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    if (agent->config.context_history_usec == 0)
        return;
    store_redo_begin(agent->store);
    store_add_change(agent->store,
                     &(StoredFact){subject->user->uid, subject->name, fact->key,
                                   *fact->value ? fact->value : NULL, now, .observed_at = fact->at});
    store_redo_end(agent->store);
    agent->subjects->oldest_change_at = agent->subjects->oldest_change_at ?: now;
}

static void keep_fact(Agent *agent, SubjectFacts *subject_facts, const Fact *fact) {
    const Subject *subject = subject_facts->subject;
    store_redo_begin(agent->store);
    if (*fact->value || facts_find(&subject_facts->facts, fact->key))
        store_put_fact(agent->store,
                       &(StoredFact){subject->user->uid, subject->name, fact->key,
                                     *fact->value ? fact->value : NULL, fact->at, fact->expires_at});
    store_redo_end(agent->store);
    hold_fact(agent, subject_facts, fact);
}

static void note_repeats(Agent *agent, const Subject *subject, Proximity proximity) {
    if (backlog_ticket(agent) == 0)
        return;
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (window->job && window->proximity == proximity)
            backlog_note_repeat(agent, window->job);
    }
}

/* The core holds it. It is also kept as a fact for its times, unless that would keep a subject that is over.
 */
static void set_proximity(Agent *agent, SubjectFacts *subject_facts, const Fact *given,
                          bool closes_conditions) {
    Subject *subject = subject_facts->subject;
    int proximity = PROXIMITY_DISTANT;
    parse_choice(given->value, proximity_names, &proximity, &(Error){});
    Fact fact = {given->key, *given->value ? (char *)proximity_names[proximity] : "", given->at,
                 given->expires_at};
    if (proximity != subject->proximity)
        note_change(agent, subject, &fact);
    if ((proximity == PROXIMITY_DISTANT || proximity == PROXIMITY_CLOSED) && fact.expires_at == USEC_NEVER)
        fact.value = "";
    keep_fact(agent, subject_facts, &fact);
    note_repeats(agent, subject, (Proximity)proximity);
    moves_note_subject(agent, subject, (Proximity)proximity);
    core_set_proximity(agent->core, subject->user->uid, subject->name, (Proximity)proximity, agent_now());
    if (proximity == PROXIMITY_CLOSED && closes_conditions)
        watches_close(agent, subject);
}

/* Every change of a subject comes through here. */
static void change_subject(Agent *agent, SubjectFacts *subject_facts, const Facts *facts,
                           bool closes_conditions) {
    const Subject *subject = subject_facts->subject;
    /* Keeps the facts while its watches close. */
    Watcher visitor = {};
    list_append(&subject_facts->watchers, &visitor.link);
    json_auto_t *changed = json_array();
    for (const Fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        if (streq(fact->key, "proximity")) {
            set_proximity(agent, subject_facts, fact, closes_conditions);
            continue;
        }
        const Fact *old = facts_find(&subject_facts->facts, fact->key);
        if (!streq(old ? old->value : "", fact->value)) {
            note_change(agent, subject, fact);
            json_array_append_new(changed, json_string(fact->key));
        }
        keep_fact(agent, subject_facts, fact);
    }
    if (json_array_size(changed) > 0) {
        /* Without the values, which would outlast an erased history. */
        events_add(agent->events, (Event){"context", subject->user->uid, .subject = subject->name,
                                          .details = json_pack("{s:O}", "keys", changed)});
        watches_judge(agent, subject_facts);
    }
    MODULES_CALL(agent, subject_changed, subject->user->uid, subject->name);
    list_remove(&subject_facts->watchers, &visitor.link);
    subject_facts_collect(agent, subject_facts);
}

void context_update(Agent *agent, uid_t uid, const char *subject, const Facts *facts) {
    change_subject(agent, subject_facts_obtain(agent, uid, subject), facts, true);
}

/* The windows of a fleet's attempts are the dispatcher's to move. */
static bool is_reached(const Window *window, Closing closing) {
    return window->proximity != PROXIMITY_CLOSED && (window->watch ? closing.conditions : !window->own);
}

static void close_earlier_windows(Agent *agent, Subject *subject, Closing closing, usec_t through) {
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (!is_reached(window, closing) || window->opened_at > through)
            continue;
        if (window->watch) {
            watch_close(agent, window->watch);
            continue;
        }
        moves_note_window(agent, window, PROXIMITY_CLOSED);
        core_close_follower(agent->core, window, agent_now());
    }
}

void context_close(Agent *agent, uid_t uid, const char *name, Closing closing) {
    SubjectFacts *subject_facts = subject_facts_obtain(agent, uid, name);
    usec_t through = closing.at - wall_offset();
    bool is_whole = closing.resets;
    list_foreach (Window, window, &subject_facts->subject->windows, of_subject) {
        is_whole &= !is_reached(window, closing) || window->opened_at <= through;
    }
    /* Keeps the facts while its watches close. */
    Watcher visitor = {};
    list_append(&subject_facts->watchers, &visitor.link);
    if (!is_whole)
        close_earlier_windows(agent, subject_facts->subject, closing, through);
    list_remove(&subject_facts->watchers, &visitor.link);
    Fact fact = {"proximity", is_whole ? "closed" : "", closing.at, USEC_NEVER};
    change_subject(agent, subject_facts, &(Facts){&fact, closing.resets}, closing.conditions);
}

/* Only the history remembers a key that has been removed or has run out. */
bool context_is_outdated(Agent *agent, uid_t uid, const char *subject, const Fact *fact) {
    const Fact *held = facts_find(facts_of_subject(agent, uid, subject), fact->key);
    usec_t latest_at = held ? held->at : store_last_observed(agent->store, uid, subject, fact->key);
    /* One that lies ahead is from before the clock was set back. */
    return fact->at < latest_at && latest_at <= clock_usec(CLOCK_REALTIME);
}

/* Those that were given together go together, or a job would move through a state that never was. */
static void expire_facts(Agent *agent, SubjectFacts *subject_facts) {
    const Facts *held = &subject_facts->facts;
    Facts gone = {NEW_ARRAY(Fact, held->count)};
    for (const Fact *fact = held->items; fact < held->items + held->count; fact++)
        if (fact->expires_at == subject_facts->expires_at)
            gone.items[gone.count++] = (Fact){string_copy(fact->key), "", fact->at, USEC_NEVER};
    change_subject(agent, subject_facts, &gone, false);
    for (size_t i = 0; i < gone.count; i++)
        free(gone.items[i].key);
    free(gone.items);
}

/* Jobs with conditions did not follow the subject out, so they do not close with it. */
static void end_grace(Agent *agent, const Subject *subject) {
    SubjectFacts *subject_facts = subject_facts_obtain(agent, subject->user->uid, subject->name);
    const Fact *out = facts_find(&subject_facts->facts, "proximity");
    Fact closed = {"proximity", "closed", out ? out->at : subject->since + wall_offset(), USEC_NEVER};
    change_subject(agent, subject_facts, &(Facts){&closed, 1}, false);
}

static void write_subject(Agent *agent, const Subject *subject) {
    store_put_subject(agent->store, &(StoredSubject){subject->user->uid, subject->name, subject->proximity,
                                                     subject->since + wall_offset()});
}

/* The store is told, so that a restart leaves the person who waits time to come back. */
static void renew_grace(Agent *agent, Subject *subject, usec_t now) {
    core_renew_grace(agent->core, subject, now);
    write_subject(agent, subject);
}

/* In the order in which they fell due, which matters after a time without an agent. False if one has to wait
 * for the store's lock, since it may fire a trigger. */
static bool advance_subjects(Agent *agent, usec_t now, usec_t offset) {
    for (;;) {
        SubjectFacts *expiring = heap_top(&agent->subjects->expiring);
        Subject *out = list_first(&agent->core->out_subjects, Subject, out);
        usec_t expires_at = expiring ? expiring->expires_at : USEC_NEVER;
        usec_t closes_at = out ? out->since + agent->core->policy.grace_usec + offset : USEC_NEVER;
        if (MIN(expires_at, closes_at) > now)
            return true;
        if (!transaction_lock(agent, now - offset))
            return false;
        if (expiring && expires_at <= closes_at)
            expire_facts(agent, expiring);
        else if (out && subject_is_awaited(out))
            renew_grace(agent, out, now - offset);
        else if (out)
            end_grace(agent, out);
    }
}

static usec_t expire_history(Agent *agent, usec_t now) {
    usec_t *oldest_at = &agent->subjects->oldest_change_at, kept_usec = agent->config.context_history_usec;
    usec_t longest_usec = kept_usec + kept_usec / HISTORY_SLACK_PART;
    if (*oldest_at > 0 && *oldest_at + longest_usec <= now) {
        *oldest_at = store_expire_changes(agent->store, now - kept_usec + 1);
        *oldest_at =
            *oldest_at > 0 ? MAX(*oldest_at, now - kept_usec + USEC_PER_SEC) : 0; /* if the store fails */
    }
    return *oldest_at > 0 ? *oldest_at + longest_usec : USEC_NEVER;
}

static void subjects_advance(Agent *agent, usec_t now) {
    Subjects *all = agent->subjects;
    usec_t offset = wall_offset(), wall_now = now + offset;
    if (!transaction_may_write(agent) || !advance_subjects(agent, wall_now, offset))
        return;
    usec_t next = watches_advance(agent, wall_now);
    next = MIN(next, expire_history(agent, wall_now));
    const SubjectFacts *expiring = heap_top(&all->expiring);
    next = MIN(next, expiring ? expiring->expires_at : USEC_NEVER);
    sd_event_source_set_time(all->timer, (uint64_t)next);
    sd_event_source_set_enabled(all->timer, next == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

static void subjects_write(Agent *agent, usec_t now) {
    list_foreach (Subject, subject, &agent->core->changed_subjects, changed) {
        events_note_context(agent, subject);
        write_subject(agent, subject);
    }
}

static void subjects_committed(Agent *agent, const Commit *commit, usec_t now) {
    if (commit->succeeded)
        core_release_subjects(agent->core);
}

/* The flush that follows does the work. */
static int on_timer(sd_event_source *source, uint64_t now, void *userdata) {
    return 0;
}

static void restore_fact(const StoredFact *stored, void *agent) {
    CLEANUP(fact_clear) Fact fact = {};
    if (fact_parse(stored->key, stored->value, &fact, &(Error){}) < 0)
        return;
    fact.at = stored->at;
    fact.expires_at = stored->expires_at;
    SubjectFacts *subject_facts = subject_facts_obtain(agent, stored->uid, stored->subject);
    hold_fact(agent, subject_facts, &fact);
    presence_want(agent, subject_facts->subject, fact.key);
}

static void restore_subject(const StoredSubject *subject, void *userdata) {
    Agent *agent = userdata;
    usec_t since = subject->since - wall_offset(), now = agent_now();
    core_restore_subject(agent->core, subject->uid, subject->name, subject->proximity, MIN(since, now));
}

static int subjects_restore(Agent *agent, Error *error) {
    Subjects *all = agent->subjects;
    all->expiring = HEAP_INIT(SubjectFacts, place, expires_before);
    int r = sd_event_add_time(agent->event, &all->timer, CLOCK_REALTIME, UINT64_MAX, 1, on_timer, NULL);
    if (r < 0)
        return error_errno(error, r, "cannot set a timer");
    if (store_visit_subjects(agent->store, restore_subject, agent) < 0)
        return store_read_error(agent->store, error);
    all->oldest_change_at = store_expire_changes(agent->store, 0);
    list_foreach (Subject, subject, &agent->core->out_subjects, out) {
        subject_facts_obtain(agent, subject->user->uid, subject->name);
    }
    return store_visit_facts(agent->store, restore_fact, agent) < 0 ? store_read_error(agent->store, error)
                                                                    : 0;
}

static void free_of_subject(void *item, void *userdata) {
    Subject *subject = item;
    if (subject->known)
        subject_facts_free(subject->known);
}

static void subjects_free(Agent *agent) {
    heap_clear(&agent->subjects->expiring);
    index_visit(&agent->core->subjects, free_of_subject, NULL);
    sd_event_source_disable_unref(agent->subjects->timer);
}

const Module subjects_module = {
    .state = {offsetof(Agent, subjects), sizeof(Subjects)},
    .restore = subjects_restore,
    .free = subjects_free,
    .advance = subjects_advance,
    .write = subjects_write,
    .committed = subjects_committed,
};
