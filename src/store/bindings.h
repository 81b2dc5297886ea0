/* The occurrence that each calendar= condition of a job means. A job's rows go when it does. */
#pragma once

#include "store/store.h"

typedef struct StoredBinding {
    char *occurrence;
    usec_t from, until; /* on the wall clock */
} StoredBinding;

/* `position` counts the job's conditions. */
void store_put_binding(Store *store, JobId job, size_t position, const StoredBinding *binding);
/* False if there is none. The caller frees the occurrence. */
bool store_get_binding(Store *store, JobId job, size_t position, StoredBinding *ret);

/* Why a calendar ended the job. */
void store_put_binding_problem(Store *store, JobId job, const char *problem);
/* NULL if none did. The caller frees it. */
char *store_get_binding_problem(Store *store, JobId job);
