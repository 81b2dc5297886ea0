/* Reading the agent's records, outcomes and subjects. What is absent or null reads as NULL, 0 or "". */
#pragma once

#include "api/client.h"
#include "core/model.h"
#include "format/table.h"
#include "format/units.h"

/* As JSON shows it. */
const char *record_text(const json_t *record, const char *key);
int64_t record_integer(const json_t *record, const char *key);
bool record_flag(const json_t *record, const char *key);
ShortText record_duration(const json_t *record, const char *key);
ShortText record_size(const json_t *record, const char *key);
/* On the wall clock. */
usec_t record_moment(const json_t *record, const char *key);
/* Quoted for a shell. The caller frees it. */
char *record_command(const json_t *record);
/* A list of numbers, as 1,2; NULL if it is empty. The caller frees it. */
char *record_numbers(const json_t *list);
JobState record_state(const json_t *record);

/* Unless it has one, adds `user`: the name that goes with `uid`, or the number as text if it has none. */
void record_add_user(json_t *record);
/* Such as "ann (2), bob (1)", for rows with a `uid` and a `count`; NULL for none. The caller frees it. */
char *record_holders(const json_t *users);
/* Such as "birch" or "alder (local)"; NULL if it has none. The caller frees it. */
char *record_host(const json_t *record);
bool record_is_own(const json_t *record);

/* What a shell would give for an ended job, and never 0 unless it is done. */
int record_exit_status(const json_t *outcome);
/* On stderr: its state and the reason. */
void record_complain(const json_t *outcome);

/* Visits each job that List gives for a request, a page at a time. The request may have any number of ids. */
typedef void RecordVisitor(json_t *record, void *userdata);
int records_visit(Client *client, json_t *request, RecordVisitor *visit, void *userdata, Error *error);
/* Prints them as a JSON array, holding only a page. */
int records_print_json(Client *client, json_t *request, Error *error);
/* For a list of requests: only those that have ended, and a service only if it is asked for by its id. */
int records_print_ended_json(Client *client, json_t *requests, Error *error);
