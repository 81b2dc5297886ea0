/* Jobs, and the users and subjects that they belong to. Anyone may read these; only the core writes them,
 * but for the members that are the driver's. */
#pragma once

#include "base/heap.h"
#include "base/list.h"
#include "base/time.h"
#include "core/account.h"
#include "core/frozen.h"
#include "core/model.h"
#include "core/resource.h"
#include "core/service_weight.h"

/* The reason for a job's state. The store keeps these numbers: add at the end. */
typedef enum __attribute__((packed)) Why {
    WHY_NO_SLOT,
    WHY_HAS_SLOT,
    WHY_DISPLACED, /* by `other` */
    WHY_PROXIMITY, /* the policy freezes or cancels at this proximity */
    WHY_PAUSED,
    WHY_DEPENDENCY,
    WHY_DRAINING,
    WHY_DETACHED, /* its `run` client has yet to come back */
    WHY_EXITED,
    WHY_CANCELLED,
    WHY_DEPENDENCY_FAILED, /* `other` ended, and is not done */
    WHY_TIMEOUT,
    WHY_CLIENT_GONE,
    WHY_SHUTDOWN,
    WHY_BACKFILL,   /* it runs without a slot, on CPU time that others leave */
    WHY_NO_ROOM,    /* its subject was out, and too much was frozen */
    WHY_USER_SLOTS, /* it waits at that limit, as with the next two */
    WHY_USER_MEMORY,
    WHY_HOST_MEMORY,
    WHY_PRESSURE, /* nothing starts while the host is short of memory */
    WHY_GIVEN_UP, /* because the shortage lasted */
    WHY_CALENDAR, /* its calendar has yet to be read, or its event cannot be found */
    WHY_POOL_SLOTS,
    WHY_POOL_MEMORY,
    WHY_NO_POOL,  /* the pools have changed, and none that it may use could take it */
    WHY_BUDGET,   /* of its workflow */
    WHY_WORKFLOW, /* which has failed or been cancelled */
    WHY_ACCOUNT,  /* it waits at that limit, as with the next */
    WHY_RESOURCE,
    WHY_NO_RESOURCE, /* the configuration has changed, and has less than it takes */
    WHY_USER_FROZEN, /* its user is past their share of the bounds on frozen jobs */
    /* It runs without slots of its own, as guest.h describes. `other` is 0 where it is another user's. */
    WHY_ON_LOAN,     /* from `other`, which is blocked in a call */
    WHY_IN_PIPELINE, /* whose slot `other` has */
    WHY_HOLDS,       /* something that `other` wants */
    WHY_SLOTS_IDLE,  /* `other` displaced it, or is 0 */

    WHY_PIPELINE_UNFIT, /* its jobs could never all run at once */

    /* See service.h. */
    WHY_SERVING,
    WHY_ASLEEP,
    WHY_RESTARTING,  /* it is being stopped for that, or is held */
    WHY_CROWDED_OUT, /* services hold so much memory, or of a resource, that it cannot fit */

    /* See start_time.h. */
    WHY_BEGIN,
    WHY_RETRY_DELAY,
    WHY_REQUEUED, /* it is being stopped for that, on request */

    WHY_ARRAY,                /* it waits at that cap */
    WHY_DEPENDENCY_SUCCEEDED, /* `other` is done, and it was to run only if that was not */

    WHY_FLEET_WAIT, /* it runs without slots while it waits for a fleet's jobs */
} Why;

/* What follows once a job that is being stopped has no processes. The store keeps these numbers too. */
typedef enum __attribute__((packed)) Stop {
    STOP_NONE,
    STOP_CANCEL,
    STOP_FAIL,
    STOP_REQUEUE,
} Stop;
#define STOP_COUNT (STOP_REQUEUE + 1)

/* The predictor's models of a kind of job and of a subject. */
typedef struct Kind Kind;
typedef struct Habit Habit;

struct User {
    uint32_t uid;
    size_t jobs[JOB_STATE_COUNT];   /* that the core holds */
    size_t hosted[JOB_STATE_COUNT]; /* those of them that are a fleet's */
    uint32_t slots_held;
    size_t dependencies;   /* that its jobs still wait for */
    size_t plain_resuming; /* plain jobs that have started, and that the order has */
    Heap awaited_line;     /* plain jobs that could run and that a person waits for, the last in line first */
    Limit slots, memory;
    Limit plain_slots; /* the same bound as `slots`, for plain jobs from their start to their end */
    FrozenShare frozen;
    Accounts accounts;
    UserServices services;
    List subjects;
    void *order_data;
};

/* It exists while it has windows, or context other than the default. */
typedef struct Subject {
    User *user;
    char *name;
    Habit *habit;
    Proximity proximity;
    Proximity told; /* last; unlike `proximity` it can be closed */
    usec_t since;
    List windows;
    size_t jobs; /* the windows that still have theirs */
    Link of_user, changed, out;
    struct SubjectFacts *known; /* the driver's; the subject stays while this is set */
} Subject;

/* The context in which one job's result is wanted. */
typedef struct Window {
    Subject *subject;
    Kind *kind;
    Job *job; /* NULL once it is forgotten */
    JobId job_id;
    usec_t opened_at, near_at, in_at; /* when it first came so close, or USEC_NEVER */
    usec_t since;
    Proximity proximity;
    bool own;        /* it does not follow its subject */
    bool is_relayed; /* it is its own only since a fleet's dispatcher moves it, after its subject */
    Link of_subject, lingering;
    struct Watch *watch; /* the driver's */
} Window;

/* Whether a user would say that its job goes by --when. */
static inline bool window_goes_by_conditions(const Window *window) {
    return window->own && !window->is_relayed;
}

