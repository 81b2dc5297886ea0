/* The agent's configuration file. docs/configuration.md describes it. */
#pragma once

#include "base/error.h"
#include "base/time.h"

#define SLOTS_AUTO 0
#define SLOTS_MAX 65535

/* What one user may have. */
typedef struct UserLimits {
    int64_t jobs_max; /* unfinished */
    int64_t subjects_max;
    int64_t connections_max;
    int64_t log_max_bytes; /* of each job */
    int64_t history;       /* ended jobs that are kept */
    int64_t history_logs_bytes;
} UserLimits;

/* Text that is NULL has a default that depends on who runs the agent. */
typedef struct Config {
    char *state_dir, *socket, *policy, *group;
    int64_t slots;
    bool probes;
    usec_t stop_grace_usec;
    int64_t frozen_max, frozen_memory_max_bytes; /* 0: by the size of the host */
    UserLimits users;
} Config;

Config config_defaults(void);
void config_clear(Config *config);

/* Reads over what the configuration holds. After a failure it is fit only to be cleared. */
int config_parse(Config *config, const char *path, const char *text, size_t size, Error *error);
/* Sets a key of [agent], as the agent's options do. */
int config_set(Config *config, const char *key, const char *value, Error *error);
