/* The configuration as the agent is given it: a file, and options that override it. */
#pragma once

#include "core/policy.h"
#include "format/config.h"

#define OVERRIDES_MAX 8

typedef struct ConfigSource {
    bool join_keeper; /* a service manager runs the keeper */
    const char *path; /* NULL for the usual file, if there is one */
    struct Override {
        const char *key, *value;
    } overrides[OVERRIDES_MAX];
    size_t override_count;
} ConfigSource;

typedef struct Settings {
    Config config;
    Policy policy;
    char *policy_text;
} Settings;

/* What an option gives for that key, or NULL. */
const char *config_source_value(const ConfigSource *source, const char *key);

static inline bool config_source_overrides(const ConfigSource *source, const char *key) {
    return config_source_value(source, key);
}

/* Adds what the file says, and no option. */
int settings_read_file(Config *config, const ConfigSource *source, Error *error);

/* Reads files and asks the name service. Clear the settings after a failure too. */
int settings_load(Settings *settings, const ConfigSource *source, Error *error);
void settings_clear(Settings *settings);
