/* The agent's configuration file. docs/configuration.md describes it. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"
#include "base/time.h"
#include "core/pool.h"
#include "core/resource.h"
#include "format/devices.h"

/* The logs of a user's started jobs share half of history_logs_bytes. */
#define LOG_MAX_AUTO 0
#define SLOTS_AUTO 0
#define SLOTS_MAX 65535

enum {
    SYSTEM_BUS_AUTO,
    SYSTEM_BUS_YES,
    SYSTEM_BUS_NO
};

/* What one user may have. */
typedef struct UserLimits {
    int64_t jobs_max; /* unfinished */
    int64_t services_max;
    int64_t subjects_max;
    int64_t connections_max;
    int64_t log_max_bytes; /* of each job, or LOG_MAX_AUTO */
    int64_t history;       /* ended jobs that are kept */
    int64_t history_logs_bytes;
    int64_t priority_max;
    /* In the rest, 0 is none. */
    int64_t slots_max;
    int64_t memory_max_bytes; /* of the started jobs together */
    int64_t memory_default_bytes;
    usec_t timeout_max_usec, timeout_default_usec;
    int64_t tasks_max; /* of each job */
} UserLimits;

typedef struct NamedUser {
    uid_t uid;
    UserLimits limits;
    char name[256];
} NamedUser;

typedef struct DeclaredResource {
    ResourceWant stock;
    char variable[64]; /* that also gets a job's indices, or empty */
    bool has_count;    /* otherwise it has as many units as `devices` names */
    DeviceFiles devices;
} DeclaredResource;

/* Text that is NULL has a default that depends on who runs the agent. */
typedef struct Config {
    char *state_dir, *socket, *policy, *group, *gateway_user, *fleet_user;
    int64_t slots;
    double host_speed; /* beside a fleet's other hosts */
    int64_t host_price;
    bool probes;
    bool fleet_root;    /* root's jobs may leave this host and come to it */
    bool queue_visible; /* to every member, and not only to root */
    int system_bus;
    usec_t stop_grace_usec, cleanup_timeout_usec, context_history_usec;
    int64_t frozen_max, frozen_memory_max_bytes; /* 0: by the size of the host */
    int64_t memory_bytes;                        /* that started jobs may have asked for; 0: the host's */
    bool pressure, pressure_psi;
    int64_t pressure_below_bytes;  /* 0: by the size of the host */
    usec_t pressure_patience_usec; /* 0: no job is given up */
    usec_t idle_patience_usec;     /* 0: no job is thawed because others are idle */
    Strv shared_directories;       /* which every host of the fleet has, with the same files */
    UserLimits users;
    PoolTerms *pools; /* none means one, of the whole host */
    size_t pool_count;
    DeclaredResource *resources;
    size_t resource_count;
    NamedUser *named_users;
    size_t named_user_count;
    Error unknown_user; /* the first [user] section that was left out for naming no account, if any */
} Config;

Config config_defaults(void);
void config_clear(Config *config);

const UserLimits *config_limits(const Config *config, uid_t uid);
/* NULL if it is not declared. */
const DeclaredResource *config_find_resource(const Config *config, const char *name);

/* Reads over what the configuration holds. After a failure it is fit only to be cleared. It asks the name
 * service for each [user NAME], which can take any time. */
int config_parse(Config *config, const char *path, const char *text, size_t size, Error *error);
/* Sets a key of [agent], as the agent's options do. */
int config_set(Config *config, const char *key, const char *value, Error *error);
