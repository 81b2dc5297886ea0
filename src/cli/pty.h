/* The terminal of `nigh run --pty`. This process makes it, so it is the user's own, and no byte passes
 * through the agent or the keeper. A thread copies keys to it and output from it, also while the agent is
 * away.
 *
 * Keys go to the job only while it runs. Before that, while it is held and after its command has exited,
 * Ctrl-C and Ctrl-Z signal this process as usual. Ctrl-] three times in a second raises SIGTERM. */
#pragma once

#include "base/error.h"

typedef struct Pty Pty;

/* Keys are read from that descriptor, which stays the caller's, or from nowhere if it is -1. From here on
 * SIGWINCH and SIGCONT are the thread's, and must stay blocked. */
int pty_open(int keyboard_fd, Pty **ret, Error *error);
/* Leaves the caller's terminal as it was. */
void pty_free(Pty *pty);
/* Passes on the last output, and does the same; `ends_line` is for a message that is to follow. Fails if any
 * output could not be written. */
int pty_finish(Pty *pty, bool ends_line);

/* The job's three descriptors. A standard input that is no terminal stays as it is. */
const int *pty_stdio(const Pty *pty);
/* Whether the job's command has started and has not exited. */
bool pty_is_in_use(Pty *pty);
/* Whether it has started and has exited. */
bool pty_is_deserted(Pty *pty);
/* Whether that command is a shell with job control. */
bool pty_has_shell(Pty *pty);

/* Says that the job is queued or frozen, or no longer is. While it is, its output waits. */
void pty_hold(Pty *pty, bool held);
void pty_hang_up(Pty *pty);
/* As complain(), on a line of its own. */
void pty_complain(Pty *pty, const char *line);
/* Before this process stops itself, and after. */
void pty_leave(Pty *pty);
void pty_return(Pty *pty);
