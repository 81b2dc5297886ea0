/* The job queues that the player can drive. A failure ends the event loop with EXIT_FAILURE. */
#pragma once

#include <systemd/sd-event.h>

#include "analysis/trace.h"
#include "board.h"

typedef struct PlayedJob {
    const TraceJob *traced;
    char *argv[5];
    const volatile BoardEntry *entry;
    char ticket[24];           /* the queue's name for it, while it may have to be cancelled */
    struct PlayedJob *earlier; /* of its request */
} PlayedJob;

typedef struct Queue {
    const char *name;
    void (*open)(sd_event *loop);
    void (*submit)(PlayedJob *jobs, size_t count);
    /* Of the request that ends with this job. */
    void (*set_proximity)(PlayedJob *last, const char *proximity);
    void (*close)(PlayedJob *jobs, size_t count);
} Queue;

/* The agent at NIGH_SOCKET, which is the caller's to start and to shut down. */
extern const Queue nigh_queue;
/* A task-spooler of its own at TS_SOCKET, which is gone with all its jobs after close(). */
extern const Queue tsp_queue;

void play_fail(const char *what, const char *why);
