/* Spreads one queue over many hosts, as pure code: events and the time go in, directives come out.
 *
 * The dispatcher picks the next job with the policy's order, and binds it to a host with room, or else to the
 * one whose weakest job it displaces. That host's own core then weights, freezes and kills (see member.h),
 * and its reports correct what the dispatcher presumed.
 *
 * Tell it all that happened, call dispatcher_round(), then take the directives. A round costs the jobs that
 * changed, and a look at each host for each job that it tries to place for the first time. A job that is
 * tried again looks at the hosts that have room or have changed. Only a change of the hosts looks at every
 * job. It knows nothing of services, pipelines, pauses or calls between jobs. */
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

typedef enum DirectiveKind {
    DIRECT_ASSIGN, /* send the job to the host */
    DIRECT_NEED,   /* tell the host of the job's new need */
    DIRECT_STOP,   /* have the host end the attempt */
    DIRECT_RETIRE, /* the job has ended: call dispatcher_forget() */
} DirectiveKind;

typedef struct Directive {
    DirectiveKind kind;
    Job *job;
    Host *host; /* NULL for DIRECT_RETIRE */
    Binding binding;
    JobId displaces; /* why this host: the weakest job that should give way there, or 0 if it has room */
    Proximity need;
    const char *subject; /* whose need that is, since when; NULL for a job that is needed as a plain one */
    usec_t since;
} Directive;

/* Why no host could take a job, even if they were all empty. Each is the furthest that any host gets. */
typedef enum Misfit {
    MISFIT_NO_HOST, /* there is none, or none of the name that it is pinned to */
    MISFIT_CPUS,
    MISFIT_MEMORY,
    MISFIT_RESOURCE,
    MISFIT_REFUSED, /* for good, by each host that is large enough */
    MISFIT_DRAINING,
    MISFIT_NONE,
} Misfit;

Dispatcher *dispatcher_new(const Policy *policy);
void dispatcher_free(Dispatcher *self);

/* The core that holds every job of the fleet. Tell it of context, dependencies, accounts, measurements and
 * cancellations, and read jobs and models from it. It must never be advanced, or be told of bounds, of
 * submissions or of exits. */
Core *dispatcher_core(const Dispatcher *self);

/* Users' caps over all hosts. A frozen job counts against its user's slots, since its host may thaw it. */
void dispatcher_set_allowance(Dispatcher *self, Allowance (*allowance)(const void *userdata, uint32_t uid),
                              const void *userdata);

/* A host joins, or has new terms. Its jobs keep what they hold. */
Host *dispatcher_set_host(Dispatcher *self, const char *name, const HostTerms *terms);
Host *dispatcher_find_host(const Dispatcher *self, const char *name);
/* Every attempt there is lost, even one that it has not confirmed: that may have started. */
void dispatcher_remove_host(Dispatcher *self, Host *host, usec_t now);
const char *host_name(const Host *host);
void *host_userdata(const Host *host);

Job *dispatcher_submit(Dispatcher *self, const FleetRequest *request, usec_t now);
/* For a rebuild, after the hosts. `number` is that of its latest binding, or 0. A job that is bound has its
 * host, and the progress of a started job; `confirmed` says whether the host has reported that start. Its
 * need is directed to the host again. */
Job *dispatcher_restore(Dispatcher *self, const FleetRequest *request, const JobProgress *progress,
                        Host *host, uint32_t number, bool confirmed, usec_t now);
void dispatcher_forget(Dispatcher *self, Job *job, usec_t now);
void *fleet_job_userdata(const Job *job);
/* NULL unless it is bound. */
Host *fleet_job_host(const Job *job);

/* What hosts report. Each returns false, and does nothing, unless the binding is the job's live one. */

/* The attempt has started, or has lost or regained its slots. */
bool dispatcher_running(Dispatcher *self, Binding binding, bool has_slots, usec_t now);
/* After OUTCOME_STOPPED a job that is not being cancelled is queued again, and uses up no retry. */
bool dispatcher_ended(Dispatcher *self, Binding binding, Outcome outcome, usec_t run_usec, usec_t now);
/* The host has not started it, and never will. The job avoids that host for a while, or for good. */
bool dispatcher_handed_back(Dispatcher *self, Binding binding, bool for_good, usec_t now);

/* Returns when to call it again if nothing else happens. As with any core, start_time.h has another time. */
usec_t dispatcher_round(Dispatcher *self, usec_t now);
bool dispatcher_take_directive(Dispatcher *self, Directive *ret);

Misfit dispatcher_misfit(const Dispatcher *self, const Job *job);
/* A sentence that names the cause, for the caller to free; NULL if some host could take the job. */
char *dispatcher_explain_misfit(const Dispatcher *self, const Job *job);
