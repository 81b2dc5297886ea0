/* What users have been charged, summed by day, pool and account. It outlives the jobs. Days count from 1970,
 * in UTC.
 */
#pragma once

#include "store/store.h"

#define BILL_DAYS_KEPT 3660
/* Of one user on one day. The charges of further accounts go to the user's own, which is named "". */
#define BILL_ROWS_MAX 10000

typedef struct BillSums {
    int64_t attempts, cpu_usec;
    int64_t charge, static_charge; /* at the price of admission, and at the pool's base price */
} BillSums;

typedef enum BillKey {
    BILL_BY_USER,
    BILL_BY_POOL,
    BILL_BY_DAY,
    BILL_BY_MONTH,
    BILL_BY_ACCOUNT,
    BILL_BY_HOST, /* one row, whose key is "" */
} BillKey;

typedef struct BillQuery {
    uid_t uid; /* or EVERY_USER */
    int64_t first_day, last_day;
    BillKey key;
} BillQuery;

/* Adds to the job's charge and to its user's bill. Call it once for an attempt. */
void store_add_charge(Store *store, const StoredJob *job, const char *pool, const char *account, int64_t day,
                      const BillSums *sums);
/* In the order of the keys: a uid, a name, 2026-12-25 or 2026-12. */
int store_visit_bill(Store *store, const BillQuery *query,
                     void (*visit)(const char *key, const BillSums *sums, void *userdata), void *userdata);
