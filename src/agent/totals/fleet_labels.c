/* GetContext and ListAccounts count the fleet's jobs too. The attempts that this host runs are among those,
 * so they leave its own counts. */
#include "agent/fleet/job.h"
#include "agent/state/module.h"
#include "agent/totals/question.h"
#include "agent/totals/row_index.h"

static void uncount_in_subject(void *item, void *index) {
    const Job *job = item;
    if (!job->terms.hosted || !job->window)
        return;
    json_auto_t *user = must(json_pack("{s:I}", "uid", (json_int_t)job->user->uid));
    json_t *row = row_index_obtain(index, user, job->window->subject->name, NULL);
    if (row)
        total_add(row, "jobs", -1);
}

static void amend_subjects(Call *call, json_t *reply, const json_t *answer) {
    CLEANUP(row_index_clear) RowIndex index = row_index_new(json_object_get(reply, "subjects"), "subject");
    index_visit(&call->agent->core->jobs, uncount_in_subject, &index);
    json_auto_t *blank = must(json_pack("{s:{s:s}, s:i, s:{}}", "context", "proximity",
                                        proximity_names[PROXIMITY_DISTANT], "jobs", 0, "expires_at"));
    const json_t *counts = json_object_get(answer, "rows");
    for (size_t i = 0; i < json_array_size(counts); i++) {
        const json_t *count = json_array_get(counts, i);
        CLEANUP(freep) char *name = total_label(count);
        for (JobState state = JOB_QUEUED; name && !state_is_ended(state); state++)
            total_add(row_index_obtain(&index, count, name, blank), "jobs",
                      total_of(count, job_state_names[state]));
    }
    row_index_sort(&index);
}

static void amend_accounts(Call *call, json_t *reply, const json_t *answer) {
    CLEANUP(row_index_clear) RowIndex index = row_index_new(json_object_get(reply, "accounts"), "name");
    json_auto_t *blank = must(json_pack("{s:i, s:n}", "weight", 1, "running_max"));
    const json_t *counts = json_object_get(answer, "rows");
    for (size_t i = 0; i < json_array_size(counts); i++) {
        const json_t *count = json_array_get(counts, i);
        CLEANUP(freep) char *name = total_label(count);
        for (JobState state = JOB_QUEUED; name && !state_is_ended(state); state++)
            total_add(row_index_obtain(&index, count, name, blank), job_state_names[state],
                      total_of(count, job_state_names[state]));
    }
    row_index_sort(&index);
}

static int route_get_context(Call *call, json_t *request, Error *error) {
    int r = call_read_subject(call, request, client_scope(call->client), error);
    CLEANUP(freep) char *subject = TAKE(call->subject);
    if (r < 0)
        return r;
    json_t *extra = must(json_pack("{s:s}", "kind", "subject"));
    fleet_put_label(extra, "label", subject);
    return totals_ask(call, (TotalsQuestion){"labels", call->uid, extra, amend_subjects, true});
}

static int route_list_accounts(Call *call, json_t *request, Error *error) {
    return totals_ask(call, (TotalsQuestion){"labels", client_scope(call->client),
                                             must(json_pack("{s:s}", "kind", "account")), amend_accounts});
}

static const Route routes[] = {
    {"GetContext", route_get_context},
    {"ListAccounts", route_list_accounts},
    {},
};

const Module fleet_labels_module = {.routes = routes};
