/* The folder of job cgroups, in each hierarchy that nigh uses. */
#pragma once

#include <stdbool.h>

typedef struct Tree Tree;

typedef struct TreeInfo {
    const char *path;            /* the v2 directory, absolute */
    bool hybrid;                 /* weights and limits use v1 controllers */
    bool weights, memory, tasks; /* which controllers there are */
} TreeInfo;

const TreeInfo *tree_info(const Tree *tree);
