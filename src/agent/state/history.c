#include "agent/state/history.h"

#include "agent/state/backlog.h"
#include "agent/state/module.h"
#include "agent/state/outbox.h"
#include "base/memory.h"
#include "format/json.h"
#include "host/joblog.h"
#include "store/results.h"

typedef struct Trim {
    uid_t uid;
    int64_t ticket; /* an end in the backlog is written with a look at the jobs that it came after */
} Trim;

typedef struct KeptHistory {
    Trim *trims;
    size_t trim_count;
    JobIds dropped;
    JobIds written; /* those of the commit that is under way */
} KeptHistory;

void history_drop_files(Agent *agent, JobId id) {
    job_ids_push(&agent->history->dropped, id);
}

static void note_dropped(JobId id, void *agent) {
    history_drop_files(agent, id);
}

void history_prune(Agent *agent, uid_t uid) {
    KeptHistory *self = agent->history;
    for (size_t i = 0; i < self->trim_count; i++)
        if (self->trims[i].uid == uid)
            return;
    GROW(self->trims, self->trim_count);
    self->trims[self->trim_count++] = (Trim){uid, backlog_ticket(agent)};
}

bool history_is_trimming(const Agent *agent, int64_t ticket) {
    for (size_t i = 0; i < agent->history->trim_count; i++)
        if (agent->history->trims[i].ticket <= ticket)
            return true;
    return false;
}

static void trim_share(Agent *agent) {
    KeptHistory *self = agent->history;
    size_t kept = 0;
    for (size_t i = 0; i < self->trim_count; i++) {
        Trim trim = self->trims[i];
        const UserLimits *limits = agent_limits(agent, trim.uid);
        if (backlog_holds(agent, trim.ticket) || store_prune(agent->store, trim.uid, limits->history,
                                                             limits->history_logs_bytes, note_dropped, agent))
            self->trims[kept++] = trim;
    }
    self->trim_count = kept;
}

static void history_write(Agent *agent, usec_t now) {
    KeptHistory *self = agent->history;
    trim_share(agent);
    if (self->dropped.count == 0)
        return;
    self->written = self->dropped;
    self->dropped = (JobIds){};
    JobId id;
    for (uid_t uid; store_take_stranded_result(agent->store, &id, &uid);)
        outbox_remove(agent, uid, id);
    json_auto_t *ids = job_ids_to_json(&self->written);
    CLEANUP(freep) char *text = json_print(ids);
    store_set_text(agent->store, "dropped", text);
}

static void history_committed(Agent *agent, const Commit *commit, usec_t now) {
    JobIds *written = &agent->history->written;
    for (size_t i = 0; commit->succeeded && i < written->count; i++)
        joblog_remove(agent->logs_fd, written->items[i]);
    job_ids_clear(written);
}

static usec_t history_settle(Agent *agent, usec_t now) {
    return agent->history->trim_count > 0 ? MAX(now, transaction_retry_at(agent)) : USEC_NEVER;
}

static int history_restore(Agent *agent, Error *error) {
    CLEANUP(freep) char *text = store_get_text(agent->store, "dropped");
    json_auto_t *ids = json_loads(text ?: "[]", 0, NULL);
    for (size_t i = 0; i < json_array_size(ids); i++)
        joblog_remove(agent->logs_fd, (JobId)json_integer_value(json_array_get(ids, i)));
    return 0;
}

static void history_free(Agent *agent) {
    free(agent->history->trims);
    job_ids_clear(&agent->history->dropped);
}

const Module history_module = {
    .state = {offsetof(Agent, history), sizeof(KeptHistory)},
    .restore = history_restore,
    .free = history_free,
    .write = history_write,
    .committed = history_committed,
    .settle = history_settle,
};
