#include "agent/drain.h"

#include "agent/commands/cleanups.h"
#include "agent/commands/notify_commands.h"
#include "agent/keeper_upgrade.h"
#include "agent/member/member.h"
#include "agent/rpc/methods.h"
#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "agent/views/status.h"
#include "base/log.h"
#include "core/service.h"

typedef struct Drains {
    List draining, exiting; /* calls */
} Drains;

static int method_drain(Call *call, const json_t *request, Error *error) {
    bool off = false, wait = false;
    int r;
    if ((r = json_get_boolean(request, "off", &off, error)) < 0 ||
        (r = json_get_boolean(request, "wait", &wait, error)) < 0)
        return r;
    if (call->agent->leaving != LEAVING_NO)
        return error_set(error, ESHUTDOWN, "the agent is shutting down");
    core_set_draining(call->agent->core, !off, agent_now());
    store_redo_begin(call->agent->store);
    store_set_number(call->agent->store, "draining", !off);
    store_redo_end(call->agent->store);
    return wait && !off ? call_defer(call, &call->agent->drains->draining)
                        : call_reply_when_applied(call, call_answer_status);
}

typedef struct Shutdown {
    Core *core;
    bool keep_queued;
} Shutdown;

static void end_job(void *item, void *userdata) {
    Job *job = item;
    const Shutdown *shutdown = userdata;
    if (job->terms.service)
        core_restart_service(shutdown->core, job, agent_now());
    else if (job_is_started(job) || job->run || !shutdown->keep_queued)
        core_cancel(shutdown->core, job, WHY_SHUTDOWN, 0, agent_now());
}

static int method_shutdown(Call *call, const json_t *request, Error *error) {
    Agent *agent = call->agent;
    Shutdown shutdown = {.core = agent->core};
    int r;
    if ((r = json_get_boolean(request, "keep_queued", &shutdown.keep_queued, error)) < 0)
        return r;
    if (agent->leaving == LEAVING_NO) {
        log_info("shutting down, as user %u asked", call->client->identity.uid);
        agent->leaving = LEAVING_JOBS;
        index_visit(&agent->core->jobs, end_job, &shutdown);
        core_set_draining(agent->core, true, agent_now());
    }
    return call_defer(call, &agent->drains->exiting);
}

static bool any_running(const Core *core) {
    list_foreach (Job, job, &core->started, started) {
        if (job->progress.state == JOB_RUNNING && !job->terms.service)
            return true;
    }
    return false;
}

/* Takes the next step of a drain or a shutdown. */
static usec_t drain_settle(Agent *agent, usec_t now) {
    if (!transaction_may_write(agent))
        return USEC_NEVER;
    if (agent->drains->draining.count > 0 &&
        (!agent->core->draining || (!any_running(agent->core) && !keeper_upgrade_is_imminent(agent)))) {
        list_foreach (Call, call, &agent->drains->draining, of_queue) {
            call_reply(call, call_answer_status(call));
        }
    }
    if (agent->leaving == LEAVING_JOBS && agent->core->started.count == 0 && !cleanups_busy(agent) &&
        !notify_commands_busy(agent) && backlog_ticket(agent) == 0 && !member_is_reporting(agent)) {
        agent->leaving = LEAVING_KEEPER;
        keeper_link_quit(agent->keeper);
    }
    return USEC_NEVER;
}

void shutdown_answer(Agent *agent) {
    list_foreach (Call, call, &agent->drains->exiting, of_queue) {
        call_reply(call, json_object());
    }
}

static const Method methods[] = {
    {"Drain", method_drain, STRINGS("off", "wait"), .writes = true, .administers = "drain it",
     .makes_room = true},
    {"Shutdown", method_shutdown, STRINGS("keep_queued"), .writes = true, .administers = "shut it down",
     .makes_room = true},
    {},
};

const Module drain_module = {
    .state = {offsetof(Agent, drains), sizeof(Drains)},
    .methods = methods,
    .settle = drain_settle,
};
