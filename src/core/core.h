/* The scheduler, as pure code: events and the time go in, decisions with reasons come out.
 *
 * Tell it all that happened at one instant, call core_advance(), then take the decisions. The time never
 * goes back. No event scans the queue: the cost grows with the jobs that it touches and those that have
 * started. Only a change of the policy, the bounds, draining, memory pressure or what services hold looks at
 * every job, and a user's passing their share of the frozen set at all of theirs. */
#pragma once

#include "base/index.h"
#include "core/id_table.h"
#include "core/job.h"
#include "core/policy.h"
#include "core/predict/predictor.h"

typedef struct Order Order;

/* A job's window has come `near` for the first time, has come `in`, or has closed. */
typedef struct WindowMark {
    JobId job;
    Proximity proximity;
    usec_t at;
} WindowMark;

/* What one user's jobs may hold together; NO_LIMIT for no bound. */
typedef struct Allowance {
    int64_t slots, memory_bytes;
} Allowance;

typedef struct Bounds {
    uint32_t slots;
    int64_t memory_bytes;                                       /* that the started jobs have asked for */
    Allowance (*allowance)(const void *userdata, uint32_t uid); /* may be NULL */
    const void *userdata;
    const ResourceWant *resources; /* how many of each there are; read only by core_set_bounds() */
    size_t resource_count;
} Bounds;

typedef struct Core {
    Policy policy;
    Order *order;
    uint32_t slots, slots_held; /* not counting reserves */
    size_t waiting;             /* jobs that the order has */
    bool draining, pressed;
    Index jobs, users, subjects, accounts, resources, arrays;
    IdTable jobs_by_id;
    List started;
    List changed_jobs, changed_subjects;
    List out_subjects;            /* the longest out first */
    uint64_t abandoned_overruled; /* how often news of its window has brought an abandoned job back */
    Heap alarms;
    Heap early;              /* see start_time.h */
    usec_t wall_offset_usec; /* the wall clock's lead on the core's */
    bool driver_times_out;   /* so the alarms do nothing */
    bool driver_learns_runs; /* so an exit teaches the predictor nothing */
    bool driver_weighs;      /* so weights need not be levelled between users */
    bool driver_passes_need; /* so each change of a need gives a decision */
    uint32_t round;          /* counts dispatches */
    uint32_t sweep;          /* and displacements too, which can make room for a job that was passed over */
    Predictor *predictor;
    List lingering; /* windows that have outlasted their jobs, oldest first */

    Bounds bounds;
    Pool *pools;
    size_t pool_count;
    int64_t unplaced; /* the slots that queued jobs without a pool wait for */
    Limit memory;
    Index wait_queues;
    List dirty_limits; /* whose wait queues may be able to move */
    List leases;
    Services services;

    /* Of Ties; see need.h and guest.h. */
    List unsettled, callers, lodgings;
    size_t lodging_ties, limit_ties; /* locks and pipes; and ties to holders */
    size_t start_ties;
    uint32_t arrangement, visit;
    uint32_t idle_jobs;
    bool has_last_resort;

    /* Collected only for a driver that asks, and empties them. */
    bool keeps_marks;
    WindowMark *marks;
    size_t mark_count;

    int64_t frozen_max, frozen_memory_max_bytes; /* the driver may set these */
    Frozen frozen;
    int64_t frozen_users; /* who have jobs in it */
    List frozen_shares;
    bool never_refused;  /* --preempt never spared a job from the last one that was offered slots */
    bool frozen_refused; /* those bounds prevented a displacement in the last dispatch */

    /* The driver sets the cap before there are jobs, and how many may backfill now from what it measures. */
    uint32_t backfill_max, backfill_allowed, backfilled;
    Heap spare; /* the waiting jobs that could */
} Core;

