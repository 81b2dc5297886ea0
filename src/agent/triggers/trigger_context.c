#include "agent/triggers/trigger_context.h"

#include "agent/access/owners.h"
#include "agent/context/presence.h"
#include "agent/context/subject_facts.h"
#include "agent/triggers/trigger_fire.h"

/* The occurrence that is stored for as long as the condition goes on holding. */
#define HOLDING "holding"

struct Interest {
    uid_t uid;
    char *subject;
    List listeners;
};

int interest_compare(const void *a, const void *b) {
    const Interest *first = a, *second = b;
    return COMPARE(first->uid, second->uid) ?: strcmp(first->subject, second->subject);
}

/* A reading that wavers about its threshold, or a fix that has expired, is not a departure. */
static bool still_holds(const Condition *condition, const Circumstances *circumstances) {
    if (condition->dimension <= DIMENSION_BESIDE)
        return !facts_find(circumstances->facts, "location") ||
               (condition->dimension == DIMENSION_BESIDE && !facts_find(circumstances->others, "location"));
    return condition->relation > RELATION_UNEQUAL && condition->proximity == PROXIMITY_NEAR;
}

static bool holds(Trigger *trigger, bool held) {
    const Agent *agent = trigger->agent;
    if (trigger->on_proximity) {
        const Subject *subject = core_find_subject(agent->core, trigger->uid, trigger->subject);
        return (subject ? subject->proximity : PROXIMITY_DISTANT) == trigger->proximity;
    }
    Condition *condition = &trigger->condition;
    Circumstances circumstances = {facts_of_subject(agent, trigger->uid, trigger->subject),
                                   condition->dimension == DIMENSION_BESIDE
                                       ? facts_of_subject(agent, trigger->uid, condition->text)
                                       : NULL,
                                   clock_usec(CLOCK_REALTIME)};
    if (held)
        condition_resume(condition, PROXIMITY_IN);
    condition_judge(condition, &circumstances);
    return condition->proximity == PROXIMITY_IN || (held && still_holds(condition, &circumstances));
}

static void judge(Trigger *trigger, bool may_fire) {
    Agent *agent = trigger->agent;
    bool held = store_has_occurrence(agent->store, trigger_key(trigger), HOLDING);
    /* An agent that is leaving takes no job, so the next one fires for it. */
    if (holds(trigger, held) == held || (!held && may_fire && agent->leaving != LEAVING_NO))
        return;
    agent->triggers->unsaved = true;
    if (held) {
        store_drop_occurrences(agent->store, trigger_key(trigger), USEC_NEVER);
        return;
    }
    store_put_occurrence(agent->store, trigger_key(trigger), HOLDING, USEC_NEVER);
    if (!may_fire || trigger_fire(trigger, NULL)) {
        trigger->retry_usec = 0;
        return;
    }
    store_drop_occurrences(agent->store, trigger_key(trigger), USEC_NEVER);
    trigger_retry_later(trigger);
}

void trigger_judge(Trigger *trigger) {
    judge(trigger, true);
}

void triggers_judge(Agent *agent, uid_t uid, const char *subject) {
    const Interest *interest = index_find(&agent->triggers->interests, &(Interest){uid, (char *)subject});
    if (!interest)
        return;
    list_foreach (Listener, listener, &interest->listeners, link) {
        judge(listener->trigger, true);
    }
}

static void listen_to(Trigger *trigger, Listener *listener, char *subject) {
    Index *interests = &trigger->agent->triggers->interests;
    Interest *interest = index_find(interests, &(Interest){trigger->uid, subject});
    if (!interest) {
        interest = NEW(Interest);
        *interest = (Interest){trigger->uid, string_copy(subject)};
        index_add(interests, interest);
    }
    *listener = (Listener){trigger, interest};
    list_append(&interest->listeners, &listener->link);
}

void trigger_listen(Trigger *trigger, bool is_new) {
    Agent *agent = trigger->agent;
    owner_set_needed(agent, trigger->uid, true);
    listen_to(trigger, &trigger->listeners[0], trigger->subject);
    if (trigger->condition.dimension == DIMENSION_BESIDE)
        listen_to(trigger, &trigger->listeners[1], trigger->condition.text);
    judge(trigger, !is_new);
    if (trigger->condition.dimension == DIMENSION_ENVIRONMENT) {
        SubjectFacts *subject_facts = subject_facts_obtain(agent, trigger->uid, trigger->subject);
        presence_want(agent, subject_facts->subject, trigger->condition.key);
        subject_facts_collect(agent, subject_facts);
    }
}

void trigger_unlisten(Trigger *trigger) {
    if (trigger->listeners[0].interest)
        owner_set_needed(trigger->agent, trigger->uid, false);
    for (size_t i = 0; i < COUNT_OF(trigger->listeners); i++) {
        Interest *interest = TAKE(trigger->listeners[i].interest);
        if (!interest)
            continue;
        list_remove(&interest->listeners, &trigger->listeners[i].link);
        if (interest->listeners.count > 0)
            continue;
        index_remove(&trigger->agent->triggers->interests, interest);
        free(interest->subject);
        free(interest);
    }
}
