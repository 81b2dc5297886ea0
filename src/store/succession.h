/* What a store from a backup takes over from the one that it replaces. */
#pragma once

#include "format/ids.h"
#include "store/store.h"

typedef struct Succession {
    JobIds shared;  /* the jobs that both have, by rising id */
    int64_t queued; /* that will run */
    int64_t begun;  /* that the backup has as queued, and that have started since */
} Succession;

void succession_clear(Succession *succession);

/* Keeps the store from giving out that state directory's ids again, and from repeating its starts. Of a store
 * there that is damaged or missing, only the ceiling of its ids is known. Nothing is changed there. */
int store_succeed(Store *store, const char *state_dir, int state_fd, Succession *ret, Error *error);
