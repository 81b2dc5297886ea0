/* The latest attempts whose ends the fleet has acknowledged, kept in case its database loses them. Each has
 * its note, and the count of this host's syncs by then. */
#pragma once

#include "store/store.h"

#define PAST_ATTEMPTS_MAX 50000

/* Copies the attempt's note as it is stored, if there is one. */
void store_add_past_attempt(Store *store, JobId job, int64_t n, int64_t syncs);
void store_trim_past_attempts(Store *store);
void store_clear_past_attempts(Store *store);
/* The record is whole for later syncs than this. */
int64_t store_past_attempts_start(Store *store);

/* Visits up to `most` of those from later syncs, after the place, which starts at 0 and which it moves on.
 * Returns how many. */
int store_visit_past_attempts(Store *store, int64_t after_syncs, int64_t *place, int most,
                              void (*visit)(JobId job, int64_t n, const char *note, void *userdata),
                              void *userdata);
