/* A step: the tasks that one srun starts, within the CPUs and GPUs of its job. */
#pragma once

#include "slurm/job_options.h"
#include "slurm/step_table.h"

/* Waits for room, runs the options' words as each task, and gives the worst of their wait statuses. */
int step_run(const StepTable *table, const Given *options, int *ret_status, Error *error);
