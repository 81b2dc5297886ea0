/* Finds the jobs that a call names, among those that its caller may see. Another user's job is as absent as
 * one that never was. */
#pragma once

#include "agent/rpc/call.h"

bool client_may_see_job(const Client *client, const StoredJob *job);
int call_find_job(const Call *call, JobId id, StoredJob *ret, Error *error);
/* The same for the request's "id". */
int call_load_job(const Call *call, const json_t *request, StoredJob *ret, Error *error);
/* Whoever can steer what a job does can use its groups. */
bool call_has_groups_of(const Call *call, const StoredJob *job);

/* Returns 1 if the request has "states", and then sets a bit for each. */
int request_read_states(const json_t *request, unsigned *ret, Error *error);
bool job_is_in(const Agent *agent, const StoredJob *stored, unsigned states);
/* If the request has "states", drops from the call's ids those of no job that it sees in one of them. */
int call_narrow_ids(Call *call, const json_t *request, Error *error);
