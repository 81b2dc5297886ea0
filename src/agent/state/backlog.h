/* Chooses which changed jobs, and which of their windows' marks, each commit writes.
 *
 * That is all of them, unless there are very many. The core makes even the largest change in one step, so a
 * closed job cannot start, and a subject that reopens finds it over. But rows take far longer. So those of
 * jobs without a process go into the backlog: the commit stores only short notes of how they stand, and each
 * later pass of the loop writes the rows of one note. A new agent takes the notes up. */
#pragma once

#include "agent/state/agent.h"
#include "format/ids.h"
#include "store/store.h"

/* A change to so many jobs is written at once. It is a page of the commands' ids. */
#define BACKLOG_SPARED_JOBS 1000

/* The job has changed. */
void backlog_note(Agent *agent, Job *job);
/* A call has asked for what may be true of the job already. Its reply then waits for the row all the same. */
void backlog_note_repeat(Agent *agent, Job *job);
/* It has new terms, which no note could hold. A new window voids the old one's marks. */
void backlog_note_revision(Job *job, bool has_new_window);
/* It is about to leave the core. */
void backlog_forget(Job *job);

/* Adds the times of its window that its row lacks. */
void backlog_refresh_times(const Job *job, StoredJob *stored);
/* Whether the store's counts of that array, or of that task's array, lack an end that is in the backlog. */
bool backlog_has_task_ends(const Agent *agent, JobId id);

/* What the commit under way is to write. These times are on the wall clock, and all that has closed since
 * the last commit has the same, since jobs that close together are one request. */
const JobIds *backlog_due_jobs(const Agent *agent);
const WindowMark *backlog_due_marks(const Agent *agent, size_t *ret_count);
usec_t backlog_closing_time(const Agent *agent);
/* After those. While the store has a note, it keeps the requests that the note's jobs may belong to. */
void backlog_write_notes(Agent *agent);
/* After a commit that has succeeded. The caller frees them. */
JobIds backlog_take_saved(Agent *agent);

/* A ticket stands for all that is in the backlog now, and is 0 if that is nothing. */
int64_t backlog_ticket(const Agent *agent);
/* The same, but 0 unless the last commit added to it. */
int64_t backlog_commit_ticket(const Agent *agent);
bool backlog_holds(const Agent *agent, int64_t ticket);

/* After a restart: the first for each job before the core has it, and the second once it has them all. */
void backlog_restore_progress(const Agent *agent, JobId id, JobProgress *progress);
void backlog_resume(Agent *agent, usec_t now);
