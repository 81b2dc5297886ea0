/* Runs --notify commands, a few at a time for each user.
 *
 * A command's start is committed before the spawn, the keeper ignores a repeat, and it holds the exit until
 * that is stored. So it runs once, unless the keeper goes down under it: then it is run again. */
#pragma once

#include "agent/state/agent.h"
#include "format/spec.h"
#include "store/notifications.h"

extern const char *const notification_names[];

/* The NIGH_EVENT that the command of a job in that state gets, or NULL if it is not to run. */
const char *notify_command_event(const Spec *spec, NotificationType type, JobState state);
/* Tells a job's command where it runs, as its attempts are told. */
void command_add_host(const Agent *agent, JobId id, Spec *spec);
/* A due notification may be able to go. */
void notify_commands_wake(Agent *agent);
/* Whether the keeper is still needed for one. */
bool notify_commands_busy(const Agent *agent);
