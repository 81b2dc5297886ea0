/* Follows the jobs that are services. It gives each attempt a Sleeper and tells the core its demand, and it
 * lets a service that has ended start again. The store has nothing of a service but its job, so a new agent
 * begins its back-off afresh. */
#pragma once

#include "agent/services/backoff.h"
#include "agent/services/traffic_context.h"
#include "agent/sleep/sleeper.h"
#include "format/spec.h"

typedef struct Service {
    JobId id;
    Agent *agent;
    Job *job;
    char *name, *health;
    usec_t idle_usec, stop_after_usec;
    Strv listen;          /* the addresses that nigh holds for it */
    usec_t stop_asked_in; /* the start of the sleep in which the keeper was asked to stop it */
    TrafficSource traffic;
    bool is_inherited; /* an earlier agent started it, and it has had no Sleeper since */

    Sleeper *sleeper; /* while it has processes */
    uint32_t followed_attempt, ended_attempt;
    usec_t followed_at;
    uint64_t log_offset; /* where the output of the attempt after `ended_attempt` begins */
    Backoff backoff;
    char *failure; /* how the last attempt ended, unless it was asked to */

    usec_t owner_due_at; /* its owner is then to be checked again; see owner.h */
    char *refusal;       /* why it may not start as its owner */
    Link link;
} Service;

/* Takes up a job that is new, restored or revised, if it is a service. */
void service_follow(Agent *agent, Job *job, const Spec *spec);
/* Before the core forgets its job. Takes NULL. */
void service_free(Service *service);

/* Linked by `link`, the oldest first. */
const List *services_all(const Agent *agent);
/* NULL for a plain job, and for NULL. */
Service *service_of_job(const Agent *agent, const Job *job);
Service *service_find(const Agent *agent, uid_t uid, const char *name);

/* For other servers too, which may share a subject with a service. */
TrafficContext *services_traffic(Agent *agent);

/* Stops its attempt, if it has one, and has the next start without delay. */
void service_restart(Service *service, usec_t now);