/* What a job uses while it runs. */
typedef struct Demand {
    float cpus, memory_bytes, bandwidth; /* bandwidth in bytes a second */
} Demand;

/* What was asked for. */
typedef struct JobTerms {
    usec_t submitted_at;
    usec_t timeout_usec;  /* of each attempt, while not frozen; 0 for none */
    usec_t estimate_usec; /* 0 for none, as are the next three */
    usec_t expect_usec;   /* the longest run that would satisfy it */
    int64_t memory_bytes, bandwidth;
    usec_t begin_at;                             /* on the wall clock; 0 for at once */
    usec_t retry_first_usec, retry_longest_usec; /* the pause before a retry doubles from one to the other */
    int16_t priority;
    uint16_t cpus, retries;
    uint8_t sla;
    Preempt preempt;
    JobClass class;
    bool must_finish;
    bool pinned;    /* to its pool */
    bool cleans_up; /* a command runs after its end, and needs its resources */
    bool service;   /* see service.h; it never changes */
    bool hosted;    /* it is one attempt at a fleet's job, and is cancelled where it would be queued again */
} JobTerms;

/* What has happened: with the terms, all that a restart needs. */
typedef struct JobProgress {
    usec_t since;                 /* when the state last changed */
    usec_t run_usec, frozen_usec; /* up to `since` */
    usec_t earlier_run_usec;      /* the part of run_usec from earlier attempts */
    usec_t retry_at;              /* on the wall clock; 0 unless it pauses before a retry */
    JobId other;
    uint32_t attempt;
    uint32_t price; /* of its pool, when it was admitted to it */
    uint16_t failures;
    uint8_t pool; /* its number, or 0 */
    JobState state;
    Proximity proximity;
    Why why;
    Stop stop;
    bool paused;
    bool seated;   /* it holds its slots */
    bool freezing; /* frozen, but the kernel has yet to do it; not stored */
} JobProgress;

typedef struct Ties Ties;

struct Job {
    JobId id;
    User *user;
    Account *account;
    struct Array *array; /* NULL unless it is a task */
    Holdings *holdings;  /* NULL if it takes no resources */
    Kind *kind;
    Window *window; /* NULL for a plain job */
    JobTerms terms;
    JobProgress progress;
    Ties *ties;        /* NULL for most; see need.h */
    struct Pace *pace; /* NULL until it reports a fraction; see predict/pace.h */
    Link changed, started, held_back, of_services;
    usec_t alarm_at;
    WaitQueue *wait_queue;
    HeapPlace alarm_place, early_place, spare_place, wait_queue_place;
    uint32_t blockers;
    uint32_t round; /* the dispatch that last seated it, or sent it to its wait queue */
    Demand demand;  /* all 0 until it is measured */
    float weight_factor;
    float redress; /* the part by which Berg placement raises its weight */
    uint16_t weight;
    Proximity need;
    uint8_t class; /* of its need, in the policy */
    Why guest;     /* why it runs without slots, or WHY_NO_SLOT */
    bool idle;     /* see core_set_idle() */
    bool awaits_calendar;
    bool abandoned; /* see core_set_abandoned() */
    bool held;      /* see core_hold_service() */
    bool is_ahead;  /* a fleet has sent it to wait for a free slot: it starts on no other */
    bool is_victim; /* only while slots are offered to another job */
    bool measured, detached, progressed, backfilled, in_frozen_set;
    bool yields;  /* it runs on without slots, as a holder of resources does when another user takes them */
    bool waiting; /* the order has it, or it is a service that is due */

    /* The order's. */
    HeapPlace queue_place;
    double rank;
    void *order_data;

    /* For whoever drives the core. */
    union {
        struct Run *run;        /* the agent's */
        struct SimJob *driver;  /* the simulator's */
        struct FleetJob *fleet; /* the dispatcher's */
    };
    struct Deferred *deferred; /* its place in the agent's backlog */
    bool unsaved;              /* the agent's next commit is to store its progress */
    bool revised;              /* and new terms are part of that */
    uint32_t fleet_waits;      /* see core_count_fleet_wait() */
    bool leased;               /* the keeper freezes it at the fence; see keeper/fence.h */
};

static inline bool state_is_ended(JobState state) {
    return state >= JOB_DONE;
}

static inline bool job_is_ended(const Job *job) {
    return state_is_ended(job->progress.state);
}

/* It has processes, or is about to. */
static inline bool job_is_started(const Job *job) {
    return job->progress.state == JOB_RUNNING || job->progress.state == JOB_FROZEN;
}

static inline bool job_is_guest(const Job *job) {
    return job->guest != WHY_NO_SLOT;
}

/* One that is being stopped has nothing left to protect. */
static inline bool job_keeps_slots_from(const Job *seated, const Job *waiting) {
    return seated->terms.preempt == PREEMPT_NEVER && seated->user == waiting->user &&
           seated->progress.stop == STOP_NONE;
}

static inline usec_t progress_run_usec(const JobProgress *progress, usec_t now) {
    return progress->run_usec +
           (progress->state == JOB_RUNNING || progress->freezing ? now - progress->since : 0);
}

static inline usec_t progress_frozen_usec(const JobProgress *progress, usec_t now) {
    return progress->frozen_usec +
           (progress->state == JOB_FROZEN && !progress->freezing ? now - progress->since : 0);
}

/* For how long the present attempt has run. */
static inline usec_t job_attempt_usec(const Job *job, usec_t now) {
    return progress_run_usec(&job->progress, now) - job->progress.earlier_run_usec;
}

static inline size_t user_unfinished(const User *user) {
    return user->jobs[JOB_QUEUED] + user->jobs[JOB_RUNNING] + user->jobs[JOB_FROZEN];
}
