/* An order says who gets the next free slot, and who gives way to whom. The core hands it only the jobs
 * that could run. Each order is one file in orders/. */
#pragma once

#include "core/core.h"

/* The first member of each order's own state. */
struct Order {
    const OrderType *type;
    const Core *core;
};

struct OrderType {
    const char *name;
    Order *(*create)(void);
    void (*destroy)(Order *order);

    /* A job begins or ceases to wait for a slot. When its context changes it is dequeued and enqueued. */
    void (*enqueue)(Order *order, Job *job, usec_t now);
    void (*dequeue)(Order *order, Job *job, usec_t now);
    /* The waiting job that is next, or NULL. */
    Job *(*first)(Order *order, usec_t now);

    /* Whether a waiting job may take a seated one's slots; and, of two seated jobs, whether a gives way
     * before b. Both are NULL in an order that never preempts. */
    bool (*displaces)(Order *order, const Job *waiting, const Job *seated, usec_t now);
    bool (*yields_before)(Order *order, const Job *a, const Job *b, usec_t now);
};

extern const OrderType order_fifo, order_priority;

/* Ends in NULL. */
extern const OrderType *const order_types[];
