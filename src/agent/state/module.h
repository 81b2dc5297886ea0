/* A module is a part of the agent with its own state, methods and hooks. modules.c lists them in the order in
 * which each hook is called. Every member may be left out.
 *
 * A hook's `now` is on the core's clock. */
#pragma once

#include <systemd/sd-bus.h>

#include "agent/state/transaction.h"

struct Call;
struct Client;
struct json_t;
struct Method;
struct Route;
struct SleepReport;

typedef struct Module {
    /* Of its pointer in Agent, and of what that points to. The state starts as zeros. */
    struct {
        size_t offset, size;
    } state;
    const struct Method *methods; /* ends in a row with no name */
    const struct Route *routes;   /* likewise; tried first, on a host that is in a fleet */

    /* Takes up what the store has. */
    int (*restore)(Agent *agent, Error *error);
    /* Frees what the state holds, in reverse order, even if `restore` was never reached. The store, the
     * keeper and all calls are gone by then. */
    void (*free)(Agent *agent);

    /* The flush, in order. */

    /* Tells the core what has fallen due, before its decisions are taken. */
    void (*advance)(Agent *agent, usec_t now);
    /* Writes what is only in memory, and keeps it there until `committed` reports success. */
    void (*write)(Agent *agent, usec_t now);
    /* Writes what follows from a job's end, in the same transaction. The core still has the job. */
    void (*job_ended)(Agent *agent, const StoredJob *job);
    void (*committed)(Agent *agent, const Commit *commit, usec_t now);
    /* Does what must not outrun the store. Returns when it is next due; 0 repeats the flush at once. */
    usec_t (*proceed)(Agent *agent, usec_t now);
    /* Answers the calls that wait, once nothing more changes. Returns when it next needs a flush. */
    usec_t (*settle)(Agent *agent, usec_t now);

    /* News for modules in folders above the one that has it. */

    void (*client_gone)(Agent *agent, const struct Client *client);
    /* The bus is NULL once the agent has left it. */
    void (*system_bus_changed)(Agent *agent, sd_bus *bus);
    /* The user's account and groups have been looked up. */
    void (*owner_known)(Agent *agent, uid_t uid, bool has_changed);
    void (*subject_changed)(Agent *agent, uid_t uid, const char *subject);
    /* The keeper's news of a server that may sleep; see host/keeper_link.h. */
    void (*sleep_reported)(Agent *agent, AttemptId target, const struct SleepReport *report);
    /* The keeper's news of a line that a job wrote to NIGH_PROGRESS, and of when it did. */
    void (*job_reported)(Agent *agent, AttemptId id, const char *line, usec_t at);
    /* Another keeper has been joined. What the last was asked stays unanswered, and nothing will wake the
     * cgroups that it had put to sleep. */
    void (*keeper_replaced)(Agent *agent, usec_t now);
    /* The line to nigh-fleet has opened or broken. The other side remembers nothing of an earlier one. */
    void (*fleet_linked)(Agent *agent, bool is_linked);
    /* A note has come over it. The body is lent. */
    void (*fleet_heard)(Agent *agent, const char *name, struct json_t *body);
    /* A lookup of fleet/users.h has ended. It is called as part of `advance`. */
    void (*fleet_users_known)(Agent *agent, usec_t now);
    /* Whether the kernel or systemd has yet to carry out something that follows from the call. */
    bool (*is_applying)(const struct Call *call);
} Module;

#define modules_foreach(module, agent)                                                                       \
    for (const Module *const *module##_place = (agent)->modules, *(module); ((module) = *module##_place);    \
         module##_place++)

/* Calls a hook that returns nothing, in every module that has it. */
#define MODULES_CALL(agent, hook, ...)                                                                       \
    modules_foreach (called, agent)                                                                          \
        if (called->hook)                                                                                    \
    called->hook(agent, __VA_ARGS__)

/* Gives each its state. */
void modules_new(Agent *agent, const Module *const *modules);
int modules_restore(Agent *agent, Error *error);
void modules_free(Agent *agent);
