/* The jobs into which a trigger has copied a subject's context. */
#pragma once

#include "format/ids.h"
#include "store/store.h"

void store_note_copy(Store *store, JobId id, uid_t uid, const char *subject);
/* For the job that a rerun has made of another. */
void store_inherit_copy(Store *store, JobId id, JobId original);

/* Marks that subject's to be erased, or all the user's for NULL. */
void store_mark_copies(Store *store, uid_t uid, const char *subject);
/* Of those that are marked. */
int64_t store_count_marked_copies(Store *store, uid_t uid, const char *subject);
/* Those that are marked, and for whose jobs nothing more is about to run. */
JobIds store_due_copies(Store *store, int64_t count_max);
/* With the job's spec without the context, or NULL if it had none. */
void store_erase_copy(Store *store, JobId id, const char *spec);
bool store_copy_is_erased(Store *store, JobId id);
