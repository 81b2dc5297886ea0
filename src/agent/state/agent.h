/* What all of the agent's modules share, and a pointer to each one's own state.
 *
 * Handlers tell the core what happened and return. After each pass of the event loop, the flush takes the
 * core's decisions and carries them out. module.h says how a module takes part in that. */
#pragma once

#include <systemd/sd-event.h>

#include "agent/state/settings.h"
#include "core/core.h"
#include "host/keeper_link.h"
#include "store/store.h"

typedef enum Leaving {
    LEAVING_NO,
    LEAVING_JOBS,   /* waiting for the jobs to end */
    LEAVING_KEEPER, /* waiting for the keeper to clean up */
} Leaving;

typedef struct Agent {
    Config config;
    ConfigSource source;
    sd_event *event;
    sd_event_source *timer; /* brings the next flush */
    int state_fd, lock_fd, logs_fd;
    Core *core;
    char *policy_text; /* of the core's policy */
    Store *store;
    KeeperLink *keeper; /* NULL while there is none */
    Leaving leaving;
    bool is_in_fleet;
    uint64_t flush_count;
    const struct Module *const *modules; /* ends in NULL */

    /* Each is defined in its module, and opaque to the others. */
    struct Transaction *transaction;
    struct Backlog *backlog;
    struct KeptHistory *history;
    struct SpecCache *spec_cache;
    struct Outbox *outbox;
    struct Server *server;
    struct Clients *clients;
    struct Calls *calls;
    struct SlicedCalls *sliced_calls;
    struct Methods *methods;
    struct TokenCalls *token_calls;
    struct Events *events;
    struct Subscriptions *subscriptions;
    struct Helpers *helpers;
    struct Launches *launches;
    struct Owners *owners;
    struct Results *results;
    struct AllControls *controls;
    struct AllDevices *devices;
    struct Reclaims *reclaims;
    struct Sleepers *sleepers;
    struct Runs *runs;
    struct Pipes *pipes;
    struct KeeperTie *keeper_tie;
    struct UnknownJobs *unknown_jobs;
    struct Logs *logs;
    struct Measures *measures;
    struct Pressure *pressure;
    struct Idleness *idleness;
    struct Locks *locks;
    struct Stamps *stamps;
    struct Sender *sender;
    struct Receiver *receiver;
    struct Subjects *subjects;
    struct Watches *watches;
    struct Abandoned *abandoned;
    struct Moves *moves;
    struct Calendars *calendars;
    struct Presence *presence;
    struct Erasure *erasure;
    struct Reports *reports;
    struct AllServices *services;
    struct Acceptances *acceptances;
    struct Progress *progress;
    struct Timing *timing;
    struct Models *models;
    struct AllWaitTies *wait_ties;
    struct Waits *waits;
    struct FleetWaits *fleet_waits;
    struct FleetNews *fleet_news;
    struct FleetSteering *fleet_steering;
    struct FleetEvents *fleet_events;
    struct FleetOverviews *fleet_overviews;
    struct Announcements *announcements;
    struct Cleanups *cleanups;
    struct CleanupReports *cleanup_reports;
    struct NotifyCommands *notify_commands;
    struct Overviews *overviews;
    struct Triggers *triggers;
    struct Workflows *workflows;
    struct Units *units;
    struct HostShare *host_share;
    struct Reloads *reloads;
    struct Drains *drains;
    struct Exchanges *exchanges;
    struct FleetLink *fleet_link;
    struct Member *member;
    struct CheckIn *check_in;
    struct FleetUsers *fleet_users;
    struct Letters *letters;
    struct Relay *relay;
    struct RelayedLogs *relayed_logs;
    struct RelayedResults *relayed_results;
    struct RelayServer *relay_server;
} Agent;

/* The core's clock. */
static inline usec_t agent_now(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

/* Add it to the core's time to get the wall clock's. */
static inline usec_t wall_offset(void) {
    return clock_usec(CLOCK_REALTIME) - agent_now();
}

static inline const UserLimits *agent_limits(const Agent *agent, uid_t uid) {
    return config_limits(&agent->config, uid);
}
