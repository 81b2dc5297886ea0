/* The fleet's rows as outcomes and records, by the code that describes this host's own jobs. A row is of a
 * job, or of an array if it has "tasks". Nothing in it is trusted. */
#pragma once

#include "agent/fleet/job.h"
#include "store/arrays.h"

/* Its uid is EVERY_USER unless its user is known here. */
int row_read_job(Agent *agent, const json_t *row, StoredJob *ret, Error *error);
StoredArray row_read_array(const json_t *row);
/* The brief row of an array's first task that is in one of the states, a bit for each; or NULL. */
const json_t *row_first_task(const json_t *row, unsigned states);

/* A brief row is enough for the first. */
int fleet_outcome(Agent *agent, const json_t *row, json_t **ret, Error *error);
int fleet_record(Agent *agent, const json_t *row, json_t **ret, Error *error);

/* Has the "user" of each row looked up. False while that takes time; see users.h. */
bool rows_have_known_users(Agent *agent, const json_t *rows);
/* The uid that goes with that name here, or EVERY_USER. */
uid_t fleet_user_uid(Agent *agent, const char *name);
/* A label that SQL has encoded, or NULL. The caller frees it. */
char *row_label(const json_t *row, const char *key);
/* On the wall clock, or 0. */
usec_t row_moment(const json_t *row, const char *key);
/* One of proximity_names, or NULL. */
const char *row_proximity(const json_t *row, const char *key);

/* Says in SQL's form which states a question is about, a bit for each. */
void question_put_states(json_t *body, unsigned states);
/* Splits the request's "ids". Returns whether any is a fleet's; otherwise it sets nothing. */
bool request_split_ids(const json_t *request, json_t **ret_local, JobIds *ret_fleets);
