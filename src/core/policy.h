/* A policy: an order, what each proximity means, and their parameters. Plain data, from a file. */
#pragma once

#include <stdbool.h>

#include "base/time.h"
#include "core/pool.h"

typedef struct OrderType OrderType;

typedef enum Treatment {
    TREAT_RUN,
    TREAT_FREEZE,
    TREAT_CANCEL,
} Treatment;

#define POLICY_CLASS_MAX 9
#define POLICY_PARAMETERS_MAX 16

typedef struct PolicyRow {
    Treatment treatment;
    int64_t class; /* a higher class takes slots from a lower one */
    int64_t weight;
    int64_t io_weight;        /* 0 leaves the kernel's */
    bool io_idle;             /* the idle I/O class */
    double memory_protection; /* a part of the host's memory */
} PolicyRow;

typedef struct Policy {
    char name[64];
    char description[160];
    const OrderType *order;
    PolicyRow rows[PROXIMITY_COUNT];
    usec_t grace_usec;    /* how long `out` lasts before it is `closed` */
    int64_t yield_weight; /* of a job that has lost its slot but may not be frozen */
    bool backfill;
    Placement placement;
    double parameters[POLICY_PARAMETERS_MAX]; /* the order's */
} Policy;
