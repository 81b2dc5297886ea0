/* What `nigh run` says on a terminal while its job is queued or frozen. */
#pragma once

#include "api/client.h"
#include "cli/pty.h"

typedef struct RunNotice {
    char *said; /* NULL while the job runs */
    Pty *pty;   /* the job's terminal, or NULL; it is held for as long as the job is */
    unsigned looks_since_exit, looks_since_stop;
} RunNotice;

/* Has SIGALRM raised whenever it is time to look at the job, and not for one that ends at once. */
void run_notice_start_timer(void);
/* Prints a line if the job has been held up since the last look, is now held up by something else, or goes
 * on. */
int run_notice_look(RunNotice *notice, Client *client, const json_t *ids, Error *error);
void run_notice_clear(RunNotice *notice);
