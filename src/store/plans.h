/* Which jobs got their pool from the plan for a batch. */
#pragma once

#include "store/store.h"

/* `method` is the name of the one whose plan was kept. */
void store_note_plan(Store *store, JobId id, const char *pool, uint32_t price, const char *method);
/* The caller frees it. NULL for a job that was not planned. */
char *store_plan_method(Store *store, JobId id);
