#include "agent/remote/news.h"

#include "agent/fleet/link.h"
#include "agent/state/module.h"

/* Commands come in runs. */
#define LINGER_USEC (10 * USEC_PER_SEC)

typedef struct FleetNews {
    bool is_wanted, was_wanted; /* in this flush, and in the last */
    bool listens;
    usec_t until;
    uint64_t rings, returns;
} FleetNews;

void news_want(Agent *agent) {
    agent->fleet_news->is_wanted = true;
}

uint64_t news_rings(const Agent *agent) {
    return agent->fleet_news->rings;
}

uint64_t news_returns(const Agent *agent) {
    return agent->fleet_news->returns;
}

bool fleet_failure_may_pass(int r) {
    return r == -ENOTCONN || r == -ECONNRESET || r == -EAGAIN || r == -EIO;
}

static usec_t news_settle(Agent *agent, usec_t now) {
    FleetNews *self = agent->fleet_news;
    if (self->is_wanted || self->was_wanted)
        self->until = now + LINGER_USEC;
    self->was_wanted = self->is_wanted;
    self->is_wanted = false;
    if (self->listens != (now < self->until)) {
        self->listens = !self->listens;
        fleet_tell(agent, "listen_for_news", json_pack("{s:b}", "on", self->listens));
    }
    return self->listens && !self->was_wanted ? self->until : USEC_NEVER;
}

static void news_linked(Agent *agent, bool is_linked) {
    FleetNews *self = agent->fleet_news;
    self->listens = false;
    self->rings++;
    self->returns += is_linked;
}

static void news_heard(Agent *agent, const char *name, json_t *body) {
    if (!streq(name, "news"))
        return;
    agent->fleet_news->rings++;
    agent->fleet_news->returns += json_is_true(json_object_get(body, "is_back"));
}

const Module fleet_news_module = {
    .state = {offsetof(Agent, fleet_news), sizeof(FleetNews)},
    .settle = news_settle,
    .fleet_linked = news_linked,
    .fleet_heard = news_heard,
};
