#include "agent/situation.h"

#include "agent/events.h"
#include "agent/presence.h"
#include "agent/trigger.h"
#include "format/condition.h"
#include "format/units.h"
#include "store/facts.h"

/* Old changes leave the history in batches. */
#define HISTORY_SLACK_PART 60

static bool expires_before(const void *a, const void *b) {
    return ((const Situation *)a)->expires_at < ((const Situation *)b)->expires_at;
}

static bool due_before(const void *a, const void *b) {
    return ((const Watch *)a)->due_at < ((const Watch *)b)->due_at;
}

Situation *situation_obtain(Agent *agent, uid_t uid, const char *name) {
    Subject *subject = core_obtain_subject(agent->core, uid, name);
    if (!subject->driver) {
        Situation *situation = subject->driver = NEW(Situation);
        situation->subject = subject;
    }
    return subject->driver;
}

static void situation_free(Situation *situation) {
    for (size_t i = 0; i < situation->facts.count; i++)
        fact_clear(&situation->facts.items[i]);
    free(situation->facts.items);
    situation->subject->driver = NULL;
    free(situation);
}

void situation_collect(Agent *agent, Situation *situation) {
    Subject *subject = situation->subject;
    if (situation->facts.count > 0 || situation->watchers.count > 0)
        return;
    situation_free(situation);
    subject_collect(agent->core, subject);
}

static void hold_fact(Agent *agent, Situation *situation, const Fact *fact) {
    Facts *facts = &situation->facts;
    Fact *old = facts_find(facts, fact->key);
    if (old) {
        fact_clear(old);
        *old = facts->items[--facts->count];
    }
    if (*fact->value) {
        facts->items = must(reallocarray(facts->items, facts->count + 1, sizeof(Fact)));
        facts->items[facts->count++] =
            (Fact){string_copy(fact->key), string_copy(fact->value), fact->at, fact->expires_at, fact->fix};
    }
    situation->expires_at = USEC_NEVER;
    for (size_t i = 0; i < facts->count; i++)
        situation->expires_at = MIN(situation->expires_at, facts->items[i].expires_at);
    (situation->expires_at == USEC_NEVER ? heap_remove : heap_put)(&agent->situations->expiring, situation);
}

static void note_change(Agent *agent, const Subject *subject, const Fact *fact) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    if (agent->config.context_history_usec == 0)
        return;
    store_add_change(agent->store, &(StoredFact){subject->user->uid, subject->name, fact->key,
                                                 *fact->value ? fact->value : NULL, now});
    agent->situations->oldest_change_at = agent->situations->oldest_change_at ?: now;
}

static void keep_fact(Agent *agent, Situation *situation, const Fact *fact) {
    const Subject *subject = situation->subject;
    if (*fact->value || facts_find(&situation->facts, fact->key))
        store_put_fact(agent->store,
                       &(StoredFact){subject->user->uid, subject->name, fact->key,
                                     *fact->value ? fact->value : NULL, fact->at, fact->expires_at});
    hold_fact(agent, situation, fact);
}

/* The core holds it. It is also kept as a fact if it is to expire. */
static void set_proximity(Agent *agent, Situation *situation, const Fact *fact) {
    Subject *subject = situation->subject;
    int proximity = PROXIMITY_DISTANT;
    parse_choice(fact->value, proximity_names, &proximity, &(Error){});
    if (proximity != subject->proximity)
        note_change(agent, subject, fact);
    keep_fact(agent, situation, fact->expires_at == USEC_NEVER ? &(Fact){fact->key, ""} : fact);
    core_set_proximity(agent->core, subject->user->uid, subject->name, (Proximity)proximity, agent_now());
    if (proximity == PROXIMITY_CLOSED)
        watches_close(agent, subject);
}

