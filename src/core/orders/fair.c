/* Fair shares between Unix users. The user who holds the fewest slots has the next, and each user's seated
 * jobs and services divide one user's weight between them. --priority counts only among a user's own jobs. */
#include <math.h>

#include "base/memory.h"
#include "core/order.h"
#include "core/orders/priority.h"

enum {
    FAIR_SIZE_BASED,
    FAIR_PREEMPT
};

/* Each step of --priority doubles a job's part, up to this many steps either way. */
#define PRIORITY_STEPS 4

/* A User.order_data. */
typedef struct Share {
    Heap queue;
    uint64_t served; /* when it last took a slot, counted in seats */
    double raw_sum;
    bool serves; /* its services are busy, and count as a slot that it holds */
    User *user;
    HeapPlace place;
    Link link;
} Share;

typedef struct FairOrder {
    Order order;
    List shares;
    Heap waiting; /* the shares with jobs in their queues */
    uint64_t seats;
    bool needs_weights, has_services;
} FairOrder;

static FairOrder *self_of(Order *order) {
    return CONTAINER_OF(order, FairOrder, order);
}

static uint32_t slots_held(const User *user) {
    return user->slots_held + ((const Share *)user->order_data)->serves;
}

static bool goes_before(const Job *a, const Job *b) {
    if (a->user == b->user)
        return priority_goes_before(a, b);
    const Share *of_a = a->user->order_data, *of_b = b->user->order_data;
    return (COMPARE(a->class, b->class)
                ?: COMPARE(slots_held(b->user), slots_held(a->user))
                ?: COMPARE(of_b->served, of_a->served) ?: COMPARE(b->id, a->id)) > 0;
}

static bool share_before(const void *a, const void *b) {
    return goes_before(heap_top(&((const Share *)a)->queue), heap_top(&((const Share *)b)->queue));
}

static Share *share_obtain(Order *order, User *user) {
    if (!user->order_data) {
        Share *share = user->order_data = NEW(Share);
        *share = (Share){.queue = HEAP_INIT(Job, queue_place, priority_goes_before), .user = user};
        list_append(&self_of(order)->shares, &share->link);
    }
    return user->order_data;
}

static void share_changed(Order *order, Share *share) {
    (share->queue.count > 0 ? heap_put : heap_remove)(&self_of(order)->waiting, share);
}

static Order *create(const Policy *policy) {
    FairOrder *self = NEW(FairOrder);
    self->waiting = HEAP_INIT(Share, place, share_before);
    return &self->order;
}

static void destroy(Order *order) {
    list_foreach (Share, share, &self_of(order)->shares, link) {
        heap_clear(&share->queue);
        free(share);
    }
    heap_clear(&self_of(order)->waiting);
    free(order);
}

static void enqueue(Order *order, Job *job, usec_t now) {
    Share *share = share_obtain(order, job->user);
    heap_put(&share->queue, job);
    share_changed(order, share);
}

static void dequeue(Order *order, Job *job, usec_t now) {
    Share *share = job->user->order_data;
    heap_remove(&share->queue, job);
    share_changed(order, share);
}

static Job *first(Order *order, usec_t now) {
    const Share *share = heap_top(&self_of(order)->waiting);
    return share ? heap_top(&share->queue) : NULL;
}

static bool before(Order *order, const Job *a, const Job *b, usec_t now) {
    return goes_before(a, b);
}

/* The loser keeps at least as many slots as the winner gets, so it cannot take them back. */
static bool displaces(Order *order, const Job *waiting, const Job *seated, usec_t now) {
    const Core *core = order->core;
    if (core->policy.parameters[FAIR_PREEMPT] == 0)
        return false;
    if (waiting->class != seated->class)
        return waiting->class > seated->class;
    uint32_t wanted = job_slots(core, waiting), lost = MAX(wanted, job_slots(core, seated));
    return slots_held(seated->user) >= slots_held(waiting->user) + wanted + lost;
}

static bool yields_before(Order *order, const Job *a, const Job *b, usec_t now) {
    return goes_before(b, a);
}

static void unseat(Order *order, Job *job, usec_t now) {
    share_changed(order, job->user->order_data);
    self_of(order)->needs_weights = true;
}

static void seat(Order *order, Job *job, usec_t now) {
    Share *share = share_obtain(order, job->user);
    share->served = ++self_of(order)->seats;
    share_changed(order, share);
    self_of(order)->needs_weights = true;
}

static void restate(Order *order, Job *job, usec_t now) {
    self_of(order)->needs_weights |= job->progress.seated;
}

static double raw_weight(const Order *order, const Job *job) {
    double size = order->core->policy.parameters[FAIR_SIZE_BASED] > 0 ? log2(job->terms.cpus + 1) : 1;
    return ldexp(size, CLAMP(job->terms.priority, -PRIORITY_STEPS, PRIORITY_STEPS));
}

/* By the load of the last dispatch. */
static void begin(Order *order, usec_t now) {
    FairOrder *self = self_of(order);
    if (!self->has_services)
        return;
    self->has_services = false;
    list_foreach (Share, share, &self->shares, link) {
        share->serves = service_load_slots(&share->user->services.load) >= 1;
        self->has_services |= share->serves;
        share_changed(order, share);
    }
}

static double jobs_part(const Core *core, Share *share) {
    ServiceLoad *services = &share->user->services.load;
    double whole = (double)services->nearest_weight;
    if (!core->services.compete || whole == 0 || share->raw_sum == 0)
        return 1;
    return service_load_divide(services, whole, 1, whole) / whole;
}

static usec_t end(Order *order, usec_t now) {
    FairOrder *self = self_of(order);
    self->has_services |= order->core->services.running.count > 0;
    if (!self->needs_weights && !self->has_services)
        return USEC_NEVER;
    self->needs_weights = self->has_services;
    const List *started = &order->core->started;
    list_foreach (Job, job, started, started)
        share_obtain(order, job->user)->raw_sum = 0;
    list_foreach (Job, job, started, started) {
        if (job->progress.seated)
            share_obtain(order, job->user)->raw_sum += raw_weight(order, job);
    }
    list_foreach (Job, job, started, started) {
        Share *share = job->user->order_data;
        if (job->progress.seated)
            order_scale_weight(order, job,
                               jobs_part(order->core, share) * raw_weight(order, job) / share->raw_sum);
    }
    return USEC_NEVER;
}

static char *explain(Order *order, const Job *job, usec_t now) {
    if (job->progress.seated)
        return string_format("Each user has the same CPU weight, which their running jobs share by --cpus "
                             "and --priority. This one has %.0f%% of it.",
                             100.0 * job->weight_factor);
    return string_format("The next slot goes to the user who holds the fewest; this job's user holds %u of "
                         "%u. A user's own jobs go by --priority, then in the order of submission.",
                         slots_held(job->user), order->core->slots);
}

const OrderType order_fair = {
    .name = "fair",
    .parameters = (const OrderParameter[]){[FAIR_SIZE_BASED] = {"size-based", PARAMETER_BOOLEAN, 1},
                                           [FAIR_PREEMPT] = {"preempt", PARAMETER_BOOLEAN, 1},
                                           {}},
    .create = create,
    .destroy = destroy,
    .enqueue = enqueue,
    .dequeue = dequeue,
    .first = first,
    .before = before,
    .displaces = displaces,
    .yields_before = yields_before,
    .seat = seat,
    .restate = restate,
    .unseat = unseat,
    .begin = begin,
    .end = end,
    .explain = explain,
};
