/* A queue of one user's jobs, for an order: by level, then by their accounts' standing, then as the order
 * says. It uses Job.queue_place. */
#pragma once

#include "core/job.h"

typedef struct AccountQueue {
    int (*compare_level)(const Job *a, const Job *b); /* positive if a is higher; may be NULL */
    bool (*before)(const void *a, const void *b);     /* must agree with the levels */
    Heap parts;                                       /* one for each account that has jobs in it */
} AccountQueue;

void account_queue_init(AccountQueue *queue, int (*compare_level)(const Job *a, const Job *b),
                        bool (*before)(const void *a, const void *b));
/* Frees its own memory without touching the jobs. */
void account_queue_clear(AccountQueue *queue);

/* Adds the job, or moves it after its key has changed. */
void account_queue_put(AccountQueue *queue, Job *job);
void account_queue_remove(AccountQueue *queue, Job *job);
Job *account_queue_top(const AccountQueue *queue);
/* As things stand, of any two jobs of its user. */
bool account_queue_before(const AccountQueue *queue, const Job *a, const Job *b);

/* The account's standing has changed. */
void account_queues_follow(Account *account);
