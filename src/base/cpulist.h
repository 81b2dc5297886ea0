/* Sets of CPUs, written as the kernel writes them: 0-3,8. */
#pragma once

#include <sched.h>

#include "base/error.h"

#define CPULIST_MAX 8192

typedef struct CpuList {
    cpu_set_t sets[CPULIST_MAX / CPU_SETSIZE];
} CpuList;

/* Commas or blanks separate the items. */
int cpulist_parse(const char *text, CpuList *ret, Error *error);
int cpulist_count(const CpuList *list);
bool cpulist_has(const CpuList *list, int cpu);
