#include "agent/services/stop_after.h"

#include "agent/exec/run.h"
#include "agent/state/transaction.h"
#include "core/service.h"

bool service_is_stopped(const Service *service) {
    const Run *run = service->job->run;
    return run && run->applied.phase == RUN_DORMANT;
}

char *service_stopped_reason(const Service *service) {
    return service->listen.count > 0
               ? string_copy("it starts at the next connection")
               : string_format("it slept past --stop-after; `nigh service restart %s` starts it",
                               service->name);
}

void service_follow_stop(const Service *service, usec_t now) {
    Core *core = service->agent->core;
    if (!service_is_stopped(service))
        return;
    /* The keeper knows nothing of a pause, and would start it. */
    if (service->job->progress.paused)
        core_restart_service(core, service->job, now);
    else
        core_set_service_demand(core, service->job, PROXIMITY_OUT, now);
}

/* Otherwise a sleeper, which can still answer, would give way to nothing. */
static bool could_start_again(const Agent *agent) {
    return !agent->core->draining && !agent->core->pressed && agent->leaving == LEAVING_NO &&
           transaction_retry_at(agent) == 0;
}

usec_t service_stop_when_due(Service *service, usec_t now) {
    const Agent *agent = service->agent;
    const SleeperStatus *status = service->sleeper ? sleeper_status(service->sleeper) : NULL;
    if (service->stop_after_usec == 0 || !status || status->state != SLEEPER_ASLEEP ||
        status->since == service->stop_asked_in || !service->job->run || !could_start_again(agent))
        return USEC_NEVER;
    usec_t due_at = status->unused_since + service->stop_after_usec;
    if (due_at > now)
        return due_at;
    service->stop_asked_in = status->since;
    keeper_link_retire(agent->keeper, run_attempt(service->job->run), agent->config.stop_grace_usec,
                       run_stop_note(STOP_REQUEUE, WHY_RESTARTING));
    return USEC_NEVER;
}
