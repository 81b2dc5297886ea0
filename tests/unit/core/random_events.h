/* A host on which things happen at random. It drives the core of scene.h as the agent does, and keeps its own
 * books from the decisions alone, for the checks to compare with the core's. */
#pragma once

#include "base/random.h"
#include "core/need.h"
#include "core/order.h"
#include "scene.h"

#define USERS 3
#define ACCOUNTS 3 /* the first is the user's own */
#define ARRAYS 3   /* the first stands for none */
#define SUBJECTS 4
#define STOCKS 2
#define POOLS 3
#define LIVE_MAX 64
#define WAITS_MAX 64
#define PIPELINE_MAX 4

typedef enum Feature {
    FEATURE_USERS,
    FEATURE_ACCOUNTS,
    FEATURE_RESOURCES,
    FEATURE_MEMORY,
    FEATURE_WIDTH,
    FEATURE_PRIORITIES,
    FEATURE_PREEMPT,
    FEATURE_PEOPLE,
    FEATURE_CALLS,
    FEATURE_LOCKS,
    FEATURE_HIDDEN_LOCKS,
    FEATURE_PIPES,
    FEATURE_SERVICES,
    FEATURE_TIMES,
    FEATURE_ARRAYS,
} Feature;

typedef struct Setup {
    uint32_t slots;
    int64_t memory_bytes, frozen_max, frozen_memory_max_bytes;
    Allowance allowances[USERS];
    ResourceWant stocks[STOCKS];
    AccountTerms accounts[USERS][ACCOUNTS];
    PoolTerms pools[POOLS];
    size_t pool_count;
    bool backfills, draining, pressed;
} Setup;

/* A job that the core has yet to forget. */
typedef struct Actor {
    Job *job;
    JobRequest request;
    int user, account, array;
    JobId after;                   /* a job or an array */
    JobId after_first, after_last; /* that job, or its tasks */
    Dependency dependency;
    JobId pipeline; /* its first member, or 0 */
    bool detached;
    bool watched; /* for starvation */
    bool is_early;
    usec_t retry_at; /* on the wall clock */

    /* What the store has. */
    JobProgress stored;
    uint16_t indices[2 * STOCKS];

    /* Its processes. */
    Action action;
    uint16_t weight;
    uint32_t attempts, price;
    usec_t work_usec, left_usec, attempt_usec;
    usec_t run_usec, frozen_usec;
    bool was_guest;   /* when the agent last stopped */
    bool blocked;     /* by a wait */
    usec_t idle_usec; /* for how long, while it has had its slots */

    /* Before the latest dispatch. */
    bool was_seated, was_started, was_stopping, was_in_line, was_frozen;
    bool awaited_start; /* so others may have had their turns before it was let go */
} Actor;

/* It runs after its job, and with that job's resources. */
typedef struct Cleanup {
    JobRequest request;
    uint16_t indices[2 * STOCKS];
    usec_t ends_at;
} Cleanup;

typedef struct Wait {
    TieKind kind;
    JobId waiter, job; /* a person is 0 */
    Tie *tie;          /* NULL while the core does not know */
    usec_t held_usec;  /* the work after which a lock's holder lets go */
    bool hidden;       /* a lock that the agent cannot see */
    bool muted;        /* a person, by later news */
} Wait;

typedef struct World {
    Random random;
    Setup setup;
    uint32_t features; /* a bit for each that jobs use */
    const Policy *policies;
    size_t policy_count, home; /* which is the one under test */
    Policy policy;
    usec_t scale_usec; /* the longest job */
    usec_t wall_offset_usec;
    Actor actors[LIVE_MAX];
    size_t count;
    Cleanup cleanups[LIVE_MAX];
    size_t cleanup_count;
    Wait waits[WAITS_MAX];
    size_t wait_count;
    struct {
        JobId last;
        int64_t running_max;
    } arrays[ARRAYS];
    JobId last_id;
    JobState *ends; /* by id; JOB_QUEUED until it ends */
    bool forgets_late;
    bool has_told_start; /* in this flush; a job that has waited for that then passes on no more need */
    usec_t busy_usec, billed_usec; /* the run time of all jobs; that of the forgotten ones, by the core */
} World;

extern World world;
extern const char *const account_names[ACCOUNTS], *const subject_names[SUBJECTS];

#define each_actor(actor)                                                                                    \
    for (Actor * (actor) = world.actors; (actor) < world.actors + world.count; (actor)++)

