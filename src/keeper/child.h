/* A job's main process, from the clone to its exit. The keeper never waits for it: it may be frozen, or stuck
 * on a mount, before it has run a line. */
#pragma once

#include <sys/resource.h>

#include "host/cgroup.h"
#include "host/spawn_packet.h"
#include "keeper/child_sockets.h"

typedef struct Child {
    pid_t pid;
    int pidfd;     /* readable once it has exited; -1 when there is no child */
    int report_fd; /* where it says why it did not reach its program */
} Child;

#define CHILD_NONE ((Child){.pidfd = -1, .report_fd = -1})

typedef struct ChildPlan {
    const ReceivedSpawn *spawn;
    const Cgroup *cgroup;
    struct rlimit files;     /* the descriptor limit that the keeper had at first */
    int stdio[3];            /* unless the spawn has its own */
    ChildSockets sockets;    /* if it has addresses to listen on */
    const char *report_path; /* NIGH_PROGRESS, or NULL */
} ChildPlan;

/* Once, before the first child and after the keeper has chosen which signals to ignore. */
void children_prepare(void);
int child_start(const ChildPlan *plan, Child *ret);
/* For the child of a tentative request. */
void child_proceed(const Child *child);
void child_kill(const Child *child);
/* For how long one that has hardly had a CPU may have waited: USEC_NEVER if it still does, and 0 once it
 * is past its start. */
usec_t child_starting_wait(const Child *child, usec_t timeout_usec);
bool child_has_exited(const Child *child);
/* Sets the ending and its code. Blocks if the child has not exited. */
void child_reap(const Child *child, AttemptEnd *end);
void child_clear(Child *child);
