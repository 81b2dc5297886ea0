/* The fleet's jobs of one wait. They are counted once, and then only the news of them is taken in, so the
 * cost of a round is that of what has changed. A job counts when it ends, even if it is forgotten before the
 * last has. */
#pragma once

#include "agent/jobs/wait.h"

typedef struct JobChange {
    JobId id;
    JobState state;
} JobChange;

/* By rising id. */
typedef struct JobChanges {
    JobChange *items;
    size_t count;
} JobChanges;

typedef struct WaitTally {
    WaitShare share;
    JobChanges jobs; /* those that were unfinished when they were counted */
    JobChange failures[WAIT_FAILURES_SHOWN], first;
    size_t failure_count;
} WaitTally;

void job_changes_clear(JobChanges *changes);
/* From an object with a list of ids for each state. */
JobChanges job_changes_read(const json_t *by_state);

void tally_clear(WaitTally *tally);
/* Adds the answer of nigh.call_wait, whose unfinished jobs replace those that it had. */
void tally_add_answer(WaitTally *tally, const json_t *answer);
/* News that it has had already does no harm. */
void tally_take_news(WaitTally *tally, const JobChanges *news);
json_t *tally_unfinished_ids(const WaitTally *tally);
