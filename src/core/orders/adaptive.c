/* The adaptive order's queues. Ranks change with time and with what is learned, so each dispatch renews a
 * few: the oldest, and those that are about to decide something. */
#include "core/orders/adaptive.h"

#include <math.h>

#include "base/memory.h"
#include "core/start_time.h"

/* Ranks renewed in a dispatch: in rotation, and at the head of a lane. */
#define ROTATION_STEP 2
#define HEAD_STEPS 4

#define REVIEW_LEAST_USEC (50 * USEC_PER_MSEC)

enum {
    KEY_MARGIN,
    KEY_TURN,
    KEY_PLAIN_SHARE,
    KEY_OVERDUE
};

static const OrderParameter parameters[] = {
    [KEY_MARGIN] = {"margin", PARAMETER_NUMBER, 2, 1, 1000},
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
    requests_init(&self->requests);
    return &self->order;
}

static void destroy(Order *order) {
    Adaptive *self = adaptive_of(order);
    requests_clear(&self->requests);
    list_foreach (Tenant, tenant, &self->tenants, of_order) {
        for (int lane = 0; lane < LANE_COUNT; lane++)
            account_queue_clear(&tenant->queues[lane].jobs);
        free(tenant);
    }
    free(self);
}

Tenant *adaptive_admit(Adaptive *self, User *user) {
    if (!user->order_data) {
        Tenant *tenant = user->order_data = NEW(Tenant);
        tenant->user = user;
        tenant->share.weight = tenant->urgent.weight = 1;
        tenant->plain.weight = self->plain_weight;
        tenant->lanes.turn_usec = self->users.turn_usec;
        for (int lane = 0; lane < LANE_PLAIN; lane++)
            account_queue_init(&tenant->queues[lane].jobs, NULL, ranked_before);
        account_queue_init(&tenant->queues[LANE_PLAIN].jobs, plain_compare_level, plain_before);
        list_append(&self->tenants, &tenant->of_order);
    }
    return user->order_data;
}

static Floor *floor_of(const Job *job) {
    return &tenant_of(job)->floors[request_of(job)->stage];
}

static void forget(Order *order, Job *job) {
    if (job->order_data)
        request_leave(&adaptive_of(order)->requests, job->order_data);
}

/* For a job that is in no queue and counts towards no share. */
static Entry *follow_need(Adaptive *self, Job *job, usec_t now) {
    adaptive_admit(self, job->user);
    if (job->order_data && !entry_is_current(job->order_data))
        forget(&self->order, job);
    if (!job->order_data && job_need_window(job))
        request_join(&self->requests, job, &tenant_of(job)->queues[job_stage(job)], now);
    return job->order_data;
}

/* A job that waits for others is part of the work that its request has left. */
static void hold(Order *order, Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    if (job->blockers == 0 || job_is_ended(job) || job->progress.paused || job_is_early(job) ||
        job->need > PROXIMITY_DISTANT)
        forget(order, job);
    else if (follow_need(self, job, now))
        entry_pass_chain(&self->requests, job->order_data);
}

static void count_shares(Adaptive *self, const Job *job, int slots, int waiting, usec_t now) {
    Tenant *tenant = tenant_of(job);
    share_change(&self->users, &tenant->share, slots, waiting, now);
    if (lane_of(job) != LANE_DISTANT)
        share_change(&tenant->lanes, lane_of(job) == LANE_PLAIN ? &tenant->plain : &tenant->urgent, slots,
                     waiting, now);
}

static bool is_holder(const Job *job) {
    return job_is_started(job) &&
           (job->holdings || job->terms.memory_bytes > 0 || job->account->running.capacity != NO_LIMIT);
}

/* A wide job may never find enough worse ones to displace, a window may never end one that must finish or is
 * another job's, and plain jobs may be waiting for what a frozen one holds, or one behind it in its wait
 * queue. */
static bool is_overdue(const Adaptive *self, const Job *job, usec_t now) {
    return now - MAX(job->progress.since, job->window ? job->window->since : 0) >= self->overdue_usec &&
           (job->terms.cpus > 1 || job->terms.must_finish || !job->window ||
            (job->wait_queue && is_holder(job)) || job_holds_up_others(self->order.core, job));
}

static void enqueue(Order *order, Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    Entry *entry = follow_need(self, job, now);
    /* One that comes from a limit may be back there before the rotation reaches it. */
    if (entry && job->wait_queue && is_overdue(self, job, now))
        entry->overdue = true;
    if (lane_of(job) == LANE_PLAIN) {
        account_queue_put(&tenant_of(job)->queues[LANE_PLAIN].jobs, job);
    } else {
        entry_set_waiting(&self->requests, entry, true, now);
        floor_offer(floor_of(job), entry->request, now);
    }
    count_shares(self, job, 0, 1, now);
    self->changed_at = now;
}

static void dequeue(Order *order, Job *job, usec_t now) {
    Adaptive *self = adaptive_of(order);
    if (adaptive_owes(self, job, now))
        job->rank = (double)now + (double)self->overdue_usec * self->plain_weight;
    if (lane_of(job) == LANE_PLAIN) {
        account_queue_remove(&tenant_of(job)->queues[LANE_PLAIN].jobs, job);
    } else {
        entry_set_waiting(&self->requests, job->order_data, false, now);
        floor_offer(floor_of(job), request_of(job), now);
    }
    count_shares(self, job, 0, -1, now);
}

