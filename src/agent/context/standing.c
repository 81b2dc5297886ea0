#include "agent/context/standing.h"

#include "agent/context/subject_facts.h"
#include "agent/context/watch.h"
#include "format/units.h"

#define M_PER_KM 1000

static char *time_standing(const Condition *condition, const Watch *watch) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    if (condition->from == USEC_NEVER)
        return string_copy("no event is known");
    if (condition->proximity == PROXIMITY_DISTANT)
        return string_format("begins in %s, and is near %s before",
                             format_duration(MAX(condition->from - now, 0)).text,
                             format_duration(watch->lead_usec).text);
    if (condition->proximity == PROXIMITY_NEAR)
        return string_format("begins in %s", format_duration(MAX(condition->from - now, 0)).text);
    if (condition->until == USEC_NEVER)
        return string_copy("has begun");
    return string_format("ends in %s", format_duration(MAX(condition->until - now, 0)).text);
}

static char *location_standing(const Condition *condition, const SubjectFacts *own,
                               const SubjectFacts *other) {
    const Fact *here = facts_find(&own->facts, "location"),
               *there = other ? facts_find(&other->facts, "location") : NULL;
    if (!here || (other && !there))
        return string_format("the location of %s is not known", (here ? other : own)->subject->name);
    double metres = distance_m(&here->fix, there ? &there->fix : &condition->centre);
    const char *turn = condition->approach.receding ? ", having turned away" : "";
    return metres < M_PER_KM ? string_format("%.0f m from it%s", metres, turn)
                             : string_format("%.1f km from it%s", metres / M_PER_KM, turn);
}

static char *standing(const Watch *watch, size_t index) {
    const Condition *condition = &watch->conditions[index];
    const SubjectFacts *own = watch->window->subject->known;
    if (condition->dimension <= DIMENSION_CALENDAR)
        return time_standing(condition, watch);
    if (condition->dimension <= DIMENSION_BESIDE)
        return location_standing(condition, own, watch->watchers[index].subject_facts);
    const Fact *fact = facts_find(&own->facts, condition->key);
    return string_format("%s is %s", condition->key, fact ? fact->value : "not known");
}

json_t *job_conditions(const Job *job, const Spec *spec) {
    const Watch *watch = job && job->window ? job->window->watch : NULL;
    /* While the store cannot be written, its conditions may be those from before a `nigh set`. */
    if (watch && watch->count != spec->when.count)
        watch = NULL;
    json_t *list = json_array();
    for (size_t i = 0; i < spec->when.count; i++) {
        CLEANUP(freep) char *reason = watch ? standing(watch, i) : NULL;
        const char *proximity =
            watch ? proximity_names[proximity_after(watch->window->proximity, watch->conditions[i].proximity)]
                  : NULL;
        json_t *item = json_object();
        json_put_bytes(item, "when", spec->when.items[i]);
        json_put_bytes(item, "proximity", proximity);
        json_put_bytes(item, "reason", reason);
        json_array_append_new(list, item);
    }
    return list;
}
