/* Rows that are written over several commits, and count only together.
 *
 * A stage is a run of ids. Its jobs and arrays are in their tables, where they take their space and their
 * keys, but no read finds them: the store's functions leave them out, and SQL asks is_staged(id). A stage
 * that the store has when it is opened was never shown, and is only there to be dropped. */
#pragma once

#include "store/store.h"

typedef struct Stage {
    JobId first, last;
    JobId next; /* the id that its next job gets */
    bool is_shown;
    Link of_store;
} Stage;

/* It takes that many ids. */
Stage *store_add_stage(Store *store, size_t ids);
/* Of Stages. */
List *store_stages(Store *store);
/* Until this is called with NULL, new jobs get the stage's ids, and reads find its rows. */
void store_enter_stage(Store *store, Stage *stage);
const Stage *store_entered_stage(const Store *store);
bool store_is_staged(const Store *store, JobId id);

/* If the commit fails, the caller sets `is_shown` back. */
void store_show_stage(Store *store, Stage *stage);
/* Deletes a few of its rows, and returns whether any may be left. */
bool store_drop_staged(Store *store, const Stage *stage);
/* Once either has been committed to the end. */
void store_free_stage(Store *store, Stage *stage);

/* For the store's own files. */
int stages_load(Store *store);
