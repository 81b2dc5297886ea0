#include "agent/views/overview_row.h"

#include "agent/arrays/arrays.h"
#include "agent/exec/job_row.h"
#include "agent/jobs/record.h"
#include "agent/jobs/spans.h"
#include "agent/services/report.h"
#include "base/text.h"
#include "format/shell.h"
#include "format/spec.h"

#define COMMAND_BYTES_MAX 400
/* One job's description can take megabytes. No more than this is parsed for one reply. */
#define SPEC_BYTES_MAX ((size_t)1 << 20)

/* As `nigh list` has it, and cut between two characters. */
static char *short_command(const json_t *record) {
    CLEANUP(strv_clear) Strv argv = {};
    json_get_strv(record, "argv", &argv, &(Error){});
    CLEANUP(freep) char *command = shell_quote(&argv);
    size_t size = strlen(command), kept = 0;
    if (size <= COMMAND_BYTES_MAX)
        return TAKE(command);
    while (kept < COMMAND_BYTES_MAX)
        kept += text_decode(command + kept, size - kept, &(wchar_t){0}) ?: 1;
    return string_format("%.*s%s", (int)kept, command, kept < size ? "…" : "");
}

static void put_title(json_t *row, const json_t *record) {
    CLEANUP(freep) char *command = short_command(record);
    const char *name = json_string_value(json_object_get(record, "name"))
                           ?: json_string_value(json_object_get(record, "service"));
    json_put_bytes(row, "title", name ?: command);
    json_put_bytes(row, "command", command);
}

static void put_service(Agent *agent, json_t *row, JobId id) {
    const Service *service = service_of_job(agent, core_find_job(agent->core, id));
    json_put_bytes(row, "service_state", service ? service_state_names[service_state(service)] : NULL);
}

/* What the row stands for, if that is several tasks. */
static json_t *describe_fold(Agent *agent, const FoundRow *found, JobId array_id) {
    StoredArray array = {};
    if (found->jobs < 2 || store_get_array(agent->store, array_id, &array) < 0)
        return json_null();
    array_refresh(agent, &array);
    json_t *counts = json_object();
    for (size_t state = 0; state < JOB_STATE_COUNT; state++)
        json_object_set_new(counts, job_state_names[state], json_integer(array.jobs[state]));
    return json_pack("{s:I, s:o}", "jobs", (json_int_t)found->jobs, "tasks", counts);
}

json_t *overview_row_of(const json_t *record) {
    static const char *const keys[] = {
        "id",        "uid",    "state",           "reason",   "exit_code",    "for",
        "proximity", "weight", "paused",          "usage",    "submitted_at", "started_at",
        "ended_at",  "in_at",  "run_s",           "frozen_s", "need",         "need_from",
        "service",   "array",  "array_index",     "progress", "left_s",       "user",
        "host",      "local",  "host_unreachable"};
    json_t *row = json_object();
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(row, keys[i], json_object_get(record, keys[i]) ?: json_null());
    if (json_is_null(json_object_get(row, "for")) && json_array_size(json_object_get(record, "when")) > 0)
        json_put_bytes(row, "for", SPEC_OWN_SUBJECT);
    put_title(row, record);
    return row;
}

json_t *overview_row(const Call *call, const FoundRow *found, size_t *spec_bytes) {
    CLEANUP(stored_job_clear) StoredJob job = {};
    if (job_load(call->agent, found->id, &job) < 0)
        return NULL;
    JobId array = stored_job_array(&job);
    size_t size = strlen(job.spec);
    if (*spec_bytes + size <= SPEC_BYTES_MAX) {
        *spec_bytes += size;
    } else {
        free(job.spec);
        job.spec = string_copy("{\"argv\": [\"...\"]}");
    }
    json_auto_t *record = call_job_record(call, &job);
    json_t *row = overview_row_of(record);
    if (array > 0)
        json_object_set_new(row, "array", json_integer((json_int_t)array));
    put_service(call->agent, row, job.id);
    json_object_set_new(row, "fold", describe_fold(call->agent, found, array));
    json_object_set_new(row, "named", json_boolean(found->is_named));
    spans_describe(call->agent, &job, call->client->subject != NULL, row);
    return row;
}
