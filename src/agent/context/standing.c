#include "agent/context/standing.h"

#include "agent/context/subject_facts.h"
#include "agent/context/watch.h"
#include "format/condition.h"
#include "format/units.h"

#define M_PER_KM 1000

/* The lead is 0 where it is not known. */
static char *time_standing(const Condition *condition, usec_t lead_usec) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    if (condition->from == USEC_NEVER)
        return string_copy("no event is known");
    if (condition->proximity == PROXIMITY_DISTANT && lead_usec > 0)
        return string_format("begins in %s, and is near %s before",
                             format_duration(MAX(condition->from - now, 0)).text,
                             format_duration(lead_usec).text);
    if (condition->proximity == PROXIMITY_DISTANT || condition->proximity == PROXIMITY_NEAR)
        return string_format("begins in %s", format_duration(MAX(condition->from - now, 0)).text);
    if (condition->until == USEC_NEVER)
        return string_copy("has begun");
    return string_format("ends in %s", format_duration(MAX(condition->until - now, 0)).text);
}

static char *location_standing(const Condition *condition, const char *subject, const Circumstances *known) {
    const Fact *here = facts_find(known->facts, "location"), *there = facts_find(known->others, "location");
    if (!here || (condition->dimension == DIMENSION_BESIDE && !there))
        return string_format("the location of %s is not known", here ? condition->text : subject);
    double metres = distance_m(&here->fix, there ? &there->fix : &condition->centre);
    const char *turn = condition->approach.receding ? ", having turned away" : "";
    return metres < M_PER_KM ? string_format("%.0f m from it%s", metres, turn)
                             : string_format("%.1f km from it%s", metres / M_PER_KM, turn);
}

static char *standing(const Condition *condition, const char *subject, const Circumstances *known) {
    if (condition->dimension <= DIMENSION_CALENDAR)
        return time_standing(condition, known->lead_usec);
    if (condition->dimension <= DIMENSION_BESIDE)
        return location_standing(condition, subject, known);
    const Fact *fact = facts_find(known->facts, condition->key);
    return string_format("%s is %s", condition->key, fact ? fact->value : "not known");
}

/* Takes the reason, which is NULL for a condition that is not followed. */
static void add_condition(json_t *list, const char *when, Proximity proximity, char *reason) {
    json_t *item = json_object();
    json_put_bytes(item, "when", when);
    json_put_bytes(item, "proximity", reason ? proximity_names[proximity] : NULL);
    json_put_bytes(item, "reason", reason);
    json_array_append_new(list, item);
    free(reason);
}

json_t *job_conditions(const Job *job, const Spec *spec) {
    const Watch *watch = job && job->window ? job->window->watch : NULL;
    json_t *list = json_array();
    for (size_t i = 0; i < spec->when.count; i++) {
        /* While the store cannot be written, its conditions may be those from before a `nigh set`. */
        if (!watch || watch->count != spec->when.count) {
            add_condition(list, spec->when.items[i], PROXIMITY_DISTANT, NULL);
            continue;
        }
        const Subject *subject = watch->window->subject;
        const SubjectFacts *other = watch->watchers[i].subject_facts;
        Circumstances known = {&subject->known->facts, other ? &other->facts : NULL,
                               .lead_usec = watch->lead_usec};
        add_condition(list, spec->when.items[i],
                      proximity_after(watch->window->proximity, watch->conditions[i].proximity),
                      standing(&watch->conditions[i], subject->name, &known));
    }
    return list;
}

json_t *fleet_job_conditions(const Agent *agent, uid_t uid, const Spec *spec, Proximity window) {
    const char *subject = spec->subject ?: SPEC_OWN_SUBJECT;
    json_t *list = json_array();
    for (size_t i = 0; i < spec->when.count; i++) {
        CLEANUP(condition_clear) Condition condition = {};
        Circumstances known = {facts_of_subject(agent, uid, subject), .now = clock_usec(CLOCK_REALTIME)};
        if (condition_parse(spec->when.items[i], known.now, &condition, &(Error){}) < 0) {
            add_condition(list, spec->when.items[i], window, NULL);
            continue;
        }
        if (condition.dimension == DIMENSION_BESIDE)
            known.others = facts_of_subject(agent, uid, condition.text);
        condition_resume(&condition, window);
        condition_judge(&condition, &known);
        /* None is farther than the window, which the dispatcher has judged with the job's lead. */
        add_condition(list, spec->when.items[i], MIN(proximity_after(window, condition.proximity), window),
                      standing(&condition, subject, &known));
    }
    return list;
}
