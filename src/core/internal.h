/* What the core's own files share, with each other and with the dispatcher. */
#pragma once

#include "core/array.h"
#include "core/core.h"
#include "core/need.h"
#include "core/order.h"

/* lifecycle.c */

/* Brings a job's state into line with its need, its holds and the policy. */
void job_reconsider(Core *core, Job *job, usec_t now);
void job_seat(Core *core, Job *job, usec_t now);
/* Starts a service. */
void job_serve(Core *core, Job *job, usec_t now);
void job_displace(Core *core, Job *job, const Job *by, usec_t now);
/* It leaves the order to wait at the limit, and returns. */
void job_park(Core *core, Job *job, Limit *limit, usec_t now);
/* Likewise, until its user is within their share of the frozen set. */
void job_hold_back(Core *core, Job *job, usec_t now);
void job_wake(Core *core, Job *job, usec_t now);
/* Takes it out of the order and its wait queue, and frees its slots. */
void job_stand_aside(Core *core, Job *job, usec_t now);
void job_hold_slots(Core *core, Job *job, bool seated, usec_t now);
/* As job_reconsider(), but a job that can go on waiting keeps its place. */
void job_follow_bounds(Core *core, Job *job, usec_t now);
void job_backfill(Core *core, Job *job, usec_t now);
void job_end_backfill(Core *core, Job *job, usec_t now);
/* It begins to run without slots for that reason, or with WHY_NO_SLOT ceases to. */
void job_set_guest(Core *core, Job *job, Why why, JobId other, usec_t now);
/* Whether nothing but the want of slots, or a limit, keeps it from running. */
bool job_could_run(const Core *core, const Job *job);
/* Lets go the jobs that have waited for one to start. True if there were any. */
bool starts_tell_dependents(Core *core, usec_t now);
void job_free(void *item);

/* weight.c */

/* What it has with slots of its own, and no guests. */
int64_t job_own_weight(const Core *core, const Job *job);
void job_set_weight(Core *core, Job *job, int64_t weight);
/* Leaves that of a host or a guest to guests_weigh(). */
void job_update_weight(Core *core, Job *job);
/* The same, after a change of what the job has had of its pool. */
void job_update_redress(Core *core, Job *job, usec_t now);

/* The slots that it waits for while it is queued. */
static inline int64_t job_cpus(const Job *job) {
    return job->terms.service ? 0 : job->terms.cpus;
}

/* A plain job that keeps its place in line keeps its class, except under an order that gives turns. */
static inline uint8_t job_class(const Core *core, const Job *job) {
    bool keeps_place = !job_need_window(job) && !core->policy.order->shares_slot;
    return (uint8_t)core->policy.rows[keeps_place ? PROXIMITY_NEAR : job->need].class;
}

static inline void job_changed(Core *core, Job *job) {
    job->progressed = true;
    list_append(&core->changed_jobs, &job->changed);
}

/* limit.c */

Claims job_claims(Core *core, const Job *job);
/* Those that it has yet to be granted, of limits that have a bound. */
Claims job_needs(Core *core, const Job *job);
/* The job takes (1) or frees (-1) its part of the limits of one sort, or holds it on other terms (0). */
void limits_count(Core *core, const Job *job, bool seats, int sign);
/* Its wait queues may be able to move. */
void limit_mark_dirty(Core *core, Limit *limit);
int64_t limit_wanted_by(Core *core, const Limit *limit, const Job *job);
/* How much must be freed for that amount to fit. One larger than the limit takes all of it. */
int64_t limit_lack(const Limit *limit, int64_t amount);
/* Whether what services hold leaves no room for that amount. */
bool limit_is_crowded(const Limit *limit, int64_t amount);
/* The limit at which it must wait whoever it could displace, or NULL. */
Limit *job_barrier(Core *core, const Job *job, const Claims *needs);
/* The same, of one pool's limits, for a job that has no pool yet. */
Limit *pool_barrier(Core *core, const Job *job, Pool *pool);
/* Whether it can run without a slot, and take nothing that another job waits for. */
bool job_may_borrow(Core *core, const Job *job);
/* Returns to the order the heads of wait queues that may now pass. */
void limits_wake(Core *core, usec_t now);

int wait_queue_compare(const void *first, const void *second);
void wait_queue_free(void *item);
void wait_queue_join(Core *core, Job *job, Limit *limit, usec_t now);
/* A wait queue that has been served goes to the back. */
void wait_queue_leave(Core *core, Job *job, bool served);
/* The job is about to be seated. Wait queues that it overtakes go to the back, or the room that is saved up
 * for them in vain would be kept from those behind for ever. */
void wait_queues_overtake(Core *core, const Job *job);

/* frozen.c */

