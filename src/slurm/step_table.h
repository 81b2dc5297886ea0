/* What the steps of one job share: a count that numbers them, and the job's CPUs and GPUs. It is a memory
 * file of the launcher, in which a step locks a byte for each thing that it holds. So a step that dies holds
 * none. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define STEP_TABLE_VARIABLE "NIGH_SLURM_STEPS"

typedef struct StepTable {
    int fd;
    pid_t keeper; /* its signals reach the tasks without help */
} StepTable;

typedef enum StepUnit {
    UNIT_CPU,
    UNIT_GPU,
    UNIT_COUNT,
} StepUnit;

typedef struct Claim {
    size_t wanted, total;
    size_t *indices; /* has room for those wanted */
} Claim;

/* For the launcher. It names the table in the environment. */
int step_table_create(StepTable *ret, Error *error);
int step_table_open(StepTable *ret, Error *error);
void step_table_close(StepTable *table);

/* Takes all that the claims want, and returns the step's number; or takes nothing, and returns -EAGAIN. */
int step_table_enter(const StepTable *table, const Claim claims[UNIT_COUNT], Error *error);
/* Sends a signal to the srun of each step. */
void step_table_signal(const StepTable *table, int signal);
