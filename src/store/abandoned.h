/* The jobs that are `out` because their last client hung up, and since when, on the wall clock. */
#pragma once

#include "store/store.h"

void store_put_abandoned(Store *store, JobId job, usec_t since);
void store_drop_abandoned(Store *store, JobId job);
/* The longest out first. */
int store_visit_abandoned(Store *store, void (*visit)(JobId job, usec_t since, void *userdata),
                          void *userdata);
