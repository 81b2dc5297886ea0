/* The adaptive order's queues. Ranks change with time and with what is learned, so each dispatch renews a
 * few: the oldest, and those that are about to decide something. */
#include "core/orders/adaptive.h"

#include <math.h>

#include "base/memory.h"

/* Ranks renewed in a dispatch: in rotation, and at the head of a lane. */
#define ROTATION_STEP 2
#define HEAD_STEPS 4

/* A job that is in, but less likely than this to be in time, competes with distant ones by its rank.
 * That is believed only once so many windows have been seen to close. */
#define HOPELESS_CHANCE 0.5f
#define HOPELESS_STAYS 10
/* A rank is good while the job's remaining work could have changed by no more than this part. */
#define FRESH_PART 0.03f
#define REVIEW_LEAST_USEC (50 * USEC_PER_MSEC)

/* Of the CPU weight of a user's jobs, when users compete. */
#define WEIGHT_PER_SLOT 100

enum {
    KEY_MARGIN,
    KEY_TURN,
    KEY_PLAIN_SHARE,
    KEY_OVERDUE
};

static const OrderParameter parameters[] = {
    [KEY_MARGIN] = {"margin", PARAMETER_NUMBER, 3, 1, 1000},
    [KEY_TURN] = {"turn", PARAMETER_SECONDS, 10, 0.01, 86400},
    [KEY_PLAIN_SHARE] = {"plain-share", PARAMETER_NUMBER, 0.2, 0.01, 0.99},
    [KEY_OVERDUE] = {"overdue", PARAMETER_SECONDS, 600, 0.01, 365 * 86400},
    {},
};

static Order *create(const Policy *policy) {
    const double *values = policy->parameters;
    Adaptive *self = NEW(Adaptive);
    self->margin = log2(values[KEY_MARGIN]);
    self->users.turn_usec = (usec_t)(values[KEY_TURN] * USEC_PER_SEC);
    self->plain_weight = values[KEY_PLAIN_SHARE] / (1 - values[KEY_PLAIN_SHARE]);
    self->overdue_usec = (usec_t)(values[KEY_OVERDUE] * USEC_PER_SEC);
    return &self->order;
}

static void destroy(Order *order) {
    Adaptive *self = adaptive_of(order);
    list_foreach (Entry, entry, &self->entries, of_order) {
        free(entry);
    }
    list_foreach (Tenant, tenant, &self->tenants, of_order) {
        for (int lane = 0; lane < LANE_COUNT; lane++)
            account_queue_clear(&tenant->queues[lane]);
        free(tenant);
    }
    free(self);
}

static void admit(Adaptive *self, Job *job) {
    if (!tenant_of(job)) {
        Tenant *tenant = job->user->order_data = NEW(Tenant);
        tenant->share.weight = tenant->urgent.weight = 1;
        tenant->plain.weight = self->plain_weight;
        tenant->lanes.turn_usec = self->users.turn_usec;
        for (int lane = 0; lane < LANE_PLAIN; lane++)
            account_queue_init(&tenant->queues[lane], NULL, ranked_before);
        account_queue_init(&tenant->queues[LANE_PLAIN], plain_compare_level, plain_before);
        list_append(&self->tenants, &tenant->of_order);
    }
    if (job->window && !job->order_data) {
        Entry *entry = job->order_data = NEW(Entry);
        *entry = (Entry){.job = job, .stage = PROXIMITY_CLOSED};
        list_append(&self->entries, &entry->of_order);
    }
}

static void forget(Order *order, Job *job) {
    Entry *entry = TAKE(job->order_data);
    if (entry)
        list_remove(&adaptive_of(order)->entries, &entry->of_order);
    free(entry);
}

static void count_shares(Adaptive *self, const Job *job, int slots, int waiting, usec_t now) {
    Tenant *tenant = tenant_of(job);
    share_change(&self->users, &tenant->share, slots, waiting, now);
    if (lane_of(job) != LANE_DISTANT)
        share_change(&tenant->lanes, lane_of(job) == LANE_PLAIN ? &tenant->plain : &tenant->urgent, slots,
                     waiting, now);
}

static AccountQueue *queue_of(const Job *job) {
    return &tenant_of(job)->queues[lane_of(job)];
}

