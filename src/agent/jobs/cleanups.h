/* Runs each ended job's --cleanup command once, as a helper, a few at a time for each user.
 *
 * It works as a job's attempt does: the start is committed before the spawn, the keeper ignores a repeat, and
 * it holds the exit until that is stored. */
#pragma once

#include "agent/state/agent.h"

struct Cleanups {
    List taken;          /* those that have had their turn, until their end is stored */
    bool dirty;          /* a waiting one may be able to go */
    usec_t closing_at;   /* in a shutdown, when the last may start */
    uint64_t counted_in; /* the flush before which this user was last found to have room */
    uid_t counted_uid;
};

/* Takes over an earlier agent's. It comes before the keeper's first report. */
int cleanups_resume(Agent *agent, Error *error);
void cleanups_free(Cleanups *cleanups);

/* The parts of a commit: for each job that has ended, and then once. */
void cleanups_note_end(Agent *agent, JobId id);
void cleanups_write(Agent *agent);
void cleanups_committed(Agent *agent, bool success);
/* When they next need a commit. */
usec_t cleanups_next(const Agent *agent);

/* No --cleanup or --notify command is dropped, so a job with one is refused while too many wait. */
int cleanups_check_room(Agent *agent, uid_t uid, const Spec *spec, Error *error);

/* Whether the keeper is still needed for one. */
bool cleanups_busy(const Agent *agent);
/* For the record: null until a job with a cleanup has ended. */
json_t *cleanup_outcome(Agent *agent, JobId id);
