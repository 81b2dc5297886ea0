#include "store/workflows.h"

#include "store/sql.h"

#define STEP_KEY(workflow, position) sql_integer(workflow), sql_integer((int64_t)(position))

void stored_workflow_clear(StoredWorkflow *workflow) {
    for (WorkflowStep *step = workflow->steps; step && step < workflow->steps + workflow->step_count;
         step++) {
        free(step->name);
        free(step->stage_name);
        free(step->only);
        free(step->pool);
    }
    free(workflow->steps);
    free(workflow->name);
    free(workflow->reason);
    *workflow = (StoredWorkflow){};
}

void store_add_workflow(Store *store, StoredWorkflow *workflow, char *const *lines) {
    workflow->id = store_get_number(store, "last_workflow") + 1;
    store_set_number(store, "last_workflow", workflow->id);
    sql_write(store, "INSERT INTO flows VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, NULL)",
              SQL_VALUES(sql_integer(workflow->id), sql_integer(workflow->uid), sql_integer(workflow->origin),
                         sql_bytes(workflow->name), sql_integer(workflow->budget),
                         sql_integer(workflow->deadline_usec), sql_integer(workflow->submitted_at),
                         sql_integer(workflow->planned_usec), sql_integer(workflow->planned_cost),
                         sql_integer(workflow->outcome)));
    for (size_t i = 0; i < workflow->step_count; i++) {
        const WorkflowStep *step = &workflow->steps[i];
        sql_write(store,
                  "INSERT INTO steps (flow, position, stage, name, stage_name, size, only)"
                  " VALUES (?, ?, ?, ?, ?, ?, ?)",
                  SQL_VALUES(STEP_KEY(workflow->id, i), sql_integer((int64_t)step->stage),
                             sql_bytes(step->name), sql_bytes(step->stage_name), sql_integer(step->size),
                             sql_text(step->only)));
        sql_write(store, "INSERT INTO step_lines VALUES (?, ?, ?)",
                  SQL_VALUES(STEP_KEY(workflow->id, i), sql_text(lines[i])));
        store_update_step(store, workflow, i);
    }
}

void store_update_workflow(Store *store, const StoredWorkflow *workflow) {
    sql_write(store, "UPDATE flows SET ended_at = ?, outcome = ?, reason = ? WHERE id = ?",
              SQL_VALUES(sql_integer(workflow->ended_at), sql_integer(workflow->outcome),
                         sql_bytes(workflow->reason), sql_integer(workflow->id)));
    if (workflow->ended_at == 0)
        return;
    sql_write(store, "DELETE FROM step_lines WHERE flow = ?", SQL_VALUES(sql_integer(workflow->id)));
    origin_collect(store, workflow->origin);
}

void store_update_step(Store *store, const StoredWorkflow *workflow, size_t position) {
    const WorkflowStep *step = &workflow->steps[position];
    sql_write(
        store,
        "UPDATE steps SET (pool, planned_start, planned_usec, planned_cost, job, state, submitted_at,"
        " ended_at, run_usec, cpu_usec, charge) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        " WHERE flow = ? AND position = ?",
        SQL_VALUES(sql_text(step->pool), sql_integer(step->planned_start), sql_integer(step->planned_usec),
                   sql_integer(step->planned_cost), sql_id(step->job), sql_integer(step->state),
                   sql_integer(step->submitted_at), sql_integer(step->ended_at), sql_integer(step->run_usec),
                   sql_integer(step->cpu_usec), sql_integer(step->charge), STEP_KEY(workflow->id, position)));
}

static int get_steps(Store *store, StoredWorkflow *workflow) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT stage, name, stage_name, size, only, pool, planned_start, planned_usec,"
                  " planned_cost, job, state, submitted_at, ended_at, run_usec, cpu_usec, charge"
                  " FROM steps WHERE flow = ? ORDER BY position",
                  SQL_VALUES(sql_integer(workflow->id)));
    int r;
    while ((r = sql_step(store, row)) > 0) {
        GROW(workflow->steps, workflow->step_count);
        workflow->steps[workflow->step_count++] = (WorkflowStep){
            .stage = (size_t)sqlite3_column_int64(row, 0),
            .name = string_copy(sql_column_text(row, 1)),
            .stage_name = string_copy(sql_column_text(row, 2)),
            .size = sqlite3_column_int64(row, 3),
            .only = string_copy(sql_column_text(row, 4)),
            .pool = string_copy(sql_column_text(row, 5)),
            .planned_start = sqlite3_column_int64(row, 6),
            .planned_usec = sqlite3_column_int64(row, 7),
            .planned_cost = sqlite3_column_int64(row, 8),
            .job = (JobId)sqlite3_column_int64(row, 9),
            .state = (JobState)sqlite3_column_int(row, 10),
            .submitted_at = sqlite3_column_int64(row, 11),
            .ended_at = sqlite3_column_int64(row, 12),
            .run_usec = sqlite3_column_int64(row, 13),
            .cpu_usec = sqlite3_column_int64(row, 14),
            .charge = sqlite3_column_int64(row, 15),
        };
    }
    return r;
}

