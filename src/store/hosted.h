/* The attempts that this host runs for a fleet. Each has a row of `jobs` under the job's own id, which the
 * job's next attempt here replaces, and a note that is kept until the fleet has its end. */
#pragma once

#include "store/store.h"

/* Adds the row, with the totals of the job's earlier attempts. Any row that it replaces must have ended. */
void store_add_hosted_job(Store *store, const StoredJob *job, const char *seal);
/* Whether that user has a row with this id, from the fleet that this host is in now. */
bool store_has_hosted_job(Store *store, JobId id, uid_t uid);
/* For a host that joins another fleet, which gives out the same ids again. */
void store_disown_hosted_jobs(Store *store);
/* The last attempt that was made here at the job with that seal; 0 if none is known. */
int64_t store_hosted_attempt(Store *store, JobId id, const char *seal);
/* For one that was handed back. */
void store_unmake_attempt(Store *store, JobId id, uint32_t attempt);

void store_put_attempt_note(Store *store, JobId job, int64_t n, const char *note);
void store_drop_attempt_note(Store *store, JobId job, int64_t n);
int store_visit_attempt_notes(Store *store,
                              void (*visit)(JobId job, int64_t n, const char *note, void *userdata),
                              void *userdata);
