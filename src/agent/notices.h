/* Announces that a result is ready or will be late: as an event, and by the job's --notify command.
 *
 * A command's start is committed before the spawn, the keeper ignores a repeat, and it holds the exit until
 * that is stored. So it runs once, unless the keeper goes down under it: then it is run again. */
#pragma once

#include "agent/situation.h"
#include "store/notices.h"

struct Notices {
    JobIds late;       /* foreseen, and not committed yet */
    List deliveries;   /* commands that have had their turn, until their end is stored */
    bool stirred;      /* a due notice may be able to go */
    usec_t closing_at; /* in a shutdown, when the last may start */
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

/* Takes over an earlier agent's. It comes before the keeper's first report. */
int deliveries_resume(Agent *agent, Error *error);
/* Stores the ends of commands, and takes as many due notices as may run. */
void deliveries_write(Agent *agent);
/* Starts those if the commit has succeeded, and otherwise leaves them to the store. */
void deliveries_committed(Agent *agent, bool success);
/* Whether the keeper is still needed for one. */
bool deliveries_busy(const Agent *agent);
void notices_free(Notices *notices);
