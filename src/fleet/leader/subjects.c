#include "fleet/leader/subjects.h"

#include "fleet/leader/internal.h"
#include "fleet/leader/windows.h"
#include "format/condition.h"
#include "format/shared_fact.h"

/* The stamps of removed keys are kept until their subject has been left alone for this long. */
#define REVIEW_USEC USEC_PER_HOUR

typedef struct Subjects {
    Index known;
    Heap due;
    /* Graces that ended before a rebuild. Their jobs close once they are loaded. */
    SharedFact *lapses;
    size_t lapse_count;
} Subjects;

extern const Extension subjects_extension;

static Subjects *subjects_of(const Leader *leader) {
    return leader_state(leader, &subjects_extension);
}

static int known_compare(const void *first, const void *second) {
    const Known *a = first, *b = second;
    return COMPARE(a->uid, b->uid) ?: strcmp(a->name, b->name);
}

static usec_t due_at(const Known *known) {
    return MIN(known->expires_at, known->review_at);
}

static bool due_before(const void *a, const void *b) {
    return due_at(a) < due_at(b);
}

static void known_free(void *item) {
    Known *known = item;
    facts_drop_all(&known->facts);
    json_decref(known->stamps);
    free(known->name);
    free(known);
}

Known *known_obtain(Leader *leader, uint32_t uid, const char *name, usec_t now) {
    Subjects *self = subjects_of(leader);
    Known *known = index_find(&self->known, &(Known){uid, (char *)name});
    if (!known) {
        known = NEW(Known);
        *known = (Known){uid, string_copy(name), .stamps = must(json_object()), .expires_at = USEC_NEVER};
        index_add(&self->known, known);
    }
    known->review_at = now + leader->core->wall_offset_usec + REVIEW_USEC;
    heap_put(&self->due, known);
    return known;
}

/* The same change counts again, since a rebuild may have loaded it before its effects were stored. */
static bool is_outdated(const Known *known, const char *key, const SharedFact *fact) {
    const json_t *latest = json_object_get(known->stamps, key);
    return latest && shared_fact_compare(fact, json_integer_value(json_array_get(latest, 0)),
                                         json_string_value(json_array_get(latest, 1)) ?: "") < 0;
}

static void hold(Leader *leader, Known *known, const Fact *fact) {
    known->expires_at = facts_put(&known->facts, fact);
    heap_put(&subjects_of(leader)->due, known);
}

static void close_subject(Leader *leader, const Known *known, Closing closing, bool resets, usec_t now) {
    Core *core = leader->core;
    windows_note_closing(leader, known->uid, known->name, closing, now);
    Subject *subject = core_find_subject(core, known->uid, known->name);
    if (!subject)
        return;
    bool is_whole = resets;
    list_foreach (Window, window, &subject->windows, of_subject) {
        is_whole &= window->own ||
                    closing_reaches(closing, window->job_id, window->opened_at + core->wall_offset_usec);
    }
    if (is_whole) {
        core_set_proximity(core, known->uid, known->name, PROXIMITY_CLOSED, now);
        return;
    }
    list_foreach (Window, window, &subject->windows, of_subject) {
        if (!window->own &&
            closing_reaches(closing, window->job_id, window->opened_at + core->wall_offset_usec))
            core_close_follower(core, window, now);
    }
}

static void close_lapsed(Leader *leader, const SharedFact *out, usec_t now) {
    const Known *known = known_obtain(leader, leader_uid(leader, out->user), out->subject, now);
    close_subject(leader, known, (Closing){JOB_ID_MAX, out->lapses_at}, false, now);
}

/* The core holds it, and ends a grace by itself. It is kept as a fact only if it expires. */
static void take_proximity(Leader *leader, Known *known, const SharedFact *shared, usec_t now) {
    Core *core = leader->core;
    usec_t offset = core->wall_offset_usec;
    int named = name_index(proximity_names, shared->value);
    bool holds = named >= 0 && named != PROXIMITY_CLOSED && shared_fact_over_at(shared) > now + offset;
    Proximity proximity = holds ? (Proximity)named : PROXIMITY_DISTANT;
    bool expires = holds && shared->expires_at < shared->lapses_at;
    hold(leader, known, &(Fact){shared->key, expires ? shared->value : "", shared->at, shared->expires_at});
    usec_t since = proximity == PROXIMITY_OUT ? shared->lapses_at - core->policy.grace_usec : shared->at;
    since = MIN(CLAMP(since, 0, TIME_MAX_USEC) - offset, now);
    if (leader->stage == STAGE_BEGINNING) {
        if (holds)
            core_restore_subject(core, known->uid, known->name, proximity, since);
        return;
    }
    if (shared_fact_has_lapsed(shared, now + offset))
        close_lapsed(leader, shared, now);
    core_set_proximity(core, known->uid, known->name, proximity, now);
    if (proximity == PROXIMITY_OUT)
        core_find_subject(core, known->uid, known->name)->since = since;
    if (proximity == PROXIMITY_IN)
        windows_note_arrival(leader, known->uid, known->name, now);
}