void context_update(Agent *agent, uid_t uid, const char *subject, const Facts *facts) {
    Situation *situation = situation_obtain(agent, uid, subject);
    /* Keeps the situation while its watches close. */
    Watcher visitor = {};
    list_append(&situation->watchers, &visitor.link);
    json_auto_t *changed = json_array();
    usec_t now = clock_usec(CLOCK_REALTIME);
    for (const Fact *fact = facts->items; fact < facts->items + facts->count; fact++) {
        const Fact *old = facts_find(&situation->facts, fact->key);
        if (streq(fact->key, "proximity")) {
            set_proximity(agent, situation, fact);
        } else if (!old || old->at <= fact->at || old->at > now /* the clock was set back */) {
            if (!streq(old ? old->value : "", fact->value)) {
                note_change(agent, situation->subject, fact);
                json_array_append_new(changed, json_string(fact->key));
            }
            keep_fact(agent, situation, fact);
        }
    }
    if (json_array_size(changed) > 0) {
        /* Without the values, which would outlast an erased history. */
        events_add(agent->events, (Event){"context", uid, .subject = situation->subject->name,
                                          .details = json_pack("{s:O}", "keys", changed)});
        watches_judge(agent, situation);
    }
    triggers_judge(agent, uid, subject);
    list_remove(&situation->watchers, &visitor.link);
    situation_collect(agent, situation);
}

static void expire_fact(Agent *agent, const Situation *situation) {
    const Fact *fact = situation->facts.items;
    while (fact->expires_at != situation->expires_at)
        fact++;
    CLEANUP(freep) char *key = string_copy(fact->key);
    context_update(agent, situation->subject->user->uid, situation->subject->name,
                   &(Facts){&(Fact){key, "", fact->at, USEC_NEVER}, 1});
}

static usec_t expire_history(Agent *agent, usec_t now) {
    usec_t *oldest_at = &agent->situations->oldest_change_at, kept_usec = agent->config.context_history_usec;
    usec_t longest_usec = kept_usec + kept_usec / HISTORY_SLACK_PART;
    if (*oldest_at > 0 && *oldest_at + longest_usec <= now) {
        *oldest_at = store_expire_changes(agent->store, now - kept_usec + 1);
        *oldest_at =
            *oldest_at > 0 ? MAX(*oldest_at, now - kept_usec + USEC_PER_SEC) : 0; /* if the store fails */
    }
    return *oldest_at > 0 ? *oldest_at + longest_usec : USEC_NEVER;
}

void situations_advance(Agent *agent) {
    Situations *all = agent->situations;
    usec_t now = clock_usec(CLOCK_REALTIME);
    const Situation *situation;
    while ((situation = heap_top(&all->expiring)) && situation->expires_at <= now)
        expire_fact(agent, situation);
    Watch *watch;
    while ((watch = heap_top(&all->due)) && watch->due_at <= now)
        watch_judge(agent, watch);
    situation = heap_top(&all->expiring);
    usec_t next = expire_history(agent, now);
    next = MIN(next, MIN(situation ? situation->expires_at : USEC_NEVER, watch ? watch->due_at : USEC_NEVER));
    sd_event_source_set_time(all->timer, (uint64_t)next);
    sd_event_source_set_enabled(all->timer, next == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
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
    Situation *situation = situation_obtain(agent, stored->uid, stored->subject);
    hold_fact(agent, situation, &fact);
    presence_want(agent, situation->subject, fact.key);
}

int situations_open(Agent *agent) {
    Situations *all = agent->situations = NEW(Situations);
    all->expiring = HEAP_INIT(Situation, place, expires_before);
    all->due = HEAP_INIT(Watch, place, due_before);
    all->oldest_change_at = store_expire_changes(agent->store, 0);
    int r = sd_event_add_time(agent->event, &all->timer, CLOCK_REALTIME, UINT64_MAX, 1, on_timer, NULL);
    return r < 0 ? r : store_visit_facts(agent->store, restore_fact, agent);
}

static void free_of_subject(void *item, void *userdata) {
    Subject *subject = item;
    if (subject->driver)
        situation_free(subject->driver);
}

void situations_free(Agent *agent) {
    Situations *all = agent->situations;
    if (!all)
        return;
    for (Watch *watch;
         (watch = list_first(all->with_jobs.count > 0 ? &all->with_jobs : &all->lingering, Watch, link));)
        watch_free(agent, watch);
    heap_clear(&all->expiring);
    heap_clear(&all->due);
    index_visit(&agent->core->subjects, free_of_subject, NULL);
    sd_event_source_disable_unref(all->timer);
    free(TAKE(agent->situations));
}
