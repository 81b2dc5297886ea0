#include "base/random.h"

#include <math.h>

uint64_t random_next(Random *random) {
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

double random_unit(Random *random) {
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

double random_between(Random *random, double low, double high) {
    return low + (high - low) * random_unit(random);
}

uint32_t random_below(Random *random, uint32_t count) {
    return (uint32_t)(random_unit(random) * count);
}

/* Box and Muller's method. */
double random_normal(Random *random, double mean, double deviation) {
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return mean + deviation * radius * cos(2 * M_PI * random_unit(random));
}
