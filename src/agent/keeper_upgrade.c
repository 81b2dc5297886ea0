#include "agent/keeper_upgrade.h"

#include "agent/commands/cleanups.h"
#include "agent/exec/keeper.h"
#include "agent/exec/run.h"
#include "agent/exec/unknown_jobs.h"
#include "agent/helpers/helper.h"
#include "agent/state/transaction.h"
#include "base/log.h"

#define EXIT_PATIENCE_USEC (20 * USEC_PER_SEC)

static bool holds_jobs(const Agent *agent) {
    list_foreach (Run, run, runs_all(agent), of_agent) {
        if (run->applied.phase != RUN_UNSPAWNED || run->has_end)
            return true;
    }
    return false;
}

bool keeper_upgrade_is_imminent(const Agent *agent) {
    return keeper_is_first_release(agent) && keeper_can_restart(agent) && agent->leaving == LEAVING_NO &&
           !transaction_failure(agent) && !holds_jobs(agent) && unknown_jobs_count(agent) == 0;
}

bool keeper_upgrade_proceed(Agent *agent) {
    if (!keeper_upgrade_is_imminent(agent) || keeper_link_info(agent->keeper)->reports_due > 0 ||
        helpers_have_work(agent) || cleanups_busy(agent))
        return false;
    int r = keeper_restart(agent);
    if (r < 0) {
        log_errno(r, "cannot have systemd restart the outdated keeper");

        return false;
    }
    log_info("replacing the outdated keeper, which holds no job");
    keeper_link_await_exit(agent->keeper, EXIT_PATIENCE_USEC);
    keeper_rejoin(agent);
    return true;
}
