/* Spreads one queue over many hosts, as pure code: events and the time go in, directives come out.
 *
 * The dispatcher picks the next job with the policy's order, and binds it to a host with room, or else to the
 * one whose weakest job it displaces. That host's own core then weights, freezes and kills (see member.h),
 * and its reports correct what the dispatcher presumed. Very short jobs may also be sent to wait on a host.
 *
 * Tell it all that happened, call dispatcher_round(), then take the directives. A round costs the jobs that
 * changed, and a look at each host for each job that it tries to place for the first time. A job that is
 * tried again looks at the hosts that have room or have changed. A change of a host looks at the jobs that
 * have started, and those that no host could take. It knows nothing of pipelines or calls between jobs. */
#pragma once

#include "core/core.h"

#define HOST_NAME_LENGTH_MAX 64

typedef struct Dispatcher Dispatcher;
typedef struct Host Host;

typedef struct HostTerms {
    uint32_t slots;                  /* at least 1 */
    int64_t memory_bytes, bandwidth; /* 0 for no limit */
    double speed;                    /* above 0; hosts of one speed share what is learned of run times */
    int64_t price;                   /* as a pool's */
    const ResourceWant *resources;
    size_t resource_count;
    bool draining; /* it gets no more jobs */
    void *userdata;
} HostTerms;

/* What a host's own jobs and services hold, which are not the fleet's. */
typedef struct LocalUse {
    uint32_t slots;
    uint32_t distant_slots; /* of those, the ones that a job which is `in` can expect to take */
    int64_t memory_bytes;
    const ResourceWant *resources;
    size_t resource_count;
} LocalUse;

typedef struct FleetRequest {
    JobRequest job;   /* without a pool */
    const char *host; /* the only one that it may use, or NULL */
    void *userdata;
} FleetRequest;

/* One binding of a job to a host. The number rises with each, also after a job is handed back. */
typedef struct Binding {
    JobId job;
    uint32_t number;
} Binding;

/* What a rebuild needs to know of a job's latest binding. */
typedef struct BindingState {
    Host *host;      /* NULL unless it is bound */
    uint32_t number; /* 0 if it never was */
    bool confirmed;  /* the host has reported its start; until then it is queued, as users see it */
    /* So its host fences it when cut off, and it then runs elsewhere. New terms do not change this. */
    bool may_retry;
} BindingState;

/* How much a job is needed, for a host that knows nothing of its subject, its dependents or who waits. */
typedef struct FleetNeed {
    const char *subject; /* whose need it serves; NULL for a job that is needed as a plain one */
    Proximity proximity; /* these two only with a subject */
    usec_t since;
    bool awaited;  /* by a person */
    bool is_ahead; /* it is to wait there for a free slot, and displace nothing */
} FleetNeed;

typedef enum DirectiveKind {
    DIRECT_ASSIGN, /* send the job to the host */
    DIRECT_NEED,   /* tell the host of the job's new need */
    DIRECT_PAUSE,  /* have the host pause the attempt, or resume it */
    DIRECT_REVISE, /* tell the host of the job's new terms */
    DIRECT_STOP,   /* have the host end the attempt, for job->progress.why */
    /* One of these two follows a job's other directives, and any change of its progress. */
    DIRECT_RECORD, /* store its progress and binding, if they differ from what is stored */
    DIRECT_RETIRE, /* the job has ended: store that, and call dispatcher_forget() */
} DirectiveKind;

typedef struct Directive {
    DirectiveKind kind;
    Job *job;
    Host *host; /* NULL unless it is bound; the rest are only for a job that is */
    Binding binding;
    uint32_t attempt; /* as users count them, from 1: a job that is handed back has had none */
    bool may_retry;
    bool paused;          /* by its user, or to keep within that user's cap on slots */
    JobId displaces;      /* why this host: the weakest job that should give way there, or 0 */
    usec_t estimate_usec; /* of DIRECT_ASSIGN: its run time on that host, or 0 if nothing is known */
    FleetNeed need;
} Directive;

/* Why no host could take a job, even if they were all empty. Each is the furthest that any host gets. */
typedef enum Misfit {
    MISFIT_NO_HOST, /* there is none, or none of the name that it is pinned to */
    MISFIT_CPUS,
    MISFIT_MEMORY,
    MISFIT_RESOURCE,
    MISFIT_REFUSED, /* for good, by each host that is large enough */
    MISFIT_UNREACHABLE,
    MISFIT_DRAINING,
    MISFIT_NONE,
} Misfit;

Dispatcher *dispatcher_new(const Policy *policy);
void dispatcher_free(Dispatcher *self);

