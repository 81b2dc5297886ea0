/* The `priority` order's comparison, which other orders and the limits' wait queues use too. */
#pragma once

#include <stdbool.h>

/* For a heap of jobs: class, then --priority, then submission. */
bool priority_goes_before(const void *first, const void *second);
