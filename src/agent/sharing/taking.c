#include "agent/sharing/taking.h"

#include "agent/context/erasure.h"
#include "agent/context/presence.h"
#include "agent/context/subject_facts.h"
#include "agent/fleet/stamps.h"
#include "format/condition.h"
#include "store/accounts.h"
#include "store/stamps.h"

static void take_account(Agent *agent, uid_t uid, const SharedFact *shared) {
    AccountTerms terms = shared_account_parse(shared->value);
    store_redo_begin(agent->store);
    store_put_account(agent->store, uid, shared->subject, terms);
    store_redo_end(agent->store);
    core_set_account(agent->core, uid, shared->subject, terms, agent_now());
}

/* Its proximity stays if that was set afterwards. */
static void take_closing(Agent *agent, uid_t uid, const SharedFact *closing) {
    SharedFact proximity = *closing;
    proximity.key = "proximity";
    bool resets = stamps_compare(agent, uid, &proximity) > 0;
    stamps_take(agent, uid, closing);
    if (resets)
        stamps_take(agent, uid, &proximity);
    context_close(agent, uid, closing->subject, (Closing){closing->at, .conditions = true, .resets = resets});
}

/* It was out for its whole grace, and this host hears of that only now. */
static void take_lapse(Agent *agent, uid_t uid, const SharedFact *out) {
    stamps_take(agent, uid, out);
    context_close(agent, uid, out->subject, (Closing){out->lapses_at, .resets = true});
}

/* Its grace runs from when it went out, as on the other hosts. */
static void backdate_grace(Agent *agent, uid_t uid, const SharedFact *out) {
    Subject *subject = core_find_subject(agent->core, uid, out->subject);
    if (subject && subject->proximity == PROXIMITY_OUT)
        subject->since = MIN(subject->since, out->lapses_at - agent->core->policy.grace_usec - wall_offset());
}

static void take_facts(Agent *agent, uid_t uid, const SharedFact *const *news, size_t count, usec_t now) {
    CLEANUP(facts_drop_all) Facts facts = {NEW_ARRAY(Fact, count)};
    const SharedFact *out = NULL;
    bool is_erased = false;
    for (size_t i = 0; i < count; i++) {
        const SharedFact *shared = news[i];
        Fact *fact = &facts.items[facts.count];
        stamps_take(agent, uid, shared);
        if (streq(shared->key, SHARED_ACCOUNT)) {
            take_account(agent, uid, shared);
        } else if (streq(shared->key, SHARED_ERASED)) {
            is_erased = true;
        } else if (fact_parse(shared->key, shared->expires_at > now ? shared->value : "", fact, &(Error){}) >=
                   0) {
            fact->at = MIN(shared->at, now);
            fact->expires_at = shared->expires_at;
            facts.count++;
            out = shared->lapses_at != USEC_NEVER ? shared : out;
        }
    }
    if (facts.count > 0)
        context_update(agent, uid, news[0]->subject, &facts);
    if (out)
        backdate_grace(agent, uid, out);
    /* Last, since the changes that come with it may have been made before it. */
    if (is_erased)
        erasure_erase_history(agent, uid, *news[0]->subject ? news[0]->subject : NULL);
    for (size_t i = 0; i < facts.count; i++)
        presence_review(agent, uid, news[0]->subject, facts.items[i].key);
}

bool take_changes(Agent *agent, uid_t uid, const SharedFact *facts, size_t count) {
    CLEANUP(freep) const SharedFact **news = NEW_ARRAY(const SharedFact *, count);
    size_t news_count = 0;
    usec_t now = clock_usec(CLOCK_REALTIME);
    for (const SharedFact *fact = facts; fact < facts + count; fact++) {
        if ((fact + 1 < facts + count && streq(fact->key, fact[1].key)) ||
            !stamps_cover(agent, uid, fact->key))
            continue;
        int order = stamps_compare(agent, uid, fact);
        if (order < 0)
            stamps_send_again(agent, uid, fact);
        if (order <= 0)
            continue;
        if (streq(fact->key, SHARED_CLOSED)) {
            take_closing(agent, uid, fact);
            return false;
        }
        if (shared_fact_has_lapsed(fact, now)) {
            take_lapse(agent, uid, fact);
            return false;
        }
        news[news_count++] = fact;
    }
    take_facts(agent, uid, news, news_count, now);
    return true;
}

static bool is_stamped(Agent *agent, uid_t uid, const char *subject, const char *key) {
    CLEANUP(freep) char *author = NULL;
    store_get_stamp(agent->store, uid, subject, key, &author);
    return author;
}

static void stamp_subject(void *item, void *agent) {
    const Subject *subject = item;
    for (size_t i = 0; subject->known && i < subject->known->facts.count; i++) {
        Fact *fact = &subject->known->facts.items[i];
        if (!is_stamped(agent, subject->user->uid, subject->name, fact->key))
            stamps_note(agent, subject->user->uid, subject->name, &(Facts){fact, 1});
    }
}

static void stamp_account(void *item, void *agent) {
    const Account *account = item;
    if (!account_terms_are_usual(account_terms(account)) &&
        !is_stamped(agent, account->user->uid, account->name, SHARED_ACCOUNT))
        stamps_note_key(agent, account->user->uid, account->name, SHARED_ACCOUNT, true);
}

void stamp_earlier_context(Agent *agent) {
    index_visit(&agent->core->subjects, stamp_subject, agent);
    index_visit(&agent->core->accounts, stamp_account, agent);
    stamps_set_complete(agent);
}