/* Returns the subject if its watches have to be judged. */
static Known *take_fact(Leader *leader, const SharedFact *shared, Closing closing, usec_t now) {
    Known *known = known_obtain(leader, leader_uid(leader, shared->user), shared->subject, now);
    if (is_outdated(known, shared->key, shared))
        return NULL;
    json_object_set_new(known->stamps, shared->key,
                        json_pack("[I,s]", (json_int_t)shared->stamp, shared->author));
    CLEANUP(fact_clear) Fact fact = {};
    bool has_expired = shared->expires_at <= now + leader->core->wall_offset_usec;
    if (streq(shared->key, SHARED_ACCOUNT)) {
        core_set_account(leader->core, known->uid, known->name, shared_account_parse(shared->value), now);
    } else if (streq(shared->key, SHARED_CLOSED)) {
        watches_close(leader, known, closing, now);
        close_subject(leader, known, closing, !is_outdated(known, "proximity", shared), now);
    } else if (streq(shared->key, "proximity")) {
        take_proximity(leader, known, shared, now);
    } else if (fact_parse(shared->key, has_expired ? "" : shared->value, &fact, &(Error){}) >= 0) {
        fact.at = shared->at;
        fact.expires_at = shared->expires_at;
        hold(leader, known, &fact);
        return known;
    }
    return NULL;
}

/* Its rows are sorted by subject, and those of one subject count as one event. */
static bool take_message(Leader *leader, Message *message, usec_t now) {
    JobId through = (JobId)json_clamped(message->body, "through", JOB_ID_MAX);
    if (through > 0 && leader_is_loading_through(leader, through))
        return false;
    const json_t *rows = json_object_get(message->body, "rows");
    const Known *changed = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        CLEANUP(shared_fact_clear) SharedFact shared = {};
        if (shared_fact_decrypt(&leader->session->membership.key, row, &shared) < 0)
            continue;
        /* Ids tell which jobs came before it, whatever the clocks say, unless it was held up on its way. */
        Closing closing = {through, json_is_true(json_object_get(row, "late")) ? shared.at : USEC_NEVER};
        const Known *known = take_fact(leader, &shared, closing, now);
        if (known && changed && known != changed)
            watches_judge(leader, changed, now);
        changed = known ?: changed;
    }
    if (changed)
        watches_judge(leader, changed, now);
    return true;
}

static void subjects_restore(Leader *leader, const json_t *tables, usec_t now) {
    Subjects *self = subjects_of(leader);
    self->known.compare = known_compare;
    self->due = HEAP_INIT(Known, place, due_before);
    const json_t *rows = json_object_get(json_object_get(tables, "context"), "facts");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        SharedFact shared = {};
        if (shared_fact_decrypt(&leader->session->membership.key, json_array_get(rows, i), &shared) < 0)
            continue;
        take_fact(leader, &shared, (Closing){}, now);
        if (shared_fact_has_lapsed(&shared, now + leader->core->wall_offset_usec)) {
            GROW(self->lapses, self->lapse_count);
            self->lapses[self->lapse_count++] = shared;
        } else {
            shared_fact_clear(&shared);
        }
    }
}

/* Those that were given together go together. */
static void expire(Leader *leader, Known *known, usec_t now) {
    for (usec_t at = known->expires_at; known->expires_at == at;) {
        const Fact *fact = known->facts.items;
        while (fact->expires_at != at)
            fact++;
        CLEANUP(freep) char *key = string_copy(fact->key);
        hold(leader, known, &(Fact){key, ""});
        if (streq(key, "proximity"))
            core_set_proximity(leader->core, known->uid, known->name, PROXIMITY_DISTANT, now);
    }
    watches_judge(leader, known, now);
}

static void review(Leader *leader, Known *known, usec_t wall_now) {
    Subjects *self = subjects_of(leader);
    const Subject *subject = core_find_subject(leader->core, known->uid, known->name);
    bool is_elsewhere = subject && subject->proximity != PROXIMITY_DISTANT;
    const char *key;
    json_t *stamp;
    void *next;
    json_object_foreach_safe(known->stamps, next, key, stamp) if (!facts_find(&known->facts, key) &&
                                                                  !(is_elsewhere && streq(key, "proximity")))
        json_object_del(known->stamps, key);
    known->review_at = wall_now + REVIEW_USEC;
    heap_put(&self->due, known);
    if (json_object_size(known->stamps) > 0 || known->watchers.count > 0)
        return;
    heap_remove(&self->due, known);
    index_remove(&self->known, known);
    known_free(known);
}

static void drop_lapses(Subjects *self) {
    for (; self->lapse_count > 0; self->lapse_count--)
        shared_fact_clear(&self->lapses[self->lapse_count - 1]);
    free(TAKE(self->lapses));
}

static usec_t subjects_advance(Leader *leader, usec_t now) {
    Subjects *self = subjects_of(leader);
    usec_t offset = leader->core->wall_offset_usec;
    for (size_t i = 0; i < self->lapse_count; i++)
        close_lapsed(leader, &self->lapses[i], now);
    drop_lapses(self);
    Known *known;
    while ((known = heap_top(&self->due)) && due_at(known) <= now + offset) {
        if (known->expires_at <= now + offset)
            expire(leader, known, now);
        else
            review(leader, known, now + offset);
    }
    return known ? due_at(known) - offset : USEC_NEVER;
}

static void subjects_free(Leader *leader) {
    Subjects *self = subjects_of(leader);
    drop_lapses(self);
    heap_clear(&self->due);
    index_clear(&self->known, known_free);
}

const Extension subjects_extension = {
    .state_size = sizeof(Subjects),
    .kinds = (const MessageKind[]){{"context", take_message, LANE_CONTEXT}, {}},
    .restore = subjects_restore,
    .advance = subjects_advance,
    .free = subjects_free,
};
