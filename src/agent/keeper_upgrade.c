#include "agent/keeper_upgrade.h"

#include "agent/exec/run.h"
#include "agent/helpers/helper.h"
#include "agent/jobs/cleanups.h"
#include "base/log.h"
#include "host/manager.h"

#define EXIT_PATIENCE_USEC (20 * USEC_PER_SEC)

static bool holds_jobs(const Agent *agent) {
    list_foreach (Run, run, &agent->runs, of_agent) {
        if (run->applied.phase != RUN_UNSPAWNED || run->has_end)
            return true;
    }
    return false;
}

bool keeper_upgrade_is_imminent(const Agent *agent) {
    return keeper_is_first_release(agent) && !agent->keeper_cannot_restart && agent->leaving == LEAVING_NO &&
           !agent->store_error.message[0] && !holds_jobs(agent) && agent->unknown_jobs.count == 0;
}

/* A keeper that this agent could not have started belongs to systemd, or to whoever started it by hand. */
static int end_keeper(Agent *agent) {
    if (agent->source.join_keeper)
        return manager_restart_service_of(keeper_link_info(agent->keeper)->pid);
    keeper_link_quit(agent->keeper);
    return 0;
}

bool keeper_upgrade_proceed(Agent *agent) {
    if (!keeper_upgrade_is_imminent(agent) || keeper_link_info(agent->keeper)->reports_due > 0 ||
        helpers_have_work(agent) || cleanups_busy(agent))
        return false;
    int r = end_keeper(agent);
    if (r < 0) {
        log_errno(r, "cannot have systemd restart the outdated keeper");
        agent->keeper_cannot_restart = true;
        return false;
    }
    log_info("replacing the outdated keeper, which holds no job");
    keeper_link_await_exit(agent->keeper, EXIT_PATIENCE_USEC);
    agent_rejoin_keeper(agent);
    return true;
}

const char *keeper_upgrade_advice(const Agent *agent) {
    if (!keeper_link_info(agent->keeper)->is_outdated)
        return NULL;
    if (!keeper_is_first_release(agent))
        return "it could not replace itself, and its log says why; restart nighd to try again";
    if (agent->keeper_cannot_restart)
        return "restart it after `nigh drain --wait`, and then run `nigh drain --off`";
    return "it is replaced once it holds no running or frozen job; to hurry that, run `nigh drain --wait && "
           "nigh drain --off`";
}
