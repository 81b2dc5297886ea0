/* What the dispatcher's own files share. */
#pragma once

#include "core/internal.h"
#include "dispatch/dispatcher.h"

/* The host in question, and three that span what the hosts offer. */
#define SCALE_POOLS 4

typedef struct Stock {
    ResourceWant declared;
    int64_t used, local; /* the second is the part that the host's own jobs hold */
} Stock;

typedef struct FleetJob FleetJob;

struct Host {
    char name[HOST_NAME_LENGTH_MAX + 1];
    uint64_t serial; /* never reused */
    Pool pool;       /* its terms, and the slots and memory in use, as the placement rules read them */
    Stock *stocks;
    size_t stock_count;
    bool draining, unreachable;
    int64_t local_slots, distant_slots, local_memory_bytes; /* see LocalUse */
    void *userdata;

    List jobs;
    FleetJob *weakest; /* of those that could give way, unless it is stale */
    bool is_stale;
    uint32_t changed_round;

    /* After it has refused a displacement, only a nearer job tries another for a while. */
    usec_t calm_until;
    Proximity refused_need;
    uint32_t refusals; /* in a row */

    /* In that round, jobs further back in the order take nothing here that this one lacks. */
    uint32_t kept_round;
    const FleetJob *kept_for;

    Link of_all, roomy, rotation, changed, brisk;
};

typedef struct Refusal {
    uint64_t host; /* its serial */
    usec_t until;
    uint32_t count;
} Refusal;

/* The last time that one of a line's jobs found no host. In the next round, only the hosts that have changed
 * are worth a look for another of the same level. */
typedef struct Failure {
    uint32_t round;
    Proximity need;
    int16_t priority;
    bool is_plain;
    bool suits_all; /* it lacked only slots, on every host */
    Host *closest;
    bool stood_aside;
    bool was_lender; /* so other hosts may have holders to hurry, though they have not changed */
} Failure;

/* Terms that wait for the end of a binding. The strings are its own. */
typedef struct Revision {
    char *kind, *account, *host;
    JobTerms terms;
    ResourceWants resources;
} Revision;

/* What a job's host has been told. */
typedef struct Told {
    bool job, need, pause, terms, stop; /* whether it has been told at all */
    bool paused, awaited;
    Proximity proximity;
    const Subject *subject; /* only compared */
} Told;

struct FleetJob {
    Job *job;
    char *pin;
    ResourceWant *wants;
    size_t want_count;
    Refusal *refusals;
    size_t refusal_count;
    Tie *person;
    Revision *revision; /* NULL unless it was revised during this binding */
    void *userdata;

    Host *host;
    uint32_t number;
    JobId displaces, displaced_by; /* presumed, until the newcomer's host reports on it */
    bool confirmed, may_retry;
    bool has_slots;             /* as the host last said */
    bool counted;               /* in the host's slots */
    bool is_victim;             /* only while a host is being tried */
    bool is_lent_to;            /* likewise; see holders.c */
    bool suspended;             /* see caps.c */
    bool is_ahead;              /* it was sent ahead, and is not confirmed; `has_slots` is then presumed */
    usec_t admitted_at;         /* when it was last bound, or ceased to be suspended or to wait ahead */
    usec_t brief_usec;          /* its expected run time on its host; 0 unless that is very short */
    usec_t earlier_frozen_usec; /* before this binding */
    Told told;

    /* While it stands aside for want of a host. */
    struct Line *line;
    HeapPlace line_place;
    uint8_t line_class;
    int16_t line_priority;

    double planned_speed; /* that of the hosts which it waits for, or 0 for any */
    Host *lends_on;       /* while it waits: where it lends its need to holders */
    Link of_host, misfit, of_plan, lender;
};

struct Dispatcher {
    Core *core;
    Bounds bounds;
    Index hosts_by_name;
    List hosts, roomy, rotation; /* the second has the open ones with a free slot */
    List changed;                /* in this round or the last, the latest last */
    List brisk;                  /* those that have a brief job */
    uint32_t unplaced_round;     /* the last in which a job that is not pinned found no host */
    uint32_t anew_round;         /* in which what jobs found before no longer holds */
    uint64_t serial;
    bool hosts_changed, caps_changed, has_new_starts;
    uint32_t widest_cpus; /* no job has more */

    /* Stands in for a core whose pools are the hosts, so that the rules for pools apply unchanged. */
    Core scale;
    Pool scale_pools[SCALE_POOLS];

    Index lines_by_key;
    List lines, misfits, lenders;
    List unplanned, planned; /* queued jobs: new ones, and those that have a planned speed */
    usec_t retry_at;         /* when a refusal that mattered runs out */
};

/* hosts.c */

void host_free(void *item);
/* Brings the core's bounds and the scale into line with the hosts. */
void hosts_survey(Dispatcher *self, usec_t now);
void host_mark_changed(Dispatcher *self, Host *host);
Stock *host_stock(const Host *host, const char *name);
Misfit host_misfit(const Host *host, const FleetJob *job);
Refusal *job_refusal(const FleetJob *job, const Host *host);
/* The job takes, or frees, its memory and resources there. */
void host_add_job(Host *host, FleetJob *job);
void host_remove_job(Dispatcher *self, FleetJob *job);
void host_count_slots(Dispatcher *self, FleetJob *job, bool counted);

