/* Who goes before whom: between users by their shares; between one user's plain and urgent jobs by theirs;
 * among plain jobs by --priority, accounts' shares and submission; and among jobs with a window by rank, or
 * between accounts by nearness and shares. */
#include "core/orders/adaptive.h"

static bool counts_as_in(const Job *job) {
    if (lane_of(job) != LANE_PLAIN)
        return lane_of(job) == LANE_IN;
    return job->order_data ? job_stage(job) == PROXIMITY_IN : job_leads_awaited(job);
}

/* In turns. Each step is more than the one turn that it takes to displace a job. */
static double credit_of(const Job *job) {
    static const double credits[LANE_COUNT] = {[LANE_IN] = 3, [LANE_NEAR] = 1.5, [LANE_PLAIN] = 1.5};
    return credits[counts_as_in(job) ? LANE_IN : lane_of(job)];
}

static const Share *lane_share(const Job *job) {
    return lane_of(job) == LANE_PLAIN ? &tenant_of(job)->plain : &tenant_of(job)->urgent;
}

static double user_standing(Order *order, const Job *job) {
    return share_standing(&adaptive_of(order)->users, &tenant_of(job)->share, credit_of(job));
}

static double lane_standing(const Job *job) {
    return share_standing(&tenant_of(job)->lanes, lane_share(job), credit_of(job));
}

int plain_compare_level(const Job *a, const Job *b) {
    return COMPARE(a->terms.priority, b->terms.priority);
}

bool plain_before(const void *first, const void *second) {
    const Job *a = first, *b = second;
    return (plain_compare_level(a, b) ?: COMPARE(b->id, a->id)) > 0;
}

float adaptive_slots_for(const Adaptive *self, const Request *request) {
    const Core *core = self->order.core;
    const User *user = request->subject->user;
    int64_t equal = core->slots / MAX((int64_t)self->users.active.count, 1),
            unused = (int64_t)core->slots - core->slots_held + user->slots_held;
    int64_t bound = MIN(user->slots.capacity, request->account->running.capacity);
    return (float)MAX(MIN(MAX(equal, unused), bound), 1);
}

bool adaptive_refresh(Adaptive *self, Request *request, usec_t now) {
    if (request_is_fresh(&self->requests, request, now))
        return false;
    request_rank(&self->requests, request, adaptive_slots_for(self, request), now);
    return true;
}

/* Of two jobs of one user, whether the first is ahead whatever their ranks and shares. */
static bool outclasses(const Job *a, const Job *b) {
    if (lane_of(b) == LANE_DISTANT)
        return lane_of(a) == LANE_PLAIN || lane_of(a) == LANE_IN;
    return lane_of(b) == LANE_NEAR && counts_as_in(a);
}

bool adaptive_owes(const Adaptive *self, const Job *job, usec_t now) {
    if (!job->wait_queue || lane_of(job) != LANE_PLAIN)
        return false;
    usec_t frozen_too_long = progress_frozen_usec(&job->progress, now) - self->overdue_usec;
    return job->wait_queue->refused_at <= now - self->overdue_usec ||
           (double)frozen_too_long * self->plain_weight >= (double)job->progress.run_usec;
}

bool adaptive_before(Order *order, const Job *a, const Job *b, usec_t now) {
    bool a_owed = adaptive_owes(adaptive_of(order), a, now),
         b_owed = adaptive_owes(adaptive_of(order), b, now);
    if (a_owed || b_owed)
        return a_owed && (!b_owed || a->id < b->id);
    if (a->user != b->user)
        return (COMPARE(user_standing(order, a), user_standing(order, b)) ?: COMPARE(a->id, b->id)) < 0;
    if (outclasses(a, b) || outclasses(b, a))
        return outclasses(a, b);
    bool plain = lane_of(a) == LANE_PLAIN;
    if (plain != (lane_of(b) == LANE_PLAIN))
        return (COMPARE(lane_standing(a), lane_standing(b)) ?: COMPARE(a->id, b->id)) < 0;
    if (a->account != b->account && lane_of(a) != lane_of(b))
        return lane_of(a) < lane_of(b);
    return account_queue_before(&tenant_of(a)->queues[lane_of(a)].jobs, a, b);
}