static void rank(Entry *entry, usec_t now) {
    Job *job = entry->job;
    Prospect prospect = job_prospect(job, now);
    job->rank = (double)log2f(prospect.yield) + job->terms.priority;
    const Forecast *forecast = predict_forecast(job->kind);
    entry->hopeless =
        prospect.in_time < HOPELESS_CHANCE && forecast->runs > 0 && forecast->stays >= HOPELESS_STAYS;
    entry->work_usec = prospect.work_usec;
    entry->ranked_at = now;
}

/* For a job that is in no queue and counts towards no share. */
static void follow_stage(Entry *entry, usec_t now) {
    if (entry && entry->stage != job_stage(entry->job)) {
        entry->stage = job_stage(entry->job);
        entry->lane = (Lane)entry->stage;
        rank(entry, now);
    }
}

static bool is_holder(const Job *job) {
    return job_is_started(job) &&
           (job->holdings || job->terms.memory_bytes > 0 || job->account->running.capacity != NO_LIMIT);
}

/* A wide job may never find enough worse ones to displace, a window may never end one that must finish, and
 * plain jobs may be waiting for what a frozen one holds, or one behind it in its wait queue. */
static bool is_overdue(const Adaptive *self, const Job *job, usec_t now) {
    return job->waiting && now - MAX(job->progress.since, job->window->since) >= self->overdue_usec &&
           (job->terms.cpus > 1 || job->terms.must_finish || (job->wait_queue && is_holder(job)) ||
            job_holds_up_others(self->order.core, job));
}

static void enqueue(Order *order, Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    admit(self, job);
    Entry *entry = job->order_data;
    follow_stage(entry, now);
    /* One that comes from a limit may be back there before the rotation reaches it. */
    if (entry && job->wait_queue && is_overdue(self, job, now))
        entry->lane = LANE_PLAIN;
    if (lane_of(job) != LANE_PLAIN)
        list_append(&self->waiting, &entry->rotation);
    account_queue_put(queue_of(job), job);
    count_shares(self, job, 0, 1, now);
    self->changed_at = now;
}

static void dequeue(Order *order, Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    if (lane_of(job) != LANE_PLAIN)
        list_remove(&self->waiting, &((Entry *)job->order_data)->rotation);
    if (adaptive_owes(self, job, now))
        job->rank = (double)now + (double)self->overdue_usec * self->plain_weight;
    account_queue_remove(queue_of(job), job);
    count_shares(self, job, 0, -1, now);
}

static void count_seat(Adaptive *self, Job *job, int sign, usec_t now) {
    if (lane_of(job) != LANE_PLAIN)
        (sign > 0 ? list_append : list_remove)(&self->seated, &((Entry *)job->order_data)->rotation);
    count_shares(self, job, sign * (int)job_slots(self->order.core, job), 0, now);
    self->changed_at = now;
}

static void seat(Order *order, Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    admit(self, job);
    follow_stage(job->order_data, now);
    count_seat(self, job, 1, now);
}

static void revise(Order *order, Job *job, usec_t now) {
    Entry *entry = job->order_data;
    if (entry && entry->stage != job_stage(job)) {
        count_seat(adaptive_of(order), job, -1, now);
        seat(order, job, now);
    }
}

static void restate(Order *order, Job *job, usec_t now) {
    if (job->progress.seated)
        count_seat(adaptive_of(order), job, -1, now);
    forget(order, job);
    if (job->progress.seated)
        seat(order, job, now);
}

static void unseat(Order *order, Job *job, usec_t now) {
    count_seat(adaptive_of(order), job, -1, now);
    order_scale_weight(order, job, 1);
}

bool adaptive_refresh(Adaptive *self, Entry *entry, usec_t now) {
    Job *job = entry->job;
    if ((float)(now - entry->ranked_at) <= entry->work_usec * FRESH_PART)
        return false;
    rank(entry, now);
    if (job->waiting)
        account_queue_put(queue_of(job), job);
    return true;
}

static void rotate(Adaptive *self, List *entries, usec_t now) {
    for (size_t steps = MIN(entries->count, (size_t)ROTATION_STEP); steps > 0; steps--) {
        Entry *entry = list_first(entries, Entry, rotation);
        if (is_overdue(self, entry->job, now)) {
            dequeue(&self->order, entry->job, now);
            entry->lane = LANE_PLAIN;
            enqueue(&self->order, entry->job, now);
            continue;
        }
        list_remove(entries, &entry->rotation);
        list_append(entries, &entry->rotation);
        adaptive_refresh(self, entry, now);
    }
}

