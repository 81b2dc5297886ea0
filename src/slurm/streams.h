/* The input and output of a step's tasks. One task has srun's own descriptors, or its files. Several get a
 * copy of the input each, and their output passes through srun in whole lines. */
#pragma once

#include "base/time.h"
#include "slurm/job_options.h"

typedef struct Streams {
    const Given *options;
    size_t tasks;

    struct Stream *items;
    size_t count;
    int *inputs; /* the pipes to tasks that share srun's input */
    size_t input_count;
    pid_t feeder; /* copies to those */
} Streams;

/* Opens what a task is to have. The caller closes the descriptors, after a failure too. */
int streams_add_task(Streams *streams, size_t task, int stdio[3], Error *error);
/* Once all tasks have started. */
int streams_feed(Streams *streams, Error *error);
/* Copies what has been written, or waits: until the descriptor is readable, or for the monotonic deadline. */
void streams_pump(Streams *streams, int wake_fd, usec_t deadline);
/* Ends what is left of the tasks' processes, and copies the rest of their output. */
void streams_finish(Streams *streams);
void streams_clear(Streams *streams);
