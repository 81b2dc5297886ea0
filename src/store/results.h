/* What is known of each job's result. Times are on the wall clock. */
#pragma once

#include "format/ids.h"

#include "store/store.h"

#define RESULT_NOT_KEPT INT64_C(-1)

typedef struct StoredResult {
    /* Of one attempt. */
    uint32_t attempt;
    usec_t began_at; /* 0 if it began without --result */
    bool has_moved;  /* its --result has been changed since */
    bool is_shared;  /* another job ran beside it with the same file */

    /* Of a job that is done. If it has neither, a copy has yet to be tried. */
    int64_t bytes; /* of the copy */
    char *refusal;
} StoredResult;

void stored_result_clear(StoredResult *result);

bool store_job_names_result(Store *store, JobId id);
/* A job that has no row yields an empty one. */
int store_get_result(Store *store, JobId id, StoredResult *ret);
void store_begin_result(Store *store, JobId id, uint32_t attempt, usec_t at);
void store_share_result(Store *store, JobId id, uint32_t attempt);
/* `is_stranded`: it stays at NIGH_RESULT for as long as the job is kept. */
void store_end_result(Store *store, JobId id, int64_t bytes, const char *refusal, bool is_stranded);
/* Removes the row of one stranded result whose job has gone. False if there is none. */
bool store_take_stranded_result(Store *store, JobId *ret_id, uid_t *ret_uid);

/* The user's ended jobs with a --result that ran at some time in the span. */
JobIds store_results_between(Store *store, uid_t uid, usec_t from, usec_t until, int64_t count_max);
/* Whether any job of the user's but this one may have run at some time in the span, kept or not. */
bool store_other_job_ran(Store *store, uid_t uid, JobId id, usec_t from, usec_t until);
/* The same for jobs that are not kept, and whose --result was never compared with other jobs'. */
bool store_unchecked_job_ran(Store *store, uid_t uid, usec_t from, usec_t until);