#define each_wait(wait) for (Wait * (wait) = world.waits; (wait) < world.waits + world.wait_count; (wait)++)

static inline bool actor_has_processes(const Actor *actor) {
    return actor->action != ACTION_WAIT && actor->action != ACTION_RETIRE;
}

static inline bool is_service(const Actor *actor) {
    return actor->request.terms.service;
}

static inline uint32_t pick(uint32_t count) {
    return random_below(&world.random, count);
}

static inline bool one_in(uint32_t count) {
    return pick(count) == 0;
}

static inline usec_t pick_usec(usec_t most) {
    return 1 + (usec_t)(random_unit(&world.random) * (double)most);
}

/* random_times.c */

void times_draw(JobTerms *terms);
/* The job is new to the core, or has new terms. */
void times_follow(Actor *actor);
void times_note_exit(Actor *actor, const JobProgress *before);
void times_leap(void);
/* Before a dispatch. */
void times_release(void);
/* On the core's clock. */
usec_t times_next(void);
void check_times(void);

/* random_host.c */

/* Makes a core of world.setup and world.policy, with what the last one had stored. */
void host_start(void);
void host_bound(void);
JobId host_take_id(void);
Actor *host_submit(const Actor *wanted);
void host_exit(Actor *actor, Outcome outcome, usec_t ended_at);
void host_move_window(const Actor *actor, Proximity proximity);
/* Dispatches, applies the decisions and checks the result. */
void host_flush(void);
/* When the next alarm or exit is due. */
usec_t host_next(void);
/* Moves the clock, with no dispatch on the way, and then reports the exits. */
void host_leap(usec_t to);

/* random_events.c */

void setup_draw(void);
Actor actor_draw(void);
void event_happen(void);

/* random_waits.c */

/* NULL once it has ended. */
Actor *actor_find(JobId id);
void wait_begin(Wait wanted);
void wait_end(Wait *wait);
/* The reader has just been submitted. */
void pipeline_join(Actor *writer, Actor *reader);
/* The job's window is about to get this news. */
void waits_hear(const Actor *actor, Proximity proximity);
/* For a job, in any way but by a dependency. */
bool actor_waits(const Actor *actor);
/* As far as the core knows, and through any number of jobs. */
bool are_piped(const Actor *a, const Actor *b);
/* Ties do not outlive an agent, and are made again under the next. */
void waits_untell(void);
void waits_tell(void);
/* Ends the waits that are over, and those that no scheduler could bring to an end. */
void waits_review(void);
/* Works out who is blocked, now that the decisions are applied. */
void waits_block(void);
/* When a lock is next let go, or a job has been blocked for long enough to count as idle. */
usec_t waits_next(void);
void waits_pass(usec_t usec);

/* random_arrays.c */

/* At those odds, the actor comes after one that there is, or after its array. */
void earlier_draw(Actor *actor, uint32_t odds);
/* Whether it still waits for that one; or for any. */
bool comes_after(const Actor *actor, const Actor *earlier);
bool has_prerequisite(const Actor *actor);
bool dependency_is_met(const Actor *actor);
void array_submit(void);
/* Tells the core what the store has of a task's array. */
void array_follow(const Actor *actor);
void check_dependency(const Actor *actor);

/* random_services.c */

void service_add(void);
void request_make_service(JobRequest *request);
/* Their demand changes, and they are restarted, held and released. */
void service_steer(void);
/* It may spare sleepers that nothing waits for. */
void services_remove(bool spare_sleepers);
Proximity service_need_wanted(const Actor *actor);
void check_services(void);

/* random_need.c */

void check_need(void);

/* random_checks.c */

/* Whether all its members can be started at once. */
bool pipeline_fits(JobId pipeline);
/* Whether it needs a pool or a resource that there is not, or what services hold. */
bool is_stranded(const Actor *actor);
/* Memory, a resource, or a place under a cap. */
bool lacks_what_is_held(const Actor *wanting, const Actor *holder);
void check_all(void);
__attribute__((format(printf, 2, 3))) void complain(const Actor *culprit, const char *format, ...);

/* random_sharing.c */

/* Whether the job must wait for its user's frozen jobs, even beside a free slot. */
bool is_held_back(const Actor *actor);
void check_sharing(void);

#define require(condition, actor) ((condition) ? (void)0 : complain(actor, "not so: %s", #condition))
