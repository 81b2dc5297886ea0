/* Class, then --priority, then submission. In `priority` a job that is strictly higher in the first two
 * takes a slot from a lower one; in `fifo` it waits for a free one. */
#include "core/orders/priority.h"

#include "base/memory.h"
#include "core/order.h"

typedef struct PriorityOrder {
    Order order;
    Heap queue;
} PriorityOrder;

static Heap *queue_of(Order *order) {
    return &CONTAINER_OF(order, PriorityOrder, order)->queue;
}

bool priority_goes_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (job_compare_level(a, b) ?: COMPARE(b->id, a->id)) > 0;
}

static Order *create(const Policy *policy) {
    PriorityOrder *self = NEW(PriorityOrder);
    self->queue = HEAP_INIT(Job, queue_place, priority_goes_before);
    return &self->order;
}

static void destroy(Order *order) {
    heap_clear(queue_of(order));
    free(order);
}

static void enqueue(Order *order, Job *job, usec_t now) {
    heap_put(queue_of(order), job);
}

static void dequeue(Order *order, Job *job, usec_t now) {
    heap_remove(queue_of(order), job);
}

static Job *first(Order *order, usec_t now) {
    return heap_top(queue_of(order));
}

static bool before(Order *order, const Job *a, const Job *b, usec_t now) {
    return priority_goes_before(a, b);
}

static char *explain_fifo(Order *order, const Job *job, usec_t now) {
    return string_copy("Jobs start by --priority and then in the order of submission, and keep their slots.");
}

static char *explain_priority(Order *order, const Job *job, usec_t now) {
    return string_copy("Jobs go by the class of their proximity, then by --priority, then in the order of "
                       "submission. One that is higher in either of the first two takes a lower one's slot.");
}

static bool displaces(Order *order, const Job *waiting, const Job *seated, usec_t now) {
    return job_compare_level(waiting, seated) > 0;
}

static bool yields_before(Order *order, const Job *a, const Job *b, usec_t now) {
    return priority_goes_before(b, a);
}

#define QUEUE_HOOKS                                                                                          \
    .create = create, .destroy = destroy, .enqueue = enqueue, .dequeue = dequeue, .first = first,            \
    .before = before

const OrderType order_fifo = {
    .name = "fifo",
    QUEUE_HOOKS,
    .explain = explain_fifo,
};

const OrderType order_priority = {
    .name = "priority",
    QUEUE_HOOKS,
    .explain = explain_priority,
    .displaces = displaces,
    .yields_before = yields_before,
};
