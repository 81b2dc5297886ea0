/* Follows the events of a user's calendar. The agent never opens the file: one helper for each identity and
 * file reads it, watches it and reports. */
#pragma once

#include "agent/state/agent.h"
#include "format/occurrence.h"

typedef struct Follower Follower;

/* What has not ended yet, and what has no length and began within OCCURRENCE_LATE_USEC, by start: at most
 * OCCURRENCES_REPORTED_MAX. More are reported as those end. With a problem, the file cannot be read just now
 * and there are no items: keep to what was known. It is all valid only during the call, which may follow and
 * unfollow. */
typedef void FollowerCallback(void *userdata, const Occurrences *occurrences, const char *problem);

typedef struct FollowRequest {
    const Identity *identity;
    const char *file; /* absolute */
    const char *text; /* that the summary must contain, in any case */
    const char *zone; /* the user's TZ, for all-day events and times without a zone; NULL for the host's */
    FollowerCallback *changed;
    void *userdata;
    /* If not NULL, only that occurrence, whatever its summary and times have become. Its alias may follow,
     * after a space. */
    const char *id;
} FollowRequest;

/* Its TZ, or NULL. The caller frees it. */
char *calendar_zone(const Strv *environment);

/* Copies the request. The first call comes from the event loop, once the file has been read; then one comes
 * after each change, and perhaps without one. It may be used before the keeper has been joined. */
Follower *calendar_follow(Agent *agent, const FollowRequest *request);
/* Takes NULL.  */
void calendar_unfollow(Follower *follower);
