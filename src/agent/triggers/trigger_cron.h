/* Triggers that fire by a cron line. The store has the last occurrence that each has taken, and the one that
 * still lacks its job, if any. */
#pragma once

#include "agent/rpc/call.h"
#include "agent/triggers/trigger.h"

/* Gives the trigger a schedule, from the definition's "cron", "zone", "missed" and "overlap". */
int schedule_read(Trigger *trigger, const json_t *definition, Error *error);
/* Takes NULL. */
void schedule_free(Schedule *schedule);

/* For a new one: 0 if its zone is known, and 1 if the call has been put off until it is. */
int schedule_await_zone(Schedule *schedule, Call *call, Error *error);
/* A new one counts from now. */
void schedule_start(Schedule *schedule, bool is_new);
/* Has it look again, in the next pass of the loop. */
void schedule_wake(Schedule *schedule);
void schedules_note_end(Agent *agent, const StoredJob *job);

/* The occurrence that it is firing for. */
usec_t schedule_due_at(const Schedule *schedule);
/* Why it cannot tell the time, or NULL. Takes NULL. */
const char *schedule_problem(const Schedule *schedule);
/* Sets the keys of ListTriggers, to null if there is no schedule. */
void schedule_describe(const Schedule *schedule, json_t *object);
