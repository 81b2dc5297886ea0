/* An order says who gets the next free slot, and who gives way to whom. The core hands it only the jobs
 * that could run. Each order is one module in orders/. */
#pragma once

#include "core/core.h"

/* The first member of each order's own state. */
struct Order {
    const OrderType *type;
    Core *core;
};

typedef enum ParameterType {
    PARAMETER_NUMBER,
    PARAMETER_INTEGER,
    PARAMETER_INTEGER_OR_AUTO, /* auto is 0 */
    PARAMETER_SECONDS,
    PARAMETER_BOOLEAN,
} ParameterType;

/* A key of a policy's [order] section. Its value is at the same index in Policy.parameters. */
typedef struct OrderParameter {
    const char *key; /* NULL ends the table */
    ParameterType type;
    double initial, min, max;
} OrderParameter;

struct OrderType {
    const char *name;
    const OrderParameter *parameters; /* may be NULL */
    bool uses_demand;                 /* so running jobs must be measured */

    Order *(*create)(const Policy *policy);
    /* Frees what it keeps for jobs too. The core then clears the order's members of each job. */
    void (*destroy)(Order *order);

    /* A job begins or ceases to wait for a slot. When its context changes it is dequeued and enqueued. */
    void (*enqueue)(Order *order, Job *job, usec_t now);
    void (*dequeue)(Order *order, Job *job, usec_t now);
    /* The waiting job that is next, or NULL to give out no more slots for now. */
    Job *(*first)(Order *order, usec_t now);
    /* Whether one waiting job is ahead of another, as things stand. Only for explanations. */
    bool (*before)(Order *order, const Job *a, const Job *b, usec_t now);

    /* The rest may be NULL. */

    /* Whether a waiting job may take a seated one's slots; and, of two seated jobs, whether a gives way
     * before b. Both are NULL in an order that never preempts. */
    bool (*displaces)(Order *order, const Job *waiting, const Job *seated, usec_t now);
    bool (*yields_before)(Order *order, const Job *a, const Job *b, usec_t now);
    /* Whether a seated job takes turns with a waiting one. NULL in an order that gives level jobs no turns.
     */
    bool (*shares_slot)(Order *order, const Job *seated);
    /* The first job cannot have its slots now. True asks for first() again, which must then offer another
     * until Core.sweep changes; false ends the dispatch. */
    bool (*pass_over)(Order *order, Job *job, usec_t now);

    /* Above 0 for a job that is owed slots even while nearer ones wait. At a limit, jobs with different
     * numbers are in different wait queues. */
    int (*waits_apart)(Order *order, const Job *job);

    /* A job takes its slots, after dequeue(); has a new proximity or demand while it holds them; frees them,
     * before any enqueue(). A new order is told of the jobs that are seated already. */
    void (*seat)(Order *order, Job *job, usec_t now);
    void (*revise)(Order *order, Job *job, usec_t now);
    void (*unseat)(Order *order, Job *job, usec_t now);
    /* A started job has said how far it is. See predict/pace.h before an order goes by that. */
    void (*reported)(Order *order, Job *job, usec_t now);
    /* A job that is not waiting has been given other terms, another kind or another window, or none. */
    void (*restate)(Order *order, Job *job, usec_t now);
    /* A job that neither waits nor is seated cannot run for now, or has ended. It may be told again. */
    void (*hold)(Order *order, Job *job, usec_t now);
    /* The last call about a job, which neither waits nor is seated, and perhaps never was. */
    void (*forget)(Order *order, Job *job);

    /* Before and after each dispatch. The second may scale weights, and returns when it next needs a
     * dispatch: later than now, and USEC_NEVER unless something would change. */
    void (*begin)(Order *order, usec_t now);
    usec_t (*end)(Order *order, usec_t now);

    /* A sentence or two for the job's owner, on how this order treats a waiting or seated job. It names
     * nothing of other users'. The caller frees it. */
    char *(*explain)(Order *order, const Job *job, usec_t now);
};

/* Ends in NULL. */
extern const OrderType *const order_types[];

/* The job's weight becomes that of its proximity times this factor. */
void order_scale_weight(Order *order, Job *job, double factor);

/* Whether it has started, and holds memory, resources, a place under a cap or room among the frozen jobs that
 * another job waits for. */
bool job_holds_up_others(Core *core, const Job *job);

/* What a started job holds of that limit. */
int64_t job_held_of(Core *core, const Job *job, const Limit *limit);

/* A job that asked for more slots than there are takes them all. */
static inline uint32_t job_slots(const Core *core, const Job *job) {
    return MIN(job->terms.cpus, core->slots);
}

/* Class, then --priority: positive if a is higher. */
static inline int job_compare_level(const Job *a, const Job *b) {
    return COMPARE(a->class, b->class) ?: COMPARE(a->terms.priority, b->terms.priority);
}
