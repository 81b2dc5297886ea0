#include "agent/services/traffic_context.h"

#include "agent/context/subject_facts.h"
#include "agent/state/transaction.h"
#include "base/memory.h"
#include "format/condition.h"

typedef struct TrafficSubject {
    uid_t uid;
    char *name;
    size_t sources, active;
    Link of_changed;
} TrafficSubject;

static int subject_compare(const void *a, const void *b) {
    const TrafficSubject *first = a, *second = b;
    return COMPARE(first->uid, second->uid) ?: strcmp(first->name, second->name);
}

static void subject_free(void *item) {
    TrafficSubject *subject = item;
    free(subject->name);
    free(subject);
}

void traffic_init(TrafficContext *traffic) {
    *traffic = (TrafficContext){.subjects.compare = subject_compare};
}

void traffic_clear(TrafficContext *traffic) {
    index_clear(&traffic->subjects, subject_free);
    traffic_init(traffic);
}

size_t traffic_count_sources(const TrafficContext *traffic, uid_t uid, const char *name) {
    const TrafficSubject *subject = index_find(&traffic->subjects, &(TrafficSubject){uid, (char *)name});
    return subject ? subject->sources : 0;
}

void traffic_join(TrafficContext *traffic, TrafficSource *source, uid_t uid, const char *name) {
    TrafficSubject *subject = index_find(&traffic->subjects, &(TrafficSubject){uid, (char *)name});
    if (!subject) {
        subject = NEW(TrafficSubject);
        *subject = (TrafficSubject){uid, string_copy(name)};
        index_add(&traffic->subjects, subject);
    }
    subject->sources++;
    *source = (TrafficSource){subject};
    list_append(&traffic->changed, &subject->of_changed);
}

void traffic_set(TrafficContext *traffic, TrafficSource *source, bool is_active) {
    if (source->is_active == is_active)
        return;
    source->is_active = is_active;
    source->subject->active += is_active ? 1 : (size_t)-1;
    list_append(&traffic->changed, &source->subject->of_changed);
}

void traffic_leave(TrafficContext *traffic, TrafficSource *source) {
    if (!source->subject)
        return;
    traffic_set(traffic, source, false);
    source->subject->sources--;
    list_append(&traffic->changed, &source->subject->of_changed);
    source->subject = NULL;
}

static const char *told_value(Agent *agent, const TrafficSubject *subject) {
    const Fact *held = facts_find(facts_of_subject(agent, subject->uid, subject->name), TRAFFIC_KEY);
    return held ? held->value : "";
}

bool traffic_was_active(Agent *agent, const TrafficSource *source) {
    return source->subject && streq(told_value(agent, source->subject), "active");
}

static bool tell_subject(Agent *agent, const TrafficSubject *subject, usec_t now) {
    char *value = subject->sources == 0 ? "" : subject->active > 0 ? "active" : "idle";
    if (streq(told_value(agent, subject), value))
        return true;
    if (!transaction_may_write(agent) || !transaction_lock(agent, now))
        return false;
    Fact fact = {TRAFFIC_KEY, value, now + wall_offset(), USEC_NEVER};
    context_update(agent, subject->uid, subject->name, &(Facts){&fact, 1});
    return true;
}

void traffic_tell(Agent *agent, TrafficContext *traffic, usec_t now) {
    list_foreach (TrafficSubject, subject, &traffic->changed, of_changed) {
        if (!tell_subject(agent, subject, now))
            return;
        list_remove(&traffic->changed, &subject->of_changed);
        if (subject->sources > 0)
            continue;
        index_remove(&traffic->subjects, subject);
        subject_free(subject);
    }
}
