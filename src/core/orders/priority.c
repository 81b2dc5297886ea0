/* Class, then --priority, then the shares of a user's accounts, then submission. In `priority` a job that is
 * strictly higher in the first two takes a slot from a lower one; in `fifo` it waits for a free one. */
#include "core/orders/priority.h"

#include "base/memory.h"
#include "core/account_queue.h"
#include "core/need.h"
#include "core/order.h"

/* It exists while the user has waiting jobs. */
typedef struct UserQueue {
    AccountQueue plain, windowed;
    Link of_order;
} UserQueue;

typedef struct PriorityOrder {
    Order order;
    List queues;
} PriorityOrder;

static List *queues_of(Order *order) {
    return &CONTAINER_OF(order, PriorityOrder, order)->queues;
}

bool priority_goes_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (job_compare_level(a, b) ?: COMPARE(b->id, a->id)) > 0;
}

/* Against jobs outside its line, a plain job for which a person waits is in. */
static int compare_level(const Order *order, const Job *a, const Job *b) {
    if (a->user == b->user && !job_need_window(a) && !job_need_window(b))
        return job_compare_level(a, b);
    int64_t in = order->core->policy.rows[PROXIMITY_IN].class;
    return COMPARE(job_leads_awaited(a) ? in : a->class, job_leads_awaited(b) ? in : b->class)
               ?: COMPARE(a->terms.priority, b->terms.priority);
}

static bool before(Order *order, const Job *a, const Job *b, usec_t now) {
    int by_account = a->user == b->user ? COMPARE(b->account->standing, a->account->standing) : 0;
    return (compare_level(order, a, b) ?: by_account ?: COMPARE(b->id, a->id)) > 0;
}

static AccountQueue *queue_of(const Job *job) {
    UserQueue *queue = job->user->order_data;
    return job_need_window(job) ? &queue->windowed : &queue->plain;
}

static Job *user_first(Order *order, const UserQueue *queue, usec_t now) {
    Job *plain = account_queue_top(&queue->plain), *windowed = account_queue_top(&queue->windowed);
    return !windowed || (plain && before(order, plain, windowed, now)) ? plain : windowed;
}

static Order *create(const Policy *policy) {
    return &NEW(PriorityOrder)->order;
}

static void queue_free(Order *order, UserQueue *queue) {
    list_remove(queues_of(order), &queue->of_order);
    account_queue_clear(&queue->plain);
    account_queue_clear(&queue->windowed);
    free(queue);
}

static void destroy(Order *order) {
    list_foreach (UserQueue, queue, queues_of(order), of_order) {
        queue_free(order, queue);
    }
    free(order);
}

static void enqueue(Order *order, Job *job, usec_t now) {
    UserQueue *queue = job->user->order_data;
    if (!queue) {
        queue = job->user->order_data = NEW(UserQueue);
        account_queue_init(&queue->plain, job_compare_level, priority_goes_before);
        account_queue_init(&queue->windowed, job_compare_level, priority_goes_before);
        list_append(queues_of(order), &queue->of_order);
    }
    account_queue_put(queue_of(job), job);
}

static void dequeue(Order *order, Job *job, usec_t now) {
    account_queue_remove(queue_of(job), job);
    if (!user_first(order, job->user->order_data, now))
        queue_free(order, TAKE(job->user->order_data));
}

static bool is_refused(const Order *order, const Job *job) {
    return job->user->frozen.refused_sweep == order->core->sweep;
}

static Job *first(Order *order, usec_t now) {
    Job *best = NULL;
    list_foreach (UserQueue, queue, queues_of(order), of_order) {
        Job *job = user_first(order, queue, now);
        if (!is_refused(order, job) && (!best || before(order, job, best, now)))
            best = job;
    }
    return best;
}

/* One user's full share of the frozen set must not hold up another's job. But free slots are kept. */
static bool pass_over(Order *order, Job *job, usec_t now) {
    return is_refused(order, job) && order->core->slots_held >= order->core->slots;
}

static char *explain_fifo(Order *order, const Job *job, usec_t now) {
    return string_copy("Jobs start by --priority and then in the order of submission, and keep their slots.");
}

static char *explain_priority(Order *order, const Job *job, usec_t now) {
    return string_copy("Jobs are ranked by the class of their need, then by --priority, then in the "
                       "order of submission. A job with a higher class or priority can take a lower one's "
                       "slot. Your jobs without a subject never displace each other.");
}

static bool displaces(Order *order, const Job *waiting, const Job *seated, usec_t now) {
    return compare_level(order, waiting, seated) > 0;
}

static bool yields_before(Order *order, const Job *a, const Job *b, usec_t now) {
    return (compare_level(order, b, a) ?: COMPARE(a->id, b->id)) > 0;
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
    .pass_over = pass_over,
};