static void count_seat(Adaptive *self, Job *job, int sign, usec_t now) {
    int slots = sign * (int)job_slots(self->order.core, job);
    if (lane_of(job) != LANE_PLAIN) {
        floor_count(floor_of(job), slots, now);
        entry_set_seated(&self->requests, job->order_data, slots);
    }
    count_shares(self, job, slots, 0, now);
    self->changed_at = now;
}

static void seat(Order *order, Job *job, usec_t now) {
    follow_need(adaptive_of(order), job, now);
    count_seat(adaptive_of(order), job, 1, now);
}

static void revise(Order *order, Job *job, usec_t now) {
    if (job->order_data && !entry_is_current(job->order_data)) {
        count_seat(adaptive_of(order), job, -1, now);
        seat(order, job, now);
    }
}

static void reported(Order *order, Job *job, usec_t now) {
    if (job->order_data && job->pace)
        list_append(&adaptive_of(order)->requests.changed, &request_of(job)->changed);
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

static void rank_changed(Adaptive *self, usec_t now) {
    for (Request *request; (request = list_first(&self->requests.changed, Request, changed));)
        adaptive_refresh(self, request, now);
}

/* The first of a list goes to its end. */
static Link *rotate(List *list) {
    Link *link = list->first;
    list_remove(list, link);
    list_append(list, link);
    return link;
}

static void review_waiting_job(Adaptive *self, Entry *entry, usec_t now) {
    if (!is_overdue(self, entry->job, now)) {
        entry_refresh(&self->requests, entry, now);
        return;
    }
    dequeue(&self->order, entry->job, now);
    entry->overdue = true;
    enqueue(&self->order, entry->job, now);
}

/* The time for which a plain job keeps near ones waiting, because a person waits for it, leaves no debt. */
static void excuse_awaited(const Core *core, Tenant *tenant) {
    if (tenant->urgent.waiting == 0 || tenant->plain.used <= tenant->urgent.used ||
        account_queue_top(&tenant->queues[LANE_IN].jobs))
        return;
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.seated && tenant_of(job) == tenant && job_leads_awaited(job))
            tenant->plain.used = tenant->urgent.used;
    }
}

static void begin(Order *order, usec_t now) {
    Adaptive *self = adaptive_of(order);
    Requests *requests = &self->requests;
    share_group_advance(&self->users, now);
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        share_group_advance(&tenant->lanes, now);
        excuse_awaited(order->core, tenant);
    }
    for (int i = 0; i < ROTATION_STEP && requests->waiting_jobs.count > 0; i++)
        review_waiting_job(self, list_item(rotate(&requests->waiting_jobs), Entry, link), now);
    rank_changed(self, now);
    if (requests->waiting_jobs.count == 0)
        return;
    for (int i = 0; i < ROTATION_STEP; i++) {
        if (requests->waiting.count > 0)
            adaptive_refresh(self, list_item(rotate(&requests->waiting), Request, rotation), now);
        if (requests->seated.count > 0)
            adaptive_refresh(self, list_item(rotate(&requests->seated), Request, rotation), now);
    }
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        for (int lane = 0; lane < LANE_PLAIN; lane++) {
            Job *head;
            for (int i = 0; i < HEAD_STEPS && (head = account_queue_top(&tenant->queues[lane].jobs)); i++)
                if (!adaptive_refresh(self, request_of(head), now))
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
                       : account_queue_top(&tenant->queues[lanes[i]].jobs);
        if (lanes[i] == LANE_DISTANT && best && tenant->plain.waiting > 0)
            break;
        if (job && (!best || adaptive_before(order, job, best, now)))
            best = job;
    }
    return best;
}

static Job *first(Order *order, usec_t now) {
    Adaptive *self = adaptive_of(order);
    rank_changed(self, now);
    Job *best = NULL;
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        for (int lane = 0; lane < LANE_PLAIN; lane++)
            floor_review(&tenant->floors[lane], self->users.turn_usec, now);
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
    if (!job->window)
        return job_need_window(job) ? 3 : 1;
    return job_is_started(job) ? 2 : 0; /* it holds room among the frozen jobs, at the least */
}

static usec_t end(Order *order, usec_t now) {
    Adaptive *self = adaptive_of(order);
    if (!order->core->driver_weighs)
        adaptive_level_weights(self, now);

    bool contended = share_group_contended(&self->users);
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        contended = contended || share_group_contended(&tenant->lanes);
        for (int lane = 0; lane < LANE_PLAIN; lane++)
            contended = contended || floor_contended(&tenant->floors[lane]);
    }
    usec_t next = contended ? now + self->users.turn_usec / 4 : USEC_NEVER;

    /* Ranks drift without events too. The longer nothing has changed, the less often they are reviewed. */
    const Entry *entry = list_first(&self->requests.waiting_jobs, Entry, link);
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
    .reported = reported,
    .restate = restate,
    .unseat = unseat,
    .hold = hold,
    .forget = forget,
    .begin = begin,
    .end = end,
    .explain = adaptive_explain,
};