int store_get_workflow(Store *store, int64_t id, bool with_steps, StoredWorkflow *ret) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT uid, origin, name, budget, deadline_usec, submitted_at, ended_at,"
                                  " planned_usec, planned_cost, outcome, reason FROM flows WHERE id = ?",
                                  SQL_VALUES(sql_integer(id)));
    int r = sql_step(store, row);
    if (r <= 0)
        return r ?: -ENOENT;
    *ret = (StoredWorkflow){
        .id = id,
        .uid = (uid_t)sqlite3_column_int64(row, 0),
        .origin = sqlite3_column_int64(row, 1),
        .name = string_copy(sql_column_text(row, 2)),
        .budget = sqlite3_column_int64(row, 3),
        .deadline_usec = sqlite3_column_int64(row, 4),
        .submitted_at = sqlite3_column_int64(row, 5),
        .ended_at = sqlite3_column_int64(row, 6),
        .planned_usec = sqlite3_column_int64(row, 7),
        .planned_cost = sqlite3_column_int64(row, 8),
        .outcome = (JobState)sqlite3_column_int(row, 9),
        .reason = string_copy(sql_column_text(row, 10)),
    };
    return with_steps ? get_steps(store, ret) : 0;
}

char *store_step_line(Store *store, int64_t workflow, size_t position) {
    CLEANUP(sqlite3_resetp)
    sqlite3_stmt *row = sql_query(store, "SELECT line FROM step_lines WHERE flow = ? AND position = ?",
                                  SQL_VALUES(STEP_KEY(workflow, position)));
    return string_copy(sql_step(store, row) > 0 ? sql_column_text(row, 0) : "");
}

void store_forget_step(Store *store, JobId job) {
    if (store_workflow_of_job(store, job) == 0)
        return;
    const SqlValue *values = SQL_VALUES(sql_id(job));
    sql_write(
        store,
        "DELETE FROM step_lines WHERE (flow, position) IN (SELECT flow, position FROM steps WHERE job = ?)",
        values);
    sql_write(store, "UPDATE steps SET name = NULL WHERE job = ?", values);
    sql_write(
        store,
        "UPDATE flows SET reason = CAST('job ' || ?1 || ' did not succeed, and has been cleaned' AS BLOB)"
        " WHERE id IN (SELECT flow FROM steps WHERE job = ?1) AND instr(CAST(reason AS TEXT), 'job ' || ?1 "
        "|| ' ') = 1",
        values);
}

int64_t store_workflow_spent(Store *store, int64_t workflow) {
    return sql_number(store, "SELECT sum(charge) FROM steps WHERE flow = ?",
                      SQL_VALUES(sql_integer(workflow)));
}

int64_t store_workflow_of_job(Store *store, JobId job) {
    return sql_number(store, "SELECT flow FROM steps WHERE job = ?", SQL_VALUES(sql_id(job)));
}

int64_t store_next_workflow(Store *store, uid_t uid, int64_t after) {
    return sql_number(store,
                      "SELECT id FROM flows WHERE id > ? AND uid = coalesce(?, uid) ORDER BY id LIMIT 1",
                      SQL_VALUES(sql_integer(after), sql_optional(uid, EVERY_USER)));
}

int64_t store_next_unfinished_workflow(Store *store, int64_t after) {
    return sql_number(store, "SELECT id FROM flows WHERE id > ? AND ended_at = 0 ORDER BY id LIMIT 1",
                      SQL_VALUES(sql_integer(after)));
}

void store_prune_workflows(Store *store, uid_t uid, int64_t kept) {
    sql_write(store,
              "DELETE FROM flows WHERE id IN (SELECT id FROM flows WHERE uid = ? AND ended_at > 0"
              " ORDER BY ended_at DESC LIMIT -1 OFFSET ?)",
              SQL_VALUES(sql_integer(uid), sql_integer(kept)));
}
