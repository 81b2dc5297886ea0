/* Money is a whole number of credits, and a price is credits for a second of CPU time. */
#pragma once

#include "base/macro.h"
#include "base/time.h"

/* Far above any real sum, and low enough that a million of them can be added. */
#define CREDITS_MAX INT64_C(1000000000000)

/* What an attempt costs: rounded up, so that splitting work never makes it cheaper. Unmeasured time, which is
 * negative, is free. */
static inline int64_t charge_for(usec_t cpu_usec, int64_t price) {
    int64_t whole;
    if (cpu_usec <= 0)
        return 0;
    if (__builtin_mul_overflow(cpu_usec / USEC_PER_SEC, price, &whole) || whole > CREDITS_MAX)
        return CREDITS_MAX;
    return MIN(whole + (cpu_usec % USEC_PER_SEC * price + USEC_PER_SEC - 1) / USEC_PER_SEC, CREDITS_MAX);
}
