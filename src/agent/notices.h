/* Announces that a result is ready or will be late: as an event, and by the job's --notify command.
 *
 * A notice leaves the store in the commit before its command starts, so a crash can lose a command but never
 * repeats one. */
#pragma once

#include "agent/situation.h"
#include "store/notices.h"

struct Notices {
    JobIds late;     /* foreseen, and not committed yet */
    List deliveries; /* commands that have left the store */
    bool stirred;    /* a due notice may be able to go */
};

extern const char *const notice_names[];

/* notices.c */

/* Follows the windows of done jobs again. It comes after the unfinished jobs. */
void notices_restore(Agent *agent);
/* Notes if the watch's job will be late. Returns when to ask again, on the wall clock. */
usec_t notices_foresee(Agent *agent, const Watch *watch, usec_t now);
/* The parts of a commit: for each job that has ended, and then once. */
void notices_note_end(Agent *agent, const StoredJob *stored);
void notices_write(Agent *agent);
void notices_committed(Agent *agent, bool success);

/* delivery.c */

/* Takes from the store as many due notices as may run. */
void deliveries_take(Agent *agent);
/* Starts those if the commit has succeeded, and otherwise leaves them to the store. */
void deliveries_start(Agent *agent, bool committed);
void notices_free(Notices *notices);