/* The first follows a change of the job's state or slots. The second comes before one of its demand. */
void frozen_follow(Core *core, Job *job);
void frozen_leave(Core *core, Job *job);
/* Whether the job may not start even on a free slot. */
bool frozen_holds_back(const Core *core, const Job *job);
/* Returns to the order the jobs of users who are within their share again. */
void frozen_wake(Core *core, usec_t now);

/* account.c */

int account_compare(const void *first, const void *second);
void account_free(void *item);
Account account_of_user(User *user);
/* NULL names the user's own. The second frees one that nothing needs. */
Account *account_obtain(Core *core, User *user, const char *name);
void account_collect(Core *core, Account *account);
/* The job changes state. One that comes or goes counts as ended meanwhile, and a service always. */
void account_count(const Job *job, JobState from, JobState to, usec_t now);
/* The job has taken its slots, or freed them. */
void account_seat(const Job *job, usec_t now);
void accounts_advance_all(Core *core, usec_t now);

/* array.c */

void array_join(Core *core, Job *job, JobId id);
/* The next two do nothing for a job that is no task. In the first, it enters (1) or leaves (-1) its present
 * state and attempt. */
void array_count(const Job *job, int sign);
void array_leave(Core *core, Job *job);
void array_free(void *whole);
/* From then on, need passes through it. */
void array_tie_tasks(Core *core, Array *array);
/* NULL if it is under no such cap. */
Limit *job_cap(const Job *job, Cap cap);

/* resource.c */

void resources_declare(Core *core, const ResourceWant *declared, size_t count);
/* NULL for no wants, which the others take too. */
Holdings *holdings_new(Core *core, const ResourceWants *wants);
void holdings_free(Holdings *holdings);
/* Takes these indices or, with NULL, the lowest free ones. */
void holdings_take(Holdings *holdings, const uint16_t *indices);
void holdings_mark(const Holdings *holdings, bool taken);
/* The job has just ended, and takes its resources again. */
void lease_begin(Core *core, const Job *job);
void lease_end(Core *core, Lease *lease);

/* pool.c */

/* The job enters (1) or leaves (-1) its present state and pool. */
void pools_count_queued(Core *core, const Job *job, int sign);
/* Gives a job that has not started its pool, and fixes its price; 0 takes the pool away. */
void job_admit(Core *core, Job *job, uint8_t pool);
/* An attempt is over. The kind's own model learns how long it would have run at speed 1. */
void pool_learn_run(Core *core, const Job *job, usec_t run_usec, bool succeeded);
/* Whether the job may use it, were it empty. */
bool pool_admits(const Core *core, const Pool *pool, const Job *job);
/* The numbers of the pools that it may use, the best first and reserves last. Returns how many. */
size_t job_rank_pools(const Core *core, const Job *job, uint8_t ret[POOLS_MAX]);

/* Of the host's slots, which leave out reserves. */
static inline uint32_t job_host_slots(const Core *core, const Job *job) {
    const Pool *pool = job_pool(core, job);
    return pool && pool->terms.reserve ? 0 : job_slots(core, job);
}

/* service.c */

/* Any job enters (1) or leaves (-1) its present state. */
void service_count(Core *core, Job *job, int sign);
Proximity service_need(const Job *job);
/* Of a queued job. */
bool job_is_crowded_out(const Core *core, const Job *job);
/* Starts one that is due, or sends it to a wait queue. False if there is nothing left to do. */
bool services_start_next(Core *core, usec_t now);

/* service_weight.c */

/* Before the order scales the weights, and after. */
void services_survey(Core *core);
void services_weigh(Core *core);
/* What it has without guests. */
int64_t service_weight(const Core *core, const Job *job);

/* subject.c */

int subject_compare(const void *first, const void *second);
void subject_free(void *item);
Subject *subject_obtain(Core *core, User *user, const char *name);
/* Closes the subjects whose grace is over, and returns when the next one's will be. */
usec_t subjects_expire(Core *core, usec_t now);

/* window.c */

Proximity job_proximity_from(const Job *job, Proximity window);
/* The window takes over the job's hold on its kind. */
void window_open(Core *core, Job *job, Subject *subject, bool own);
void window_lose_job(Core *core, Window *window);

/* dispatch.c */

/* Returns when the order needs the next one. */
usec_t core_dispatch(Core *core, usec_t now);

/* core.c */

User *user_obtain(Core *core, uint32_t uid);
/* job_follow_bounds(), for every job. */
void jobs_follow_bounds(Core *core, usec_t now);
/* Give a job its account and resources, and take them away. It must have stood aside, and hold nothing. */
void job_bind_terms(Core *core, Job *job, const JobRequest *request, usec_t now);
void job_unbind_terms(Core *core, Job *job, usec_t now);
