/* What squeue, sacct and scontrol say of a job. Where they spell one fact differently, each form is a field.
 */
#pragma once

#include "slurm/lookup.h"

typedef enum JobField {
    FIELD_NOTHING, /* nigh has no such thing */
    FIELD_ONE,
    FIELD_ID, /* 12_3, or 7.batch */
    FIELD_RAW_ID,
    FIELD_ARRAY_ID,
    FIELD_ARRAY_OR_ID,
    FIELD_ARRAY_INDEX,
    FIELD_NAME,
    FIELD_USER,
    FIELD_UID,
    FIELD_USER_AND_UID,
    FIELD_GROUP,
    FIELD_GID,
    FIELD_GROUP_AND_GID,
    FIELD_ACCOUNT,
    FIELD_PARTITION,
    FIELD_CLUSTER,
    FIELD_QOS,
    FIELD_COMMENT,
    FIELD_COMMAND,
    FIELD_DEPENDENCY,
    FIELD_DIRECTORY,
    FIELD_INPUT,
    FIELD_OUTPUT,
    FIELD_ERROR,
    FIELD_HOST,
    FIELD_HOST_ASKED,

    FIELD_STATE,
    FIELD_STATE_CODE,
    FIELD_STATE_AND_WHO,
    FIELD_REASON,
    FIELD_HOST_OR_REASON,
    FIELD_EXIT_CODE, /* 3:0 */
    FIELD_WAIT_STATUS,
    FIELD_PRIORITY,
    FIELD_NICE,
    FIELD_RESTARTS,
    FIELD_IS_BATCH,
    FIELD_MAY_REQUEUE,

    FIELD_CPUS,
    FIELD_TASKS,
    FIELD_CPUS_PER_TASK,
    FIELD_MEMORY,
    FIELD_MEMORY_ASKED, /* for each CPU, if it was given so */
    FIELD_MEMORY_PEAK,
    FIELD_GRES,
    FIELD_TRES,
    FIELD_TRES_HELD,

    FIELD_SUBMITTED,
    FIELD_ELIGIBLE,
    FIELD_STARTED,
    FIELD_START_EXPECTED,
    FIELD_ENDED,
    FIELD_END_EXPECTED,
    FIELD_ELAPSED,
    FIELD_ELAPSED_BRIEF,
    FIELD_ELAPSED_SECONDS,
    FIELD_LIMIT,
    FIELD_LIMIT_BRIEF,
    FIELD_LIMIT_MINUTES,
    FIELD_TIME_LEFT,
    FIELD_SUSPENDED,
    FIELD_WAITED,
    FIELD_CPU_USED,
    FIELD_CPU_HELD,
    FIELD_CPU_HELD_SECONDS,
} JobField;

/* A FieldReader for a SlurmJob. */
char *job_field(const void *object, int field);
bool job_has_started(const SlurmJob *job);
/* The width that a column needs. A fleet's ids are longer than most formats allow, and one that is cut would
 * name another job. */
int job_widen_id(const SlurmJob *job, int field, int width);