/* Whether it gets jobs. */
static inline bool host_is_open(const Host *host) {
    return !host->draining && !host->unreachable;
}

static inline int64_t host_free_slots(const Host *host) {
    return host->pool.terms.slots - host->pool.slots.used;
}

/* choose.c */

/* Whether the job could go there now, if the host were empty. */
bool host_is_usable(Dispatcher *self, const Host *host, const FleetJob *job, usec_t now);
/* These three are only for a host that is usable. */
int64_t host_memory_lack(const Host *host, const FleetJob *job);
int64_t host_resource_lack(const Host *host, const ResourceWant *want);
bool host_lacks_holdings(const Host *host, const FleetJob *job);
/* The best host with room. */
Host *choose_roomy_host(Dispatcher *self, const FleetJob *job, usec_t now);
/* The host whose weakest job it displaces. The victims lose their slots. */
Host *displace_on_host(Dispatcher *self, FleetJob *job, const Failure *last, usec_t now);
/* For a job that is `in`: a host whose own distant jobs should give way to it. */
Host *displace_local_jobs(Dispatcher *self, const FleetJob *job, usec_t now);
/* Whether the waiting job may have the other's slots, as their host's core will see it. */
bool job_displaces(Core *core, const Job *waiting, const Job *seated, usec_t now);
/* Whether the job lacks only slots there, and none are being saved up for another. */
bool host_lets_wait(Dispatcher *self, const Host *host, const FleetJob *job, usec_t now);
/* Saves up room on the host that is closest to having it. True if the job holds up nobody by staying first:
 * it could use any slot, and none is free. */
bool keep_room(Dispatcher *self, FleetJob *job, Failure *last, usec_t now);

/* holders.c */

/* For a job that has found no host: chooses one whose holders it will lend its need to, if that is of use. */
void holders_seek(Dispatcher *self, FleetJob *job, bool only_changed, usec_t now);
/* Brings the ties to holders up to date, for hosts and for caps. True if the jobs are worth another look. */
bool holders_lend(Dispatcher *self, usec_t now);
void holders_leave(Dispatcher *self, FleetJob *job);
void holders_forget_host(Dispatcher *self, const Host *host);

/* ahead.c */

/* Its expected run time there, or 0 unless it has been learned to be very short. */
usec_t job_brief_usec(const FleetJob *job, const Host *host);
/* For a job that has found no slot: a host on which it may wait for one. */
Host *choose_host_ahead(Dispatcher *self, const FleetJob *job, usec_t now);
/* A host with jobs that were sent ahead, whose core will put this nearer one first. */
Host *pass_jobs_ahead(Dispatcher *self, const FleetJob *job, usec_t now);
/* For one that has just been bound. */
void job_wait_ahead(Dispatcher *self, FleetJob *job, usec_t now);
/* After a report: presumes which of the jobs that were sent ahead have slots. */
void host_follow_ahead(Dispatcher *self, Host *host, usec_t now);

/* line.c */

int line_compare(const void *first, const void *second);
void line_free(void *item);
/* The job leaves the order, and waits with its account's others that want much the same. */
void line_join(Dispatcher *self, FleetJob *job, usec_t now);
void line_leave(FleetJob *job);
/* That of the line to which the job belongs. Valid until the next round. */
Failure *line_failure(Dispatcher *self, const FleetJob *job, usec_t now);
/* Return to the order the next job like this one, and the first of every line. */
void line_wake_next(Dispatcher *self, const FleetJob *job, usec_t now);
void lines_wake(Dispatcher *self, usec_t now);

/* plan.c */

/* The next plan may include the job. */
void plan_offer(Dispatcher *self, FleetJob *job);
void plan_drop(Dispatcher *self, FleetJob *job);
/* After a change of the hosts. */
void plans_reopen(Dispatcher *self, usec_t now);
void plans_make(Dispatcher *self, usec_t now);

/* caps.c */

typedef struct Suspended {
    FleetJob **jobs;
    size_t count;
} Suspended;

/* Suspends jobs of the same user until this one is within their cap on slots; or none, if that cannot be. The
 * caller then keeps that, or undoes it. */
Suspended cap_make_room(Dispatcher *self, const FleetJob *job, usec_t now);
void cap_keep(Dispatcher *self, Suspended *suspended, usec_t now);
void cap_undo(Dispatcher *self, Suspended *suspended);
void cap_set_suspended(Dispatcher *self, FleetJob *job, bool suspended);
/* Suspends the frozen and unconfirmed jobs of users who are past their caps, as after a rebuild. */
void caps_enforce(Dispatcher *self, usec_t now);

/* binding.c */

void job_bind(Dispatcher *self, FleetJob *job, Host *host, usec_t now);
/* Its attempt has run for so long. The rest of the time since it was bound, it or its report has waited. */
void job_set_attempt_time(FleetJob *job, usec_t run_usec, usec_t now);
/* Brings the core into line with what the job's host last said. */
void job_follow_report(Dispatcher *self, FleetJob *job, usec_t now);

/* dispatcher.c */

/* Its binding has ended. */
void job_apply_revision(Dispatcher *self, FleetJob *job, usec_t now);
