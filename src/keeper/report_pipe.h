/* NIGH_PROGRESS: a named pipe for each attempt, of which the keeper remembers the last line. A name needs no
 * inherited descriptor, a pipe takes no room on a disk, and its reader outlives any agent.
 *
 * The pipe belongs to the job's user, and its folder to the keeper: progress/ in the state directory for the
 * keeper's own user, and in STATE-outbox for the others, who cannot enter that directory. */
#pragma once

#include "format/last_line.h"
#include "keeper/keeper.h"

struct Run;

/* A zeroed one has no pipe. */
typedef struct ReportPipe {
    /* keeper/handover.c passes these three on. */
    int fd;
    LastLine line;
    usec_t line_at;

    bool is_untold; /* the agent has yet to hear of the line */
    usec_t told_at;
    usec_t burst_at;
    unsigned burst_reads;
    Watch watch;
    Timer read_timer, tell_timer;
} ReportPipe;

/* Returns the path, which the caller frees. Without one the job must run all the same. */
char *report_pipe_open(struct Run *run);
/* For one that has been handed over. */
void report_pipe_resume(struct Run *run);
/* Reads what is left, once the attempt has no processes. */
void report_pipe_drain(struct Run *run);
/* Removes the pipe. The line stays. */
void report_pipe_close(struct Run *run);
/* Tells the agent of the line, if there is one. */
void report_pipe_tell(const struct Run *run);

/* Removes what a keeper that died has left. */
void report_pipes_sweep(const Keeper *keeper);
