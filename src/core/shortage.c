#include "core/shortage.h"

#include <stdlib.h>

#include "base/macro.h"

/* Jobs are to blame if they hold, undeclared, this part of the memory in use. */
#define BLAME_DIVISOR 4
/* A job's end helps if it frees this part of what is lacking, and more than a shell holds. */
#define HELP_DIVISOR 8
#define HELP_LEAST_BYTES (INT64_C(16) << 20)

Relief shortage_observe(Shortage *shortage, const MemoryReading *reading, usec_t patience_usec, usec_t now) {
    /* A job that thrashes within its own limit stalls too, and a cache such as ZFS's hides free memory. */
    bool is_short =
        reading->available_bytes < reading->reserve_bytes && now < reading->stalled_at + SHORTAGE_STALL_USEC;
    if (!is_short) {
        if (now >= shortage->seen_at + SHORTAGE_SETTLE_USEC)
            *shortage = (Shortage){};
        return shortage->present ? RELIEF_HOLD : RELIEF_NONE;
    }
    if (!shortage->present)
        *shortage = (Shortage){.present = true, .since = now, .spare_until = now};
    shortage->seen_at = now;
    if (reading->giving_up)
        shortage->spare_until = now + SHORTAGE_SETTLE_USEC;
    usec_t due_at = shortage->since + (reading->reclaiming ? 2 : 1) * patience_usec;
    if (patience_usec == 0 || now < MAX(due_at, shortage->spare_until))
        return RELIEF_RECLAIM;
    shortage->spare_until = now + SHORTAGE_SETTLE_USEC;
    return RELIEF_GIVE_UP;
}

static int compare_users(const void *a, const void *b) {
    return COMPARE(((const Holding *)a)->job->user->uid, ((const Holding *)b)->job->user->uid);
}

static const User *find_culprit(Holding holdings[], size_t count, int64_t used_bytes) {
    qsort(holdings, count, sizeof(*holdings), compare_users);
    const User *culprit = NULL;
    int64_t of_all = 0, of_user = 0, most = 0;
    for (size_t i = 0; i < count; i++) {
        const Job *job = holdings[i].job;
        int64_t undeclared = job->terms.memory_bytes > 0 ? 0 : holdings[i].bytes;
        of_all += undeclared;
        of_user = undeclared + (i > 0 && holdings[i - 1].job->user == job->user ? of_user : 0);
        if (of_user > most) {
            most = of_user;
            culprit = job->user;
        }
    }
    return of_all >= used_bytes / BLAME_DIVISOR ? culprit : NULL;
}

static int need(const Job *job) {
    static const int needs[PROXIMITY_COUNT] = {
        [PROXIMITY_OUT] = 1, [PROXIMITY_DISTANT] = 2, [PROXIMITY_NEAR] = 3, [PROXIMITY_IN] = 4};
    return needs[job->need];
}

static bool goes_before(const Holding *a, const Holding *b) {
    return (COMPARE(need(a->job), need(b->job))
                ?: COMPARE(a->job->terms.priority, b->job->terms.priority)
                ?: COMPARE(b->bytes, a->bytes)
                ?: COMPARE(b->job->id, a->job->id)) < 0;
}

/* Of the surplus jobs, or else of that user's, the first to go that holds at least so much. */
static const Holding *least_needed(const Holding holdings[], size_t count, const User *user, int64_t least) {
    const Holding *victim = NULL;
    for (const Holding *holding = holdings; holding < holdings + count; holding++) {
        if ((user ? holding->job->user != user : !holding->surplus) || holding->bytes < least)
            continue;
        if (holding->job->progress.stop != STOP_NONE)
            return holding;
        if (!victim || goes_before(holding, victim))
            victim = holding;
    }
    return victim;
}

Job *shortage_choose(Holding holdings[], size_t count, const MemoryReading *reading) {
    const User *culprit = find_culprit(holdings, count, reading->total_bytes - reading->available_bytes);
    int64_t least = MAX((reading->reserve_bytes - reading->available_bytes) / HELP_DIVISOR, HELP_LEAST_BYTES);
    int64_t surplus_bytes = 0;
    for (size_t i = 0; i < count; i++)
        surplus_bytes += holdings[i].surplus ? holdings[i].bytes : 0;
    const Holding *victim = least_needed(holdings, count, NULL, least);
    if (!victim && culprit)
        victim = least_needed(holdings, count, culprit, least);
    /* Many small ones help only together, and slowly. */
    if (!victim && surplus_bytes >= least)
        victim = least_needed(holdings, count, NULL, 0);
    /* The memory of one that is being stopped is about to come back. */
    return victim && victim->job->progress.stop == STOP_NONE ? victim->job : NULL;
}
