/* What the adaptive order's own files share. docs/adaptive.md describes it. */
#pragma once

#include "core/account_queue.h"
#include "core/order.h"
#include "core/orders/adaptive_floor.h"
#include "core/orders/adaptive_request.h"
#include "core/orders/adaptive_share.h"

/* Where one user's jobs wait. Those with a window are in the lane of their stage. */
typedef enum Lane {
    LANE_IN = PROXIMITY_IN,
    LANE_NEAR = PROXIMITY_NEAR,
    LANE_DISTANT = PROXIMITY_DISTANT,
    LANE_PLAIN,
} Lane;
#define LANE_COUNT (LANE_PLAIN + 1)

/* One Unix user. */
typedef struct Tenant {
    User *user;
    Share share;
    /* Its plain jobs share its slots with those that are in or near. Distant ones yield to the plain. */
    ShareGroup lanes;
    Share plain, urgent;
    LaneQueue queues[LANE_COUNT];
    uint32_t passed[LANE_COUNT]; /* the Core.sweep in which the lane's first job could not be seated */
    Floor floors[LANE_PLAIN];
    double weight_sum, weight_factor; /* of its seated jobs */
    Link of_order;
} Tenant;

typedef struct Adaptive {
    Order order;
    ShareGroup users;
    List tenants;
    Requests requests;
    usec_t changed_at;
    bool weights_levelled;

    double margin; /* in units of rank */
    double plain_weight;
    usec_t overdue_usec;
} Adaptive;

static inline Adaptive *adaptive_of(Order *order) {
    return CONTAINER_OF(order, Adaptive, order);
}

static inline Tenant *tenant_of(const Job *job) {
    return job->user->order_data;
}

static inline Lane lane_of(const Job *job) {
    const Entry *entry = job->order_data;
    return entry && !entry->overdue ? (Lane)entry->request->stage : LANE_PLAIN;
}

/* adaptive.c */

Tenant *adaptive_admit(Adaptive *self, User *user);

/* adaptive_weights.c */

/* Scales the weights of jobs and services, and charges users for their services. */
void adaptive_level_weights(Adaptive *self, usec_t now);

/* adaptive_rules.c: who goes before whom. The first three are the OrderType's members of the same names. */

bool adaptive_before(Order *order, const Job *a, const Job *b, usec_t now);
bool adaptive_displaces(Order *order, const Job *waiting, const Job *seated, usec_t now);
bool adaptive_yields_before(Order *order, const Job *a, const Job *b, usec_t now);
/* The slots that a request could have if it went before all others of its user's. */
float adaptive_slots_for(const Adaptive *self, const Request *request);
/* Brings a request's rank up to date, and returns whether it was old. */
bool adaptive_refresh(Adaptive *self, Request *request, usec_t now);
/* Waiting at a limit earns no share. So a plain job that has long been refused there, or displaced as soon as
 * it was let through, goes first, and then keeps its slots for a while: until its Job.rank. */
bool adaptive_owes(const Adaptive *self, const Job *job, usec_t now);
int plain_compare_level(const Job *a, const Job *b);
bool plain_before(const void *first, const void *second);

/* adaptive_explain.c */

char *adaptive_explain(Order *order, const Job *job, usec_t now);
