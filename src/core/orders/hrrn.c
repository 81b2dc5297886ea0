/* Highest response ratio next, without preemption.
 *
 * Jobs of one kind, --estimate and level have one predicted service time, so of such a group only the job
 * that has waited longest can be next, and a new prediction is one change however many are queued. */
#include "base/memory.h"
#include "core/orders/ratio.h"
#include "core/orders/tournament.h"

enum {
    HRRN_BOOST
};

/* One kind can have any number of estimates. Past this many, its groups take it in turns to be updated. */
#define UPDATES_MAX 32

typedef struct Family {
    const Kind *kind;
    List groups;
    Link stale;
} Family;

/* A waiting job's Job.order_data. Its Job.rank is the time from which it counts as having waited. */
typedef struct Group {
    Family *family;
    usec_t estimate_usec;
    int class, priority;
    Heap jobs;
    Entrant entrant;
    Link of_family;
} Group;

typedef struct HrrnOrder {
    Order order;
    Index families, groups;
    List stale; /* the families of which the predictor may have learned more */
    Tournament tournament;
} HrrnOrder;

static HrrnOrder *self_of(Order *order) {
    return CONTAINER_OF(order, HrrnOrder, order);
}

static int family_compare(const void *a, const void *b) {
    return COMPARE((uintptr_t)((const Family *)a)->kind, (uintptr_t)((const Family *)b)->kind);
}

static int group_compare(const void *first, const void *second) {
    const Group *a = first, *b = second;
    return family_compare(a->family, b->family)
               ?: COMPARE(a->estimate_usec, b->estimate_usec)
               ?: COMPARE(a->class, b->class) ?: COMPARE(a->priority, b->priority);
}

static bool waited_longer(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (COMPARE(a->rank, b->rank) ?: COMPARE(a->id, b->id)) < 0;
}

static void group_free(void *item) {
    heap_clear(&((Group *)item)->jobs);
    free(item);
}

static Order *create(const Policy *policy) {
    HrrnOrder *self = NEW(HrrnOrder);
    self->families.compare = family_compare;
    self->groups.compare = group_compare;
    return &self->order;
}

static void destroy(Order *order) {
    HrrnOrder *self = self_of(order);
    index_clear(&self->groups, group_free);
    index_clear(&self->families, free);
    tournament_clear(&self->tournament);
    free(self);
}

static Group *group_obtain(HrrnOrder *self, const Job *job) {
    Family *family = index_find(&self->families, &(Family){.kind = job->kind});
    if (!family) {
        family = NEW(Family);
        family->kind = job->kind;
        index_add(&self->families, family);
    }
    Group wanted = {family, job->terms.estimate_usec, job->class, job->terms.priority,
                    HEAP_INIT(Job, queue_place, waited_longer)};
    Group *group = index_find(&self->groups, &wanted);
    if (!group) {
        group = NEW(Group);
        *group = wanted;
        index_add(&self->groups, group);
        list_append(&family->groups, &group->of_family);
    }
    return group;
}

static void group_drop(HrrnOrder *self, Group *group) {
    Family *family = group->family;
    tournament_remove(&self->tournament, &group->entrant);
    index_remove(&self->groups, group);
    list_remove(&family->groups, &group->of_family);
    group_free(group);
    if (family->groups.count > 0)
        return;
    index_remove(&self->families, family);
    list_remove(&self->stale, &family->stale);
    free(family);
}

static void group_update(HrrnOrder *self, Group *group) {
    Job *job = heap_top(&group->jobs);
    group->entrant.job = job;
    group->entrant.waits_since = (usec_t)job->rank;
    group->entrant.service_usec = MAX(predict_service_usec(job, 0), 1);
    tournament_put(&self->tournament, &group->entrant);
}

static void enqueue(Order *order, Job *job, usec_t now) {
    Group *group = job->order_data = group_obtain(self_of(order), job);
    job->rank = (double)(now - job_waited_usec(job, now));
    heap_put(&group->jobs, job);
    if (heap_top(&group->jobs) == job)
        group_update(self_of(order), group);
}

static void dequeue(Order *order, Job *job, usec_t now) {
    Group *group = TAKE(job->order_data);
    heap_remove(&group->jobs, job);
    if (group->jobs.count == 0)
        group_drop(self_of(order), group);
    else if (group->entrant.job == job)
        group_update(self_of(order), group);
}

static void begin(Order *order, usec_t now) {
    HrrnOrder *self = self_of(order);
    list_foreach (Family, family, &self->stale, stale) {
        for (size_t left = MIN(family->groups.count, UPDATES_MAX); left > 0; left--) {
            Group *group = list_first(&family->groups, Group, of_family);
            list_remove(&family->groups, &group->of_family);
            list_append(&family->groups, &group->of_family);
            group_update(self, group);
        }
        list_remove(&self->stale, &family->stale);
    }
}

static Job *first(Order *order, usec_t now) {
    const Entrant *winner = tournament_winner(&self_of(order)->tournament, now);
    return winner ? winner->job : NULL;
}

static Entrant entrant_of(const Job *job) {
    const Group *group = job->order_data;
    return (Entrant){(Job *)job, (usec_t)job->rank, group->entrant.service_usec};
}

static bool before(Order *order, const Job *a, const Job *b, usec_t now) {
    Entrant of_a = entrant_of(a), of_b = entrant_of(b);
    return entrant_beats(&of_a, &of_b, now);
}

static double boost_of(const Order *order) {
    return order->core->policy.parameters[HRRN_BOOST];
}

static void seat(Order *order, Job *job, usec_t now) {
    ratio_scale_weight(order, job, boost_of(order), now);
}

/* The predictor hears of an attempt's end only after this. */
static void unseat(Order *order, Job *job, usec_t now) {
    HrrnOrder *self = self_of(order);
    Family *family = index_find(&self->families, &(Family){.kind = job->kind});
    if (family)
        list_append(&self->stale, &family->stale);
}

static usec_t end(Order *order, usec_t now) {
    return ratio_review_weights(order, boost_of(order), now);
}

static char *explain(Order *order, const Job *job, usec_t now) {
    CLEANUP(freep) char *ratio = ratio_explain(job, now);
    return string_format("%s Among jobs of one --priority the highest ratio starts next and keeps its slot. "
                         "The ratio also multiplies its weight, by at most %g.",
                         ratio, boost_of(order));
}

const OrderType order_hrrn = {
    .name = "hrrn",
    .parameters = (const OrderParameter[]){[HRRN_BOOST] = RATIO_BOOST_PARAMETER, {}},
    .create = create,
    .destroy = destroy,
    .enqueue = enqueue,
    .dequeue = dequeue,
    .first = first,
    .before = before,
    .seat = seat,
    .unseat = unseat,
    .begin = begin,
    .end = end,
    .explain = explain,
};
