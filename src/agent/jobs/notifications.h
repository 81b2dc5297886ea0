/* Announces that a result is ready or will be late: as an event, and by the job's --notify command.
 *
 * A command's start is committed before the spawn, the keeper ignores a repeat, and it holds the exit until
 * that is stored. So it runs once, unless the keeper goes down under it: then it is run again. */
#pragma once

#include "agent/context/subject_facts.h"
#include "store/notifications.h"

struct Notifications {
    JobIds late;          /* foreseen, and not committed yet */
    List notify_commands; /* commands that have had their turn, until their end is stored */
    bool dirty;           /* a due notification may be able to go */
    usec_t closing_at;    /* in a shutdown, when the last may start */
};

extern const char *const notification_names[];

/* notifications.c */

/* Follows the windows of done jobs again. It comes after the unfinished jobs. */
void notifications_restore(Agent *agent);
/* Notes if the watch's job will be late. Returns when to ask again, on the wall clock. */
usec_t notifications_foresee(Agent *agent, const Watch *watch, usec_t now);
/* The parts of a commit: for each job that has ended, and then once. */
void notifications_note_end(Agent *agent, const StoredJob *stored);
void notifications_write(Agent *agent);
void notifications_committed(Agent *agent, bool success);

/* delivery.c */

/* Takes over an earlier agent's. It comes before the keeper's first report. */
int notify_commands_resume(Agent *agent, Error *error);
/* Stores the ends of commands, and takes as many due notifications as may run. */
void notify_commands_write(Agent *agent);
/* Starts those if the commit has succeeded, and otherwise leaves them to the store. */
void notify_commands_committed(Agent *agent, bool success);
/* Whether the keeper is still needed for one. */
bool notify_commands_busy(const Agent *agent);
void notifications_free(Notifications *notifications);
