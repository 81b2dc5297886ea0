#include "core/together.h"

#include "core/internal.h"

/* A job that is larger than a limit may have it alone. */
static int64_t wanted_of(Core *core, Job *const *jobs, size_t count, const Limit *limit) {
    int64_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        Claims claims = job_claims(core, jobs[i]);
        wanted += MIN(claims_on(&claims, limit), limit->capacity);
    }
    return wanted;
}

const Limit *jobs_outgrow(Core *core, Job *const *jobs, size_t count, int64_t *ret_wanted) {
    for (size_t i = 0; i < count; i++) {
        Claims claims = job_claims(core, jobs[i]);
        for (size_t j = 0; j < claims.count; j++) {
            const Limit *limit = claims.limits[j];
            if (limit->capacity == NO_LIMIT || limit->why == WHY_POOL_SLOTS)
                continue;
            *ret_wanted = wanted_of(core, jobs, count, limit);
            if (*ret_wanted > limit->capacity)
                return limit;
        }
    }
    return NULL;
}
