/* The context `env.traffic` of services' subjects. It is `active` while any service of the subject has
 * traffic, otherwise `idle`, and it goes with the last of them. */
#pragma once

#include "agent/state/agent.h"

typedef struct TrafficContext {
    Index subjects;
    List changed; /* those whose context may be out of date */
} TrafficContext;

/* One service's part. */
typedef struct TrafficSource {
    struct TrafficSubject *subject; /* NULL once it has left */
    bool is_active;
} TrafficSource;

void traffic_init(TrafficContext *traffic);
void traffic_clear(TrafficContext *traffic);

void traffic_join(TrafficContext *traffic, TrafficSource *source, uid_t uid, const char *name);
void traffic_set(TrafficContext *traffic, TrafficSource *source, bool is_active);
/* What its subject's context says, which may be the word of an earlier agent. */
bool traffic_was_active(Agent *agent, const TrafficSource *source);
/* How many services, or other servers, have that subject. */
size_t traffic_count_sources(const TrafficContext *traffic, uid_t uid, const char *name);
/* May be repeated. */
void traffic_leave(TrafficContext *traffic, TrafficSource *source);

/* Brings the context up to date, unless that has to wait for the store's lock. */
void traffic_tell(Agent *agent, TrafficContext *traffic, usec_t now);

static inline bool traffic_is_told(const TrafficContext *traffic) {
    return traffic->changed.count == 0;
}
