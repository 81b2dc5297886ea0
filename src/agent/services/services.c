#include "agent/services/services.h"

#include "agent/exec/run.h"
#include "agent/services/failure.h"
#include "agent/services/owner.h"
#include "agent/services/stop_after.h"
#include "agent/state/module.h"
#include "core/service.h"
#include "host/joblog.h"

typedef struct AllServices {
    List all;
    Index by_id;
    TrafficContext traffic;
} AllServices;

const List *services_all(const Agent *agent) {
    return &agent->services->all;
}

TrafficContext *services_traffic(Agent *agent) {
    return &agent->services->traffic;
}

Service *service_of_job(const Agent *agent, const Job *job) {
    return job && job->terms.service ? index_find(&agent->services->by_id, &(Service){job->id}) : NULL;
}

Service *service_find(const Agent *agent, uid_t uid, const char *name) {
    list_foreach (Service, service, services_all(agent), link) {
        if (service->job->user->uid == uid && !job_is_ended(service->job) && streq(service->name, name))
            return service;
    }
    return NULL;
}

static Service *service_new(Agent *agent, Job *job, const Spec *spec) {
    Service *service = NEW(Service);
    *service = (Service){job->id, agent, job, string_copy(spec->service)};
    for (size_t i = 0; i < spec->listen.count; i++)
        strv_push(&service->listen, spec->listen.items[i]);
    service->log_offset = job->progress.attempt > 0 ? joblog_length(agent->logs_fd, job->id) : 0;
    service->is_inherited = job_is_started(job);
    traffic_join(&agent->services->traffic, &service->traffic, job->user->uid,
                 spec->subject ?: spec->service);
    list_append(&agent->services->all, &service->link);
    index_add(&agent->services->by_id, service);
    return service;
}

void service_follow(Agent *agent, Job *job, const Spec *spec) {
    if (!job->terms.service)
        return;
    Service *service = service_of_job(agent, job) ?: service_new(agent, job, spec);
    if (service->idle_usec != spec->idle_usec || !streq(service->health ?: "", spec->health ?: ""))
        service->sleeper = sleeper_free(service->sleeper);
    free(service->health);
    service->health = string_copy(spec->health);
    service->idle_usec = spec->idle_usec;
    service->stop_after_usec = spec->stop_after_usec;
}

void service_free(Service *service) {
    if (!service)
        return;
    AllServices *self = service->agent->services;
    list_remove(&self->all, &service->link);
    index_remove(&self->by_id, service);
    traffic_leave(&self->traffic, &service->traffic);
    sleeper_free(service->sleeper);
    free(service->name);
    strv_clear(&service->listen);
    free(service->health);
    free(service->failure);
    free(service->refusal);
    free(service);
}

void service_restart(Service *service, usec_t now) {
    service->backoff = (Backoff){};
    service->owner_due_at = 0;
    free(TAKE(service->failure));
    core_restart_service(service->agent->core, service->job, now);
}

/* The run keeps an end until the next commit, and this comes before each. */
static void note_end(Service *service, usec_t now) {
    const Run *run = service->job->run;
    if (!run || !run->has_end || run->end.id.number == service->ended_attempt)
        return;
    const AttemptEnd *end = &run->end;
    free(service->failure);
    service->failure = failure_describe(service->agent, end, service->log_offset, service->listen.count > 0);
    bool was_followed = service->followed_attempt == end->id.number;
    if (service->failure)
        backoff_note_failure(&service->backoff, was_followed ? now - service->followed_at : 0, now);
    else
        service->backoff = (Backoff){};
    service->ended_attempt = end->id.number;
    service->log_offset = joblog_length(service->agent->logs_fd, service->id);
    service->owner_due_at = 0;
}

static void follow_demand(void *userdata) {
    const Service *service = userdata;
    const SleeperStatus *status = sleeper_status(service->sleeper);
    if (status->state != SLEEPER_SUSPENDED && service->followed_attempt == service->job->progress.attempt)
        core_set_service_demand(service->agent->core, service->job, status->proximity, agent_now());
}

