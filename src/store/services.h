/* A service has no row but its job's. */
#pragma once

#include "store/store.h"

bool stored_job_is_service(const StoredJob *job);
/* Gives it another origin of its user. */
void store_move_job(Store *store, const StoredJob *job, int64_t origin);