typedef struct JobRequest {
    JobId id; /* higher than those of the jobs that it comes after */
    uint32_t uid;
    const char *kind;
    const char *subject;
    const char *account;
    JobId array; /* 0 unless it is a task; see array.h */
    ResourceWants resources;
    const uint16_t *indices; /* of a job that is restored as started: see Holdings */
    uint8_t pool;            /* of a job that is pinned */
    bool own_window;         /* moved by core_move_window(), and not by its subject */
    bool is_awaited;         /* it gets a tie before the next core_advance(), which may spare it an `out` */
    bool is_paused;
    JobTerms terms;
} JobRequest;

/* What a job gives up, and gets afresh, when it is revised. */
typedef struct Renewal {
    bool window;
    bool place; /* its pool and price */
    bool start; /* the pause before its retry */
} Renewal;

/* How an attempt ended. */
typedef enum Outcome {
    OUTCOME_SUCCESS,
    OUTCOME_FAILURE,
    OUTCOME_STOPPED, /* by the stop that the core asked for */
    OUTCOME_LOST,
} Outcome;

/* What a job should be doing now. Several changes to one job give one decision, so compare it with what
 * has been applied, and apply the difference. */
typedef enum Action {
    ACTION_WAIT,
    ACTION_RUN, /* start it or thaw it, at job->weight */
    ACTION_FREEZE,
    ACTION_STOP,   /* end its processes, then call core_exited() */
    ACTION_RETIRE, /* it has ended: call core_forget() */
} Action;

typedef struct Decision {
    Job *job;
    Action action;
    Why why;
    bool progressed; /* job->progress has changed, and not just the weight */
} Decision;

Core *core_new(const Policy *policy, uint32_t slots);
void core_free(Core *core);

Job *core_find_job(const Core *core, JobId id);
User *core_find_user(const Core *core, uint32_t uid);
Subject *core_find_subject(const Core *core, uint32_t uid, const char *name);
Account *core_find_account(const Core *core, uint32_t uid, const char *name);
Resource *core_find_resource(const Core *core, const char *name);
/* The first that is withheld, or of which the job takes more than there is; or NULL. */
const struct Portion *holdings_oversized(const Holdings *holdings);

/* For a driver that keeps something of its own on a subject. When it no longer does, it calls the second,
 * which frees one that nothing needs. */
Subject *core_obtain_subject(Core *core, uint32_t uid, const char *name);
void subject_collect(Core *core, Subject *subject);

/* Events. Those about a job that has ended do nothing. */
Job *core_submit(Core *core, const JobRequest *request, usec_t now);
/* Gives a decision for a job whose progress is not what the driver had expected. */
void core_report_progress(Core *core, Job *job);
/* The job waits for the earlier one, and is cancelled if that ends in the wrong way. */
void core_depend(Core *core, Job *job, Job *earlier, Dependency dependency, usec_t now);
/* Why an earlier job's end cancels the later one; WHY_NO_SLOT if it does not. */
Why dependency_verdict(Dependency dependency, JobState end);
void core_set_proximity(Core *core, uint32_t uid, const char *subject, Proximity proximity, usec_t now);
/* Begins the grace of a subject that is out anew, because somebody waits for one of its jobs. */
void core_renew_grace(Core *core, Subject *subject, usec_t now);
/* For a job's own window, which stays valid until it is closed, even after the job is forgotten. */
void core_move_window(Core *core, Window *window, Proximity proximity, usec_t now);
/* Closes one window that follows its subject, and leaves the subject's others open. */
void core_close_follower(Core *core, Window *window, usec_t now);
/* Puts one job `out` without moving its window, until there is news of that. People who wait still count. */
void core_set_abandoned(Core *core, Job *job, bool abandoned, usec_t now);
/* Not one that context could not put out: a plain one, a service, or one that must finish. Takes NULL. */
bool job_can_be_abandoned(const Job *job);
/* At the end of an abandoned job's grace: cancels it unless something needs it. False if it can no longer be
 * out, and has been taken back. */
bool core_expire_abandoned(Core *core, Job *job, usec_t now);
/* Frees such a window whose job is forgotten, and learns nothing from that. */
void core_drop_window(Core *core, Window *window);
/* Gives a job the request's terms and kind. For one that has started, the request must have the same slots,
 * memory, account and resources, and its place is not renewed. */
