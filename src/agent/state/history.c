#include "agent/state/history.h"

#include "agent/state/module.h"
#include "agent/state/outbox.h"
#include "format/json.h"
#include "host/joblog.h"
#include "store/results.h"

typedef struct KeptHistory {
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
    const UserLimits *limits = agent_limits(agent, uid);
    store_prune(agent->store, uid, limits->history, limits->history_logs_bytes, note_dropped, agent);
}

static void history_write(Agent *agent, usec_t now) {
    KeptHistory *self = agent->history;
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

static int history_restore(Agent *agent, Error *error) {
    CLEANUP(freep) char *text = store_get_text(agent->store, "dropped");
    json_auto_t *ids = json_loads(text ?: "[]", 0, NULL);
    for (size_t i = 0; i < json_array_size(ids); i++)
        joblog_remove(agent->logs_fd, (JobId)json_integer_value(json_array_get(ids, i)));
    return 0;
}

static void history_free(Agent *agent) {
    job_ids_clear(&agent->history->dropped);
}

const Module history_module = {
    .state = {offsetof(Agent, history), sizeof(KeptHistory)},
    .restore = history_restore,
    .free = history_free,
    .write = history_write,
    .committed = history_committed,
};
