/* Counted resources, such as GPUs. Each is a gate whose units have indices, which a job holds from its start
 * to its end. */
#pragma once

#include <stdint.h>

#define RESOURCE_NAME_MAX 31
#define RESOURCE_COUNT_MAX 1024
#define RESOURCES_PER_JOB_MAX 8

typedef struct ResourceWant {
    char name[RESOURCE_NAME_MAX + 1];
    uint16_t count;
} ResourceWant;