static void follow_attempt(Service *service, usec_t now) {
    const Job *job = service->job;
    bool is_alive = job->run && job->run->applied.phase == RUN_ALIVE;
    if (!is_alive || service->followed_attempt != job->progress.attempt)
        service->sleeper = sleeper_free(service->sleeper);
    if (!is_alive || service->sleeper)
        return;
    /* Otherwise a new agent or `nigh set` would make a server in use idle, and its triggers fire again. */
    bool has_traffic = service->traffic.is_active ||
                       (service->is_inherited && traffic_was_active(service->agent, &service->traffic));
    service->is_inherited = false;
    if (service->followed_attempt != job->progress.attempt)
        service->followed_at = now;
    service->followed_attempt = job->progress.attempt;
    SleeperTerms terms = {.attempt = run_attempt(job->run),
                          .idle_usec = service->idle_usec,
                          .health = service->health,
                          .has_passed_socket = service->listen.count > 0,
                          .has_traffic = has_traffic};
    service->sleeper = sleeper_new(service->agent, &terms, follow_demand, service);
    follow_demand(service);
}

static void follow_traffic(Service *service) {
    TrafficContext *traffic = &service->agent->services->traffic;
    if (job_is_ended(service->job))
        traffic_leave(traffic, &service->traffic);
    else
        traffic_set(traffic, &service->traffic,
                    service->sleeper && sleeper_status(service->sleeper)->has_traffic);
}

static void advance_service(Service *service, usec_t now) {
    Agent *agent = service->agent;
    note_end(service, now);
    follow_attempt(service, now);
    service_follow_stop(service, now);
    follow_traffic(service);
    if (job_is_ended(service->job))
        return;
    bool may_start = now >= service->backoff.until && agent->leaving == LEAVING_NO;
    if (may_start)
        may_start = service_check_owner(service, now);
    core_hold_service(agent->core, service->job, !may_start, now);
}

static void services_advance(Agent *agent, usec_t now) {
    list_foreach (Service, service, services_all(agent), link) {
        advance_service(service, now);
    }
    traffic_tell(agent, &agent->services->traffic, now);
}

/* When a service that is held may start. A stop that needed no keeper ends an attempt after `advance`. */
static usec_t due_at(const Service *service, usec_t now) {
    const Agent *agent = service->agent;
    if (!service->job->held || job_is_ended(service->job) || agent->leaving != LEAVING_NO)
        return USEC_NEVER;
    if (service->backoff.until > now)
        return service->backoff.until;
    return service->refusal ? MAX(service->owner_due_at, now + 1) : now + 1;
}

static usec_t services_settle(Agent *agent, usec_t now) {
    usec_t next = traffic_is_told(&agent->services->traffic) ? USEC_NEVER : now;
    list_foreach (Service, service, services_all(agent), link) {
        next = MIN(next, MIN(due_at(service, now), service_stop_when_due(service, now)));
    }
    return next;
}

static void services_note_owner(Agent *agent, uid_t uid, bool has_changed) {
    list_foreach (Service, service, services_all(agent), link) {
        if (service->job->user->uid == uid && (has_changed || service->refusal))
            service->owner_due_at = 0;
    }
}

static int compare_ids(const void *a, const void *b) {
    return COMPARE(((const Service *)a)->id, ((const Service *)b)->id);
}

static int services_restore(Agent *agent, Error *error) {
    agent->services->by_id.compare = compare_ids;
    traffic_init(&agent->services->traffic);
    return 0;
}

static void services_free(Agent *agent) {
    list_foreach (Service, service, services_all(agent), link) {
        service_free(service);
    }
    traffic_clear(&agent->services->traffic);
}

const Module services_module = {
    .state = {offsetof(Agent, services), sizeof(AllServices)},
    .restore = services_restore,
    .free = services_free,
    .advance = services_advance,
    .settle = services_settle,
    .owner_known = services_note_owner,
};
