/* Repeatable random numbers (SplitMix64), for simulations and never for secrets. */
#pragma once

#include <stdint.h>

/* Any state is a good seed: `Random random = {seed};` */
typedef struct Random {
    uint64_t state;
} Random;

uint64_t random_next(Random *random);
/* From 0 up to, but never, 1. */
double random_unit(Random *random);
double random_between(Random *random, double low, double high);
/* From 0 to count - 1. */
uint32_t random_below(Random *random, uint32_t count);
double random_normal(Random *random, double mean, double deviation);