void core_revise(Core *core, Job *job, const JobRequest *request, Renewal renewal, usec_t now);
void core_measure(Core *core, Job *job, Demand demand, usec_t now);
/* A started job said, after that much of its attempt, what part of its work is done. Negative for no part. */
void core_report(Core *core, Job *job, double fraction, usec_t run_usec, usec_t now);
void core_set_paused(Core *core, Job *job, bool paused, usec_t now);
/* Until a freeze has taken effect, the time counts as running. */
void core_set_freezing(Job *job, bool freezing, usec_t now);
/* Adds 1 or -1 to the calls in which a started job waits for a fleet's jobs. While there are any it runs
 * without slots, and afterwards until it has them again. */
void core_count_fleet_wait(Core *core, Job *job, int change, usec_t now);
/* A detached job does not start. */
void core_set_detached(Core *core, Job *job, bool detached, usec_t now);
/* Nor does one whose calendar has yet to be read. */
void core_await_calendar(Core *core, Job *job, bool awaits, usec_t now);
void core_cancel(Core *core, Job *job, Why why, JobId other, usec_t now);
/* Stops a started job for its memory. One that asked to be requeued or to finish may get another attempt. */
void core_give_up(Core *core, Job *job, bool may_requeue, usec_t now);
/* Stops a started job, unless it is being cancelled. However that attempt ends, it gets another at once. */
void core_requeue(Core *core, Job *job, usec_t now);
/* An earlier agent had begun to stop it, and could not store that. A stop that is known stands. */
void core_restore_stop(Core *core, Job *job, Stop stop, Why why, usec_t now);
/* An earlier agent had cancelled a queued job at that time. */
void core_restore_cancel(Core *core, Job *job, Why why, JobId other, usec_t ended_at, usec_t now);
/* Stops a started job for its timeout, unless it is being cancelled. */
void core_time_out(Core *core, Job *job, usec_t now);
void core_exited(Core *core, Job *job, Outcome outcome, usec_t ended_at, usec_t now);

/* The job's cleanup is over, or there will be none. Does nothing unless the job has a lease. */
void core_end_lease(Core *core, JobId id);

/* A new policy takes over the jobs where they stand. Turns and shares stay, unless it has another order,
 * other parameters for that, or other classes. */
void core_set_policy(Core *core, const Policy *policy, usec_t now);
void core_set_draining(Core *core, bool draining, usec_t now);
/* While the host is pressed for memory, no job starts. */
void core_set_pressed(Core *core, bool pressed, usec_t now);
/* Jobs that hold more than the new bounds allow keep it until they end or give way. Turns and shares
 * stay. */
void core_set_bounds(Core *core, const Bounds *bounds, usec_t now);
/* The same goes for an account's started jobs. */
void core_set_account(Core *core, uint32_t uid, const char *name, AccountTerms terms, usec_t now);
/* And for those that hold some of a resource that is withheld, or a unit that is missing. */
void core_withhold_resource(Core *core, const char *name, bool withheld,
                            const bool missing[RESOURCE_COUNT_MAX], usec_t now);

/* After a restart: first the predictor's models, then the subjects, oldest context first, then the jobs. */
void core_restore_subject(Core *core, uint32_t uid, const char *name, Proximity proximity, usec_t since);
Job *core_restore_job(Core *core, const JobRequest *request, const JobProgress *progress, usec_t now);
/* Last, the ended jobs whose cleanups are not over. Does nothing if another job has one of the indices. */
void core_restore_lease(Core *core, JobId id, uint32_t uid, const ResourceWants *wants,
                        const uint16_t *indices);

/* Fires what is due and gives out the slots. Returns when to call it again if nothing else happens. */
usec_t core_advance(Core *core, usec_t now);

bool core_take_decision(Core *core, Decision *ret);
Action job_action(const Job *job);
/* Empties changed_subjects, which holds those whose context has changed. That may free them. */
void core_release_subjects(Core *core);

/* Frees a job that has ended, or one whose submission is taken back before any of it was carried out. */
void core_forget(Core *core, Job *job, usec_t now);
