/* Counted resources, such as GPUs. Each is a limit whose units have indices, which a job holds from its start
 * to its end, or to that of its cleanup. */
#pragma once

#include "core/limit.h"
#include "core/model.h"

#define RESOURCE_NAME_MAX 31
#define RESOURCE_COUNT_MAX 1024
#define RESOURCES_MAX 64

/* One that is no longer declared has a count of 0. The limit's capacity is the usable units, and the missing
 * ones that are still held. */
typedef struct Resource {
    char name[RESOURCE_NAME_MAX + 1];
    Limit limit;
    uint16_t count, usable; /* the units that are declared, and those of them that are not missing */
    bool withheld;          /* no job that wants it starts */
    bool taken[RESOURCE_COUNT_MAX];
    bool missing[RESOURCE_COUNT_MAX]; /* such a unit is given to no job, but its holder keeps it */
} Resource;

typedef struct ResourceWant {
    char name[RESOURCE_NAME_MAX + 1];
    uint16_t count;
} ResourceWant;

typedef struct ResourceWants {
    size_t count;
    ResourceWant items[RESOURCES_PER_JOB_MAX];
} ResourceWants;

/* What a job takes of each resource. */
typedef struct Holdings {
    size_t count;
    uint16_t *indices; /* of its latest attempt, those of each item in turn; NULL before the first */
    struct Portion {
        Resource *resource;
        uint16_t count;
    } items[];
} Holdings;

/* The resources of a job that has ended, while its cleanup waits or runs. It outlasts the job. */
typedef struct Lease {
    JobId job;
    uint32_t uid;
    Holdings *holdings;
    Link of_core;
} Lease;

static inline size_t holdings_units(const Holdings *holdings) {
    size_t units = 0;
    for (size_t i = 0; i < holdings->count; i++)
        units += holdings->items[i].count;
    return units;
}
