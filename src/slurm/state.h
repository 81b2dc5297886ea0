/* A job's state and reason in Slurm's words. */
#pragma once

#include "format/json.h"

typedef enum SlurmState {
    STATE_PENDING,
    STATE_RUNNING,
    STATE_SUSPENDED,
    STATE_COMPLETING,
    STATE_COMPLETED,
    STATE_CANCELLED,
    STATE_FAILED,
    STATE_TIMEOUT,
    STATE_NODE_FAIL,
    STATE_OUT_OF_MEMORY,
    STATE_COUNT,
} SlurmState;

/* Sets of them. */
#define STATES_UNFINISHED ((1U << STATE_COMPLETED) - 1)
#define STATES_ALL ((1U << STATE_COUNT) - 1)

const char *state_name(SlurmState state); /* PENDING */
const char *state_code(SlurmState state); /* PD */
/* Names or codes between commas, or `all`. States that no job of nigh can have match nothing. */
int states_parse(const char *list, unsigned *ret, Error *error);

/* Of a record, or of a row of Queue. */
SlurmState state_of(const json_t *record);
const char *state_reason(const json_t *record, SlurmState state);