bool adaptive_yields_before(Order *order, const Job *a, const Job *b, usec_t now) {
    return adaptive_before(order, b, a, now);
}

/* A better rank alone is not worth losing work, or the last of the room for frozen jobs: that is kept for
 * the displacements that are promised. */
static bool may_displace_by_rank(Adaptive *self, const Job *waiting, const Job *seated) {
    const Core *core = self->order.core;
    if (seated->terms.preempt == PREEMPT_REQUEUE && lane_of(waiting) >= lane_of(seated))
        return false;
    /* It would lose the slot to the plain job, and that to the near one, again and again. */
    if (lane_of(waiting) == LANE_DISTANT && lane_of(seated) == LANE_NEAR &&
        tenant_of(waiting)->plain.waiting > 0)
        return false;
    int64_t most = core->frozen_max * 3 / 4, own = waiting->user->frozen.used.jobs;
    return job_is_started(waiting) || core->frozen.jobs < most ||
           own < most / (core->frozen_users + (own == 0));
}

static bool outranks(const Adaptive *self, const Job *waiting, const Job *seated) {
    return job_waiting_rank(waiting) > job_rank(seated) + self->margin;
}

/* Of two jobs with windows and of one account. */
static bool displaces_by_rank(Adaptive *self, const Job *waiting, const Job *seated, usec_t now) {
    Request *request = request_of(seated);
    if (request_of(waiting) == request && waiting->terms.priority == seated->terms.priority)
        return entry_displaces(waiting->order_data, seated->order_data, adaptive_slots_for(self, request),
                               now);
    if (request_of(waiting) == request)
        return job_rank(waiting) > job_rank(seated) + self->margin;
    if (floor_spares(&tenant_of(seated)->floors[request->stage], request))
        return false;
    if (request_of(waiting)->owed && lane_of(waiting) <= lane_of(seated))
        return true;
    if (!outranks(self, waiting, seated))
        return false;
    /* It has worked since it was ranked. */
    adaptive_refresh(self, request, now);
    /* A lesson may have lowered every rank. In a fleet each start brings another round, in which the next job
     * with an old rank would displace this one, and so on through the whole queue. */
    Request *rival = request_of(waiting);
    if (self->order.core->driver_passes_need && rival->ranked_at < request->ranked_at)
        request_rank(&self->requests, rival, adaptive_slots_for(self, rival), now);
    return outranks(self, waiting, seated);
}

/* A job that is requeued loses its work. So each attempt is spared for longer than all those before it, and
 * one of them must be long enough. */
static bool is_spared(const Adaptive *self, const Job *seated, usec_t now) {
    const JobProgress *progress = &seated->progress;
    if (lane_of(seated) == LANE_PLAIN && seated->rank > (double)now)
        return true; /* see adaptive_owes() */
    return seated->terms.preempt == PREEMPT_REQUEUE && progress->attempt > 1 &&
           job_attempt_usec(seated, now) < progress->earlier_run_usec + self->users.turn_usec;
}

bool adaptive_displaces(Order *order, const Job *waiting, const Job *seated, usec_t now) {
    Adaptive *self = adaptive_of(order);
    /* A wide job may take several from one holder, who must not then be owed them back. */
    uint32_t slots = MAX(job_slots(order->core, seated), job_slots(order->core, waiting));
    if (waiting->user != seated->user)
        return !is_spared(self, seated, now) &&
               share_takes(&self->users, &tenant_of(waiting)->share, credit_of(waiting),
                           &tenant_of(seated)->share, credit_of(seated), slots);
    if (outclasses(waiting, seated) || outclasses(seated, waiting))
        return outclasses(waiting, seated);
    bool plain = lane_of(waiting) == LANE_PLAIN;
    if (plain != (lane_of(seated) == LANE_PLAIN))
        return !is_spared(self, seated, now) &&
               share_takes(&tenant_of(waiting)->lanes, lane_share(waiting), credit_of(waiting),
                           lane_share(seated), credit_of(seated), slots);
    if (plain)
        return waiting->terms.priority > seated->terms.priority;
    if (waiting->account != seated->account)
        return lane_of(waiting) < lane_of(seated) && may_displace_by_rank(self, waiting, seated);
    return may_displace_by_rank(self, waiting, seated) && displaces_by_rank(self, waiting, seated, now);
}
