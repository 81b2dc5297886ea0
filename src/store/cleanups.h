/* The --cleanup command of each ended job that has one. It goes when its job does. */
#pragma once

#include "format/ids.h"
#include "store/store.h"

/* The store keeps these numbers. */
typedef enum CleanupState {
    CLEANUP_WAITING,
    CLEANUP_RUNNING,
    CLEANUP_DONE,
    CLEANUP_FAILED,
    CLEANUP_LOST,
} CleanupState;

typedef struct StoredCleanup {
    JobId job;
    uid_t uid;
    uint64_t keeper;   /* the instance that was to run it */
    usec_t started_at; /* on the wall clock */
} StoredCleanup;

/* False, and nothing is written, for a job without --cleanup. */
bool store_add_cleanup(Store *store, JobId id);
int64_t store_count_waiting_cleanups(Store *store, uid_t uid);
/* The lowest uid from this one on that has a waiting cleanup, or EVERY_USER. */
uid_t store_next_cleanup_user(Store *store, uid_t from);
/* Marks the user's longest-waiting cleanup as running, and fills in its job. False if there is none. */
bool store_take_cleanup(Store *store, StoredCleanup *cleanup);
/* Also lets a notification go that has waited for it. */
void store_end_cleanup(Store *store, JobId id, CleanupState state, const char *reason);

/* -ENOENT if the job has none, or has not ended. The caller frees the reason, which is NULL until the end. */
int store_get_cleanup(Store *store, JobId id, CleanupState *ret_state, char **ret_reason);
bool store_cleanup_is_pending(Store *store, JobId id);
/* The lowest job after this one whose cleanup waits or runs, or 0. */
JobId store_next_pending_cleanup(Store *store, JobId after);
int store_visit_running_cleanups(Store *store, void (*visit)(const StoredCleanup *cleanup, void *userdata),
                                 void *userdata);
