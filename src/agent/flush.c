#include "agent/flush.h"

#include "agent/exec/run.h"
#include "agent/jobs/progress.h"
#include "agent/keeper_upgrade.h"
#include "agent/rpc/call.h"
#include "agent/state/module.h"

/* Returns when the core is next due. That is 0 if a decision has ended a job and freed its slot. */
static usec_t decide(Agent *agent) {
    MODULES_CALL(agent, advance, agent_now());
    usec_t next = core_advance(agent->core, agent_now());
    for (Decision decision; core_take_decision(agent->core, &decision);) {
        if (decision.progressed)
            progress_note(agent, decision.job);
        if (run_decide(agent, &decision))
            next = 0;
    }
    return next;
}

static void commit(Agent *agent) {
    /* No process is made for a commit that would have to wait. */
    if (!progress_is_saved(agent) && transaction_may_write(agent) && transaction_lock(agent, agent_now()))
        runs_prepare(agent);
    if (!transaction_begin(agent, calls_await_commit(agent), agent_now()))
        return;
    MODULES_CALL(agent, write, agent_now());
    Commit outcome = transaction_commit(agent, calls_can_wait(agent), agent_now());
    MODULES_CALL(agent, committed, &outcome, agent_now());
}

static usec_t proceed(Agent *agent) {
    usec_t next = keeper_upgrade_proceed(agent) ? 0 : USEC_NEVER;
    modules_foreach (module, agent) {
        if (module->proceed && agent->keeper)
            next = MIN(next, module->proceed(agent, agent_now()));
    }
    return next;
}

static usec_t settle(Agent *agent) {
    usec_t next = USEC_NEVER;
    modules_foreach (module, agent) {
        if (module->settle)
            next = MIN(next, module->settle(agent, agent_now()));
    }
    return next;
}

static void set_timer(Agent *agent, usec_t next) {
    usec_t store_next = transaction_next(agent, agent_now());
    /* What is overdue for want of the lock would make the loop spin. */
    next = transaction_may_write(agent) ? MIN(next, store_next) : store_next;
    sd_event_source_set_time(agent->timer, (uint64_t)next);
    sd_event_source_set_enabled(agent->timer, next == USEC_NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void agent_flush(Agent *agent) {
    if (!agent->keeper)
        return;
    agent->flush_count++;
    usec_t next;
    do {
        transaction_retry_lock(agent, agent_now());
        next = decide(agent);
        commit(agent);
        next = MIN(next, proceed(agent));
        if (!agent->keeper)
            return;
    } while (next == 0 || agent->core->changed_jobs.count > 0);
    set_timer(agent, MIN(next, settle(agent)));
}
