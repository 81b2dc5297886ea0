/* The readers that follow a log. A job waits for one rather than cut what it has yet to read, if it keeps up.
 * That means 1 MiB for each second that it makes the job wait, with three seconds in hand. */
#pragma once

#include "base/time.h"
#include "host/joblog.h"

#define FOLLOWERS_MAX 8
/* Stands for a reader that was waiting before the job started, until it is heard from. */
#define FOLLOWER_EXPECTED UINT64_MAX

typedef struct Follower {
    uint64_t reader;      /* 0 for a free place */
    uint64_t offset;      /* it has all before this */
    usec_t patience_usec; /* once that is used up, the job never waits for it again */
    usec_t holding_since; /* 0 unless the job is waiting for it */
} Follower;

/* Zeroed, it has none. */
typedef struct Followers {
    Follower items[FOLLOWERS_MAX];
} Followers;

void followers_note(Followers *followers, uint64_t reader, uint64_t offset, usec_t now);
/* How much may be written now. If that is nothing, `ret_retry_at` says when to ask again at the latest. */
uint64_t followers_allow(Followers *followers, const JoblogWriter *writer, usec_t now, usec_t *ret_retry_at);
