/* Units of systemd that follow a subject or their own traffic. An agent speaks only to its own user's
 * manager.
 *
 * Each unit has at most one call to systemd under way. The flush compares what the policy wants with what
 * systemd last said, and takes the next step. A unit is changed only while its row is on disk, so whoever
 * finds the store after a crash knows what to thaw. */
#pragma once

#include "agent/services/traffic_context.h"
#include "agent/state/agent.h"
#include "agent/units/unit_sleep.h"
#include "format/json.h"
#include "host/manager.h"

#define ADOPTED_MAX 256

typedef enum AdoptedPhase {
    ADOPTED_CHECKING, /* systemd has yet to describe it */
    ADOPTED_ENTERING, /* its row is not on disk yet */
    ADOPTED_FOLLOWING,
    ADOPTED_RESTORING,
    ADOPTED_LEAVING, /* its row is still on disk */
} AdoptedPhase;

typedef struct Adopted {
    Agent *agent;
    Adoption row;
    AdoptedPhase phase;
    bool unsaved;
    UnitFacts facts;
    bool stale;    /* the facts must be read before anything else */
    Error refusal; /* why the unit that now has this name is left alone */
    Error failure; /* of the last step */
    UnitStep step;
    UnitSleep sleep; /* with an idle time */
    bool has_news;   /* for that to follow */
    TrafficSource traffic;
    usec_t retry_at;
    sd_bus_slot *pending, *watch;
    List calls; /* Adopt or Release, until it is done */
    Link of_agent;
} Adopted;

/* Copies the row. */
Adopted *adopted_new(Agent *agent, const Adoption *row, AdoptedPhase phase);
/* By any of its names. */
Adopted *adopted_find(const Agent *agent, const char *name);
/* Linked by `of_agent`. */
const List *adopted_all(const Agent *agent);
json_t *adopted_to_json(const Adopted *unit);
/* Thaws them all and restores their weights, waiting for systemd. Their rows stay, for the next agent. */
void adopted_close(Agent *agent);
