/* CPU weights while users compete. A user's jobs together weigh as much as their slots, whatever their need.
 *
 * A user whose services run weighs at least as much as the others who want slots do on average. What the
 * services use of that beyond the user's own slots is charged as slot time. */
#include "core/orders/adaptive.h"

#define WEIGHT_PER_SLOT 100
/* In slots. Less is not charged, so that an idle service does not make its user one who wants a share. */
#define LOAD_LEAST 0.05

/* Over the users who hold or want slots. */
typedef struct Totals {
    uint32_t slots, users;
    uint32_t holders;
} Totals;

static bool wants_slots(const Share *share) {
    return share->slots > 0 || share->waiting > 0;
}

static double slots_worth(const Tenant *tenant, Totals totals) {
    const Share *share = &tenant->share;
    if (tenant->user->services.load.nearest_weight == 0)
        return share->slots;
    uint32_t others = totals.users - wants_slots(share);
    double slots = MAX(others > 0 ? (double)(totals.slots - share->slots) / others : 0, share->slots);
    return slots > 0 ? slots : 1;
}

static void level_user(Adaptive *self, Tenant *tenant, Totals totals, usec_t now) {
    ServiceLoad *services = &tenant->user->services.load;
    double slots = slots_worth(tenant, totals);
    double weight = service_load_divide(services, WEIGHT_PER_SLOT * slots, slots, tenant->weight_sum);
    tenant->weight_factor = weight / MAX(tenant->weight_sum, 1);
    double load = MIN(service_load_slots(services), slots - tenant->share.slots);
    share_set_load(&self->users, &tenant->share, load < LOAD_LEAST ? 0 : load, now);
}

void adaptive_level_weights(Adaptive *self, usec_t now) {
    Core *core = self->order.core;
    Totals totals = {};
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        tenant->weight_sum = 0;
        totals.slots += tenant->share.slots;
        totals.users += wants_slots(&tenant->share);
        totals.holders += tenant->share.slots > 0;
    }
    bool levels = totals.holders >= 2 || core->services.compete;
    if (!levels && !self->weights_levelled)
        return;
    self->weights_levelled = levels;
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.seated)
            tenant_of(job)->weight_sum += (double)core->policy.rows[job->need].weight;
    }
    list_foreach (Tenant, tenant, &self->users.active, share.active) {
        tenant->weight_factor = 1;
        if (levels)
            level_user(self, tenant, totals, now);
        else
            share_set_load(&self->users, &tenant->share, 0, now);
    }
    list_foreach (User, user, &core->services.users, services.of_core) {
        Tenant *tenant = adaptive_admit(self, user);
        if (levels && !list_contains(&self->users.active, &tenant->share.active)) {
            tenant->weight_sum = 0;
            level_user(self, tenant, totals, now);
        }
    }
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.seated)
            order_scale_weight(&self->order, job, tenant_of(job)->weight_factor);
    }
}
