/* Finds a fleet's job for a call, among those that its caller may see. Another user's job is as absent as one
 * that never was. All of it comes from the database, so check its seal before you act on it. */
#pragma once

#include "agent/rpc/call.h"

/* Its texts belong to the row. Those that a brief row lacks are empty. */
typedef struct FleetJob {
    const json_t *row;
    JobId id;
    JobState state;
    const char *user, *spec, *seal;
    const char *origin;  /* a digest */
    const char *host;    /* where it runs, or last ran if it has ended; or NULL */
    bool is_unreachable; /* that host */
} FleetJob;

/* From job_row() or brief_row() in SQL. */
int fleet_job_read(const json_t *row, FleetJob *ret, Error *error);
/* A number of a row, or 0 if it is absent or not in 0..max. */
int64_t fleet_row_number(const json_t *row, const char *key, int64_t max);
/* Adds a label in the form that label() reads in SQL. NULL adds nothing. */
void fleet_put_label(json_t *body, const char *key, const char *label);

/* Begins a question that is confined to the jobs of that user, or of all for EVERY_USER, and to the subject
 * of the caller's token. It returns 1, or 0 if it has put the call off, or -ENOENT if the user has no part in
 * the fleet. */
int call_begin_question(Call *call, uid_t uid, json_t **ret_body, Error *error);

/* These return 1, or 0 if they have put the call off, as fleet_ask() does. The call owns the row. */

/* An array is refused. */
int call_find_fleet_job(Call *call, JobId id, FleetJob *ret, Error *error);
/* The row of a job, or of an array, which has "tasks". */
int call_find_fleet_row(Call *call, JobId id, const json_t **ret, Error *error);

/* The request's "id" if it is a fleet's, and otherwise 0. */
JobId request_fleet_id(const json_t *request);
/* Says that the caller has no such job, and returns -ENOENT. */
int call_lacks_job(const Call *call, JobId id, Error *error);
