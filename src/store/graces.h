/* When the jobs that their conditions have put `out` went there, on the wall clock. */
#pragma once

#include "store/store.h"

void store_begin_grace(Store *store, JobId job, usec_t since);
void store_end_grace(Store *store, JobId job);
/* 0 if it is not known. */
usec_t store_grace_since(Store *store, JobId job);
