/* How many tasks, CPUs and GPUs a job's options ask for, and how much memory. */
#pragma once

#include "slurm/job_options.h"

typedef struct Shape {
    int64_t tasks, cpus_per_task, cpus;
    int64_t gpus, gpus_per_task;
    int64_t memory_mib; /* 0 for no limit */
    Strv resources;     /* NAME=COUNT, with the GPUs */
} Shape;

void shape_clear(Shape *shape);
/* `cpus_least` is for a job that takes the whole host. */
int shape_read(const Given *options, int64_t cpus_least, Shape *ret, Error *error);
