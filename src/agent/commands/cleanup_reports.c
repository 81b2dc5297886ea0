#include "agent/commands/cleanup_reports.h"

#include "agent/fleet/link.h"
#include "agent/state/module.h"
#include "base/text.h"
#include "store/announcements.h"

#define CALL_REPORTS 500
#define RETRY_USEC USEC_PER_SEC

const char *const cleanup_state_names[] = {
    [CLEANUP_WAITING] = "waiting", [CLEANUP_RUNNING] = "running", [CLEANUP_DONE] = "done",
    [CLEANUP_FAILED] = "failed",   [CLEANUP_LOST] = "lost",
};

typedef struct CleanupReports {
    usec_t due_at;
    JobIds sent; /* in the open call */
} CleanupReports;

void cleanups_report(Agent *agent, JobId id, CleanupState state, const char *reason) {
    store_add_cleanup_report(agent->store, id, state, reason);
    agent->cleanup_reports->due_at = 0;
}

static void on_told(void *userdata, int r, json_t *reply, const Error *error) {
    Agent *agent = userdata;
    CleanupReports *self = agent->cleanup_reports;
    for (size_t i = 0; r >= 0 && i < self->sent.count; i++)
        store_drop_cleanup_report(agent->store, self->sent.items[i]);
    job_ids_clear(&self->sent);
    self->due_at = r < 0 ? agent_now() + RETRY_USEC : 0;
}

static void list_report(JobId id, CleanupState state, const char *reason, void *rows) {
    CLEANUP(freep) char *text = text_lossy(reason ?: "");
    json_array_append_new(rows, json_pack("{s:I, s:s, s:s}", "job", (json_int_t)id, "state",
                                          cleanup_state_names[MIN(state, CLEANUP_LOST)], "reason", text));
}

static usec_t reports_settle(Agent *agent, usec_t now) {
    CleanupReports *self = agent->cleanup_reports;
    if (self->sent.count > 0 || !fleet_is_linked(agent) || transaction_failure(agent))
        return USEC_NEVER;
    if (self->due_at > now)
        return self->due_at;
    self->due_at = USEC_NEVER;
    json_auto_t *rows = must(json_array());
    store_visit_cleanup_reports(agent->store, CALL_REPORTS, list_report, rows);
    for (size_t i = 0; i < json_array_size(rows); i++)
        job_ids_push(&self->sent, (JobId)json_integer_value(json_object_get(json_array_get(rows, i), "job")));
    if (self->sent.count > 0)
        fleet_request(agent, "cleanups_ended", json_pack("{s:O}", "rows", rows), on_told, agent, &(Error){});
    return USEC_NEVER;
}

static void reports_free(Agent *agent) {
    job_ids_clear(&agent->cleanup_reports->sent);
}

const Module cleanup_reports_module = {
    .state = {offsetof(Agent, cleanup_reports), sizeof(CleanupReports)},
    .free = reports_free,
    .settle = reports_settle,
};
