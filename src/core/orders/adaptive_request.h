/* Requests, for the adaptive order: the unfinished jobs of one subject and account that are equally needed.
 * They share one rank, and only the next of them stands in their user's queue. Sums are kept as jobs come and
 * go, so nothing here visits a request's waiting jobs. */
#pragma once

#include "core/account_queue.h"
#include "core/orders/adaptive_rank.h"

/* Where one user's jobs of one lane wait. */
typedef struct LaneQueue {
    AccountQueue jobs;
    double backlog_usec; /* the work of its requests, each by its chance to be in time */
} LaneQueue;

typedef struct Request {
    const Subject *subject;
    const Account *account;
    Proximity stage;
    bool certain; /* as in Outlook */
    bool owed;    /* it goes first whatever its rank: see adaptive_floor.h */
    uint32_t slots;

    List jobs;    /* of Entry, the oldest first */
    Heap waiting; /* the next to start on top */
    List seated;
    LaneQueue *queue;
    Job *queued; /* the one that stands in it */

    double work_usec;   /* of its jobs together, on one slot */
    float rank, haste;  /* the base 2 logarithms of those of its Prospect */
    float backlog_usec; /* its part of the queue's */
    float span_usec;
    usec_t ranked_at;
    Link rotation, changed, of_floor;
} Request;

/* A job's part in its request. It is the job's order_data. */
typedef struct Entry {
    Job *job;
    Request *request;
    float work_usec;  /* the time that it has left */
    float after_usec; /* the longest chain of the request's jobs that depend on it */
    uint16_t slots;
    bool overdue; /* it counts as a plain job, and the request has it neither waiting nor seated */
    HeapPlace place;
    Link of_request, link; /* the second is in Request.seated or Requests.waiting_jobs */
} Entry;

typedef struct Requests {
    Index all;
    List changed;         /* those whose jobs have changed since they were ranked */
    List seated, waiting; /* those with slots, and those with only waiting jobs */
    List waiting_jobs;
} Requests;

static inline Request *request_of(const Job *job) {
    return ((const Entry *)job->order_data)->request;
}

/* Each step of --priority doubles a yield. */
static inline double job_rank(const Job *job) {
    return (double)request_of(job)->rank + job->terms.priority;
}

/* Haste counts for getting a slot, but not for keeping one. */
static inline double job_waiting_rank(const Job *job) {
    return job_rank(job) + request_of(job)->haste;
}

/* The run time that the job has left, in cases. Returns their mean. */
float job_sample_work(const Job *job, usec_t now, float ret[WORK_CASES]);

void requests_init(Requests *requests);
void requests_clear(Requests *requests);

/* For a job that serves a window. `queue` is its user's for its stage. */
void request_join(Requests *requests, Job *job, LaneQueue *queue, usec_t now);
/* For one that neither waits nor is seated. The last to leave ends the request. */
void request_leave(Requests *requests, Entry *entry);
/* Whether its job still belongs to that request. */
bool entry_is_current(const Entry *entry);

void entry_set_waiting(Requests *requests, Entry *entry, bool waiting, usec_t now);
/* It takes so many slots, or frees them if negative. */
void entry_set_seated(Requests *requests, Entry *entry, int slots);
/* Lengthens the chains of the jobs that it depends on, the nearest few of them. */
void entry_pass_chain(Requests *requests, Entry *last);
/* Takes up what has been learned of the job's kind. */
void entry_refresh(Requests *requests, Entry *entry, usec_t now);
/* Of two jobs of one request, which has so many slots: whether a change of places ends it much sooner. */
bool entry_displaces(const Entry *waiting, const Entry *seated, float slots, usec_t now);

Outlook request_outlook(const Request *request, float slots, usec_t now);
bool request_is_fresh(const Requests *requests, const Request *request, usec_t now);
void request_rank(Requests *requests, Request *request, float slots, usec_t now);
void request_set_owed(Request *request, bool owed);

/* Of two jobs that have entries. */
bool ranked_before(const void *first, const void *second);
