#include "keeper/followers.h"

#include "base/macro.h"

#define PATIENCE_USEC (3 * USEC_PER_SEC)
#define BYTES_PER_SEC (UINT64_C(1) << 20)

/* Its own place, or else that of the one that is farthest behind. */
static Follower *place_for(Followers *followers, uint64_t reader) {
    Follower *last = followers->items;
    for (Follower *follower = followers->items; follower < followers->items + FOLLOWERS_MAX; follower++) {
        if (follower->reader == reader || follower->reader == FOLLOWER_EXPECTED || follower->reader == 0)
            return follower;
        if (follower->offset < last->offset)
            last = follower;
    }
    return last;
}

static void charge_for_waiting(Follower *follower, usec_t now) {
    if (follower->holding_since > 0)
        follower->patience_usec -= now - follower->holding_since;
    follower->holding_since = 0;
}

void followers_note(Followers *followers, uint64_t reader, uint64_t offset, usec_t now) {
    Follower *follower = place_for(followers, reader);
    if (follower->reader != reader)
        *follower = (Follower){reader, offset, PATIENCE_USEC};
    charge_for_waiting(follower, now);
    if (follower->patience_usec > 0 && offset > follower->offset) {
        usec_t earned = (usec_t)(MIN(offset - follower->offset, UINT32_MAX) * USEC_PER_SEC / BYTES_PER_SEC);
        follower->patience_usec = MIN(follower->patience_usec + earned, PATIENCE_USEC);
    }
    follower->offset = offset;
}

uint64_t followers_allow(Followers *followers, const JoblogWriter *writer, usec_t now, usec_t *ret_retry_at) {
    uint64_t allowed = UINT64_MAX;
    *ret_retry_at = USEC_NEVER;
    for (Follower *follower = followers->items; follower < followers->items + FOLLOWERS_MAX; follower++) {
        charge_for_waiting(follower, now);
        if (follower->patience_usec <= 0)
            continue;
        uint64_t room = joblog_writer_room(writer, follower->offset);
        allowed = MIN(allowed, room);
        if (room > 0)
            continue;
        follower->holding_since = now;
        *ret_retry_at = MIN(*ret_retry_at, now + follower->patience_usec);
    }
    return allowed;
}