/* The core that holds every job of the fleet. Tell it of context, own windows, dependencies, arrays' caps,
 * accounts, measurements, pauses, cancellations and the wall clock's offset, and read jobs and models from
 * it. It must never be advanced, or be told of bounds, of submissions, of new terms or of exits. */
Core *dispatcher_core(const Dispatcher *self);

/* Users' caps over all hosts. A frozen job counts against its user's slots, since its host may thaw it. At
 * the cap, a job has one of its user's that it would displace paused, which then does not count. */
void dispatcher_set_allowance(Dispatcher *self, Allowance (*allowance)(const void *userdata, uint32_t uid),
                              const void *userdata);

/* A host joins, or has new terms. Its jobs keep what they hold. */
Host *dispatcher_set_host(Dispatcher *self, const char *name, const HostTerms *terms);
Host *dispatcher_find_host(const Dispatcher *self, const char *name);
/* This is cheap, and may come with every report. */
void dispatcher_set_local_use(Dispatcher *self, Host *host, const LocalUse *use);
/* One that is not gets no jobs, and its attempts that may be retried are lost. The others stay bound. */
void dispatcher_set_reachable(Dispatcher *self, Host *host, bool reachable, usec_t now);
/* Every attempt there is lost, even one that it has not confirmed: that may have started. */
void dispatcher_remove_host(Dispatcher *self, Host *host, usec_t now);
const char *host_name(const Host *host);
void *host_userdata(const Host *host);

Job *dispatcher_submit(Dispatcher *self, const FleetRequest *request, usec_t now);
/* For a rebuild: first the models, hosts and subjects; then the unfinished jobs by rising id; then refusals,
 * arrays' caps and failures, dependencies, and which hosts are unreachable.
 *
 * Of the progress it needs `state`, `since`, `attempt` (confirmed starts), `failures`, `paused`, `retry_at`,
 * `stop` with its `why`, `seated` for a confirmed job, and `proximity` for one with its own window. A bound
 * job's need, pause and stop are directed to its host again. */
Job *dispatcher_restore(Dispatcher *self, const FleetRequest *request, const JobProgress *progress,
                        BindingState binding, usec_t now);
/* The host has handed it back for good. Other refusals are not worth storing. */
void dispatcher_restore_refusal(Job *job, const Host *host);
/* A job's own window outlasts it, as core_move_window() says. */
void dispatcher_forget(Dispatcher *self, Job *job, usec_t now);
void *fleet_job_userdata(const Job *job);
/* NULL unless it is bound. */
Host *fleet_job_host(const Job *job);
BindingState fleet_job_binding(const Job *job);
/* As users see it. */
JobState fleet_job_state(const Job *job);

/* What users do. These do nothing to a job that has ended. After the first two, hosts that refused the job
 * for good are asked again. */

/* A job that is bound keeps its slots, memory, account, resources and host until that binding ends. */
void dispatcher_revise(Dispatcher *self, Job *job, const FleetRequest *request, Renewal renewal, usec_t now);
void dispatcher_requeue(Dispatcher *self, Job *job, bool hold, usec_t now);
/* Whether any person waits for it. */
void dispatcher_set_awaited(Dispatcher *self, Job *job, bool awaited);

/* What hosts report. Each returns false, and does nothing, unless the binding is the job's live one. */

/* The attempt has started, or has lost or regained its slots. */
bool dispatcher_running(Dispatcher *self, Binding binding, bool has_slots, usec_t now);
/* The host has stopped the attempt, perhaps of its own accord, as for a timeout or a shortage of memory. The
 * reason decides what dispatcher_ended() then makes of the job. */
bool dispatcher_stopping(Dispatcher *self, Binding binding, Why why, usec_t now);
/* After an OUTCOME_STOPPED for which there is no reason, the job is queued again, and uses up no retry. */
bool dispatcher_ended(Dispatcher *self, Binding binding, Outcome outcome, usec_t run_usec, usec_t now);
/* The host has not run its command, and never will, though it may have reported a start. That was no attempt.
 * The job avoids the host for a while, or for good. */
bool dispatcher_handed_back(Dispatcher *self, Binding binding, bool for_good, usec_t now);
/* Likewise for an unconfirmed one that has certainly not reached its host, and never will. It holds that
 * against nobody. */
bool dispatcher_take_back(Dispatcher *self, Binding binding, usec_t now);

/* Returns when to call it again if nothing else happens, start times and pauses before retries included. */
usec_t dispatcher_round(Dispatcher *self, usec_t now);
bool dispatcher_take_directive(Dispatcher *self, Directive *ret);

Misfit dispatcher_misfit(const Dispatcher *self, const Job *job);
/* A sentence that names the cause, for the caller to free; NULL if some host could take the job. */
char *dispatcher_explain_misfit(const Dispatcher *self, const Job *job);
