/* On a host in a fleet: the orders to run a job's --cleanup or --notify command that it has yet to take up,
 * and the outcomes of cleanups that the fleet has yet to hear of. */
#pragma once

#include "store/cleanups.h"
#include "store/notifications.h"

void store_add_announcement(Store *store, const char *text);
/* The first after that turn, or 0. The caller frees the text. */
int64_t store_next_announcement(Store *store, int64_t after, char **ret_text);
void store_drop_announcement(Store *store, int64_t turn);

/* True the first time for each type, while the job's row is kept. */
bool store_mark_announced(Store *store, JobId id, NotificationType type);
/* Gives an ended row the job's final state, attempt, exit and reason. */
void store_conclude_hosted_job(Store *store, const StoredJob *row, const StoredJob *end);

void store_add_cleanup_report(Store *store, JobId id, CleanupState state, const char *reason);
typedef void CleanupReportVisitor(JobId id, CleanupState state, const char *reason, void *userdata);
void store_visit_cleanup_reports(Store *store, int64_t count_max, CleanupReportVisitor *visit,
                                 void *userdata);
void store_drop_cleanup_report(Store *store, JobId id);
