/* The head of the queue under a token order: the seated jobs and a bounded number of waiting ones. They
 * have positions from a vote within each level (class and --priority). The rest wait in a backlog. */
#pragma once

#include "core/order.h"
#include "core/orders/vote.h"

/* A job in the head, and its Job.order_data. */
typedef struct Member {
    Candidate candidate; /* its position is 0 until a vote */
    Job *job;
    Link link;
    uint8_t class;  /* that it was voted on in */
    uint32_t units; /* in a turn */
    int64_t pass;   /* counted from its level's current pass */
    usec_t turn_ends;
    uint32_t skips;     /* turns that went to jobs behind it */
    uint32_t passed_in; /* the last Core.sweep in which it did not fit */
} Member;

typedef struct Head {
    List members;
    Heap backlog;
    bool needs_vote;
} Head;

static inline Member *member_of(const Job *job) {
    return job->order_data;
}

void head_init(Head *head);
void head_clear(Head *head);
/* The order of entry to the head. */
bool head_enters_before(const void *first, const void *second);

void head_enqueue(Head *head, const Core *core, Job *job);
/* Makes the job a member if it is none, and takes in any change of its class or demand. */
Member *head_admit(Head *head, const Core *core, Job *job);
void head_drop(Head *head, Job *job);
/* Fills the head from the backlog, and votes if that is due. */
void head_refresh(Head *head, const Core *core, usec_t now);
