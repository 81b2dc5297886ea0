/* The frozen set: started jobs that have no slot, whatever the cause, and are not being stopped. They keep
 * their memory, so their number and that memory are bounded.
 *
 * While the set is within a bound, anybody may add to it. Beyond it, the users with jobs in the set have
 * equal shares. One who is past theirs starts only jobs that are in, and freezes no more of their own for
 * those. */
#pragma once

#include "base/list.h"

typedef struct Core Core;
typedef struct Job Job;
typedef struct User User;

typedef struct Frozen {
    int64_t jobs, memory_bytes;
} Frozen;

/* One user's. */
typedef struct FrozenShare {
    Frozen used;
    List held_back; /* queued jobs that have left the order until the user is within their share */
    bool past;      /* when frozen_wake() last looked */
    Link of_core;   /* while the user has jobs in the set, or was past their share */
    /* The Core.round and Core.sweep in which a job of theirs last could not displace another. */
    uint32_t refused_round, refused_sweep;
} FrozenShare;

/* The usual Core.frozen_max. */
int64_t frozen_max_for(uint32_t slots);

/* What the job adds to the set when it is in it. */
Frozen frozen_part(const Job *job);
bool frozen_overflows(const Core *core);
/* Whether the user would be past their share with so much more. */
bool frozen_past_share_with(const Core *core, const User *user, Frozen more);

static inline bool frozen_past_share(const Core *core, const User *user) {
    return frozen_past_share_with(core, user, (Frozen){});
}