static void begin(Order *order, usec_t now) {
    Adaptive *self = adaptive_of(order);
    share_group_advance(&self->users, now);
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        share_group_advance(&tenant->lanes, now);
    }
    if (self->waiting.count == 0)
        return;
    rotate(self, &self->waiting, now);
    rotate(self, &self->seated, now);
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        for (int lane = 0; lane < LANE_PLAIN; lane++) {
            Job *head;
            for (int i = 0; i < HEAD_STEPS && (head = account_queue_top(&tenant->queues[lane])); i++)
                if (!adaptive_refresh(self, head->order_data, now))
                    break;
        }
    }
}

static Job *tenant_first(Order *order, const Tenant *tenant, usec_t now) {
    /* In this sequence, a distant job that loses to one lane cannot have knocked out another. */
    static const Lane lanes[] = {LANE_IN, LANE_NEAR, LANE_PLAIN, LANE_DISTANT};
    Job *best = NULL;
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        Job *job = tenant->passed[lanes[i]] == order->core->sweep
                       ? NULL
                       : account_queue_top(&tenant->queues[lanes[i]]);
        if (lanes[i] == LANE_DISTANT && best && tenant->plain.waiting > 0)
            break;
        if (job && (!best || adaptive_before(order, job, best, now)))
            best = job;
    }
    return best;
}

static Job *first(Order *order, usec_t now) {
    Job *best = NULL;
    list_foreach (Tenant, tenant, &adaptive_of(order)->users.active, share.active) {
        Job *job = tenant_first(order, tenant, now);
        if (job && (!best || adaptive_before(order, job, best, now)))
            best = job;
    }
    return best;
}

/* Another lane's first job may be able to displace one that this cannot. But free slots are kept for it. */
static bool pass_over(Order *order, Job *job, usec_t now) {
    const Core *core = order->core;
    tenant_of(job)->passed[lane_of(job)] = core->sweep;
    return core->slots_held >= core->slots;
}

static int waits_apart(Order *order, const Job *job) {
    return !job->window ? 1 : is_holder(job) ? 2 : 0;
}

/* A user's jobs together weigh as much as their slots, whatever their proximity. */
static void level_weights(Adaptive *self) {
    Core *core = self->order.core;
    size_t holders = 0;
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        tenant->weight_sum = 0;
        holders += tenant->share.slots > 0;
    }
    if (holders < 2 && !self->weights_levelled)
        return;
    self->weights_levelled = holders >= 2;
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.seated)
            tenant_of(job)->weight_sum += (double)core->policy.rows[job->progress.proximity].weight;
    }
    list_foreach (Job, job, &core->started, started) {
        const Tenant *tenant = tenant_of(job);
        if (job->progress.seated)
            order_scale_weight(
                &self->order, job,
                holders < 2 ? 1 : WEIGHT_PER_SLOT * tenant->share.slots / MAX(tenant->weight_sum, 1));
    }
}

static usec_t end(Order *order, usec_t now) {
    Adaptive *self = adaptive_of(order);
    level_weights(self);

    bool contended = share_group_contended(&self->users);
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        contended = contended || share_group_contended(&tenant->lanes);
    }
    usec_t next = contended ? now + self->users.turn_usec / 4 : USEC_NEVER;

    /* Ranks drift without events too. The longer nothing has changed, the less often they are reviewed. */
    const Entry *entry = list_first(&self->waiting, Entry, rotation);
    if (!entry)
        return next;
    usec_t pause = MAX(MAX(now - self->changed_at, (usec_t)entry->work_usec) / 2, REVIEW_LEAST_USEC);
    return MIN(next, now + pause);
}

const OrderType order_adaptive = {
    .name = "adaptive",
    .parameters = parameters,
    .create = create,
    .destroy = destroy,
    .enqueue = enqueue,
    .dequeue = dequeue,
    .first = first,
    .before = adaptive_before,
    .displaces = adaptive_displaces,
    .yields_before = adaptive_yields_before,
    .pass_over = pass_over,
    .waits_apart = waits_apart,
    .seat = seat,
    .revise = revise,
    .restate = restate,
    .unseat = unseat,
    .forget = forget,
    .begin = begin,
    .end = end,
    .explain = adaptive_explain,
};
