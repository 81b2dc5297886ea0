/* The options of sbatch and srun. Those that the agent has no field for travel in the job's command line:
 *
 *     nigh-slurm batch --job-name=a --ntasks=2 -- script.sh argument
 *
 * The launcher reads them there, and so do the commands that describe a job. */
#pragma once

#include "slurm/flags.h"

typedef enum JobOption {
    JOB_NAME,
    JOB_ACCOUNT,
    JOB_PARTITION,
    JOB_QOS,
    JOB_COMMENT,
    JOB_ARRAY,
    JOB_DEPENDENCY,
    JOB_NO_REQUEUE,
    JOB_NTASKS,
    JOB_NTASKS_PER_NODE,
    JOB_CPUS_PER_TASK,
    JOB_OVERCOMMIT,
    JOB_MEM,
    JOB_MEM_PER_CPU,
    JOB_MEM_PER_GPU,
    JOB_GRES,
    JOB_GPUS,
    JOB_GPUS_PER_NODE,
    JOB_GPUS_PER_TASK,
    JOB_CPUS_PER_GPU,
    JOB_INPUT,
    JOB_OUTPUT,
    JOB_ERROR,
    JOB_OPEN_MODE,
    JOB_LABEL,
    JOB_KILL_ON_BAD_EXIT,
    JOB_TRAVELLING_COUNT,

    JOB_TIME = JOB_TRAVELLING_COUNT,
    JOB_BEGIN,
    JOB_HOLD,
    JOB_NICE,
    JOB_SIGNAL,
    JOB_CHDIR,
    JOB_EXPORT,
    JOB_NODES,
    JOB_NODELIST,
    JOB_EXCLUDE,
    JOB_EXCLUSIVE,
    JOB_LICENSES,
    JOB_TMP,
    JOB_MAIL_TYPE,
    JOB_MAIL_USER,
    JOB_QUIET,
    JOB_TEST_ONLY,
    JOB_REQUEUE,
    JOB_KILL_ON_INVALID_DEP,
    JOB_IGNORE_PBS,
    JOB_PARSABLE,
    JOB_WAIT,
    JOB_WRAP,
    JOB_ID,
    JOB_MPI,
    JOB_OVERLAP,
    JOB_PTY,
} JobOption;

typedef enum JobSort {
    SORT_NATIVE, /* it was not submitted by these commands */
    SORT_BATCH,
    SORT_TASKS, /* of srun */
} JobSort;

extern const Syntax sbatch_syntax, srun_syntax;

/* Lays options of higher rank over others. */
void job_options_overlay(Given *options, const Given *higher);
/* What the SBATCH_ variables say, or those that srun reads. */
Given job_options_of_environment(JobSort sort);

/* The job's command line. The options' words are the script's name or the command, and its arguments. */
Strv job_options_pack(JobSort sort, const Given *options);
JobSort job_options_unpack(const Strv *argv, Given *ret);
