#include "format/config.h"

#include <strings.h>

#include "base/memory.h"
#include "format/ini.h"
#include "format/setting.h"
#include "format/units.h"

static int parse_slots(const char *text, void *field, Error *error) {
    if (strcasecmp(text, "auto") == 0) {
        *(int64_t *)field = SLOTS_AUTO;
        return 0;
    }
    if (parse_integer(text, 1, SLOTS_MAX, field, error) < 0)
        return error_set(error, EINVAL, "\"%s\" is neither auto nor a number from 1 to %d", text, SLOTS_MAX);
    return 0;
}

static const Setting agent_settings[] = {
    {"slots", SETTING_OTHER, offsetof(Config, slots), .parse = parse_slots},
    {"policy", SETTING_TEXT, offsetof(Config, policy)},
    {"group", SETTING_TEXT, offsetof(Config, group)},
    {"state-dir", SETTING_TEXT, offsetof(Config, state_dir)},
    {"socket", SETTING_TEXT, offsetof(Config, socket)},
    {"probes", SETTING_BOOLEAN, offsetof(Config, probes)},
    {"frozen-max", SETTING_INTEGER, offsetof(Config, frozen_max), 1, INT32_MAX},
    {"frozen-memory-max", SETTING_SIZE, offsetof(Config, frozen_memory_max_bytes), 1, INT64_MAX},
    {"stop-grace", SETTING_DURATION, offsetof(Config, stop_grace_usec), 0, USEC_PER_DAY},
    {},
};

static const Setting user_settings[] = {
    {"jobs-max", SETTING_INTEGER, offsetof(UserLimits, jobs_max), 0, INT32_MAX},
    {"subjects-max", SETTING_INTEGER, offsetof(UserLimits, subjects_max), 0, INT32_MAX},
    {"connections-max", SETTING_INTEGER, offsetof(UserLimits, connections_max), 1, INT32_MAX},
    {"log-max", SETTING_SIZE, offsetof(UserLimits, log_max_bytes), 4096, INT64_MAX},
    {"history", SETTING_INTEGER, offsetof(UserLimits, history), 1, INT32_MAX},
    {"history-logs", SETTING_SIZE, offsetof(UserLimits, history_logs_bytes), 0, INT64_MAX},
    {},
};

Config config_defaults(void) {
    return (Config){
        .slots = SLOTS_AUTO,
        .probes = true,
        .stop_grace_usec = 10 * USEC_PER_SEC,
        .users.jobs_max = 250000,
        .users.subjects_max = 250000,
        .users.connections_max = 512,
        .users.log_max_bytes = INT64_C(8) << 20,
        .users.history = 100000,
        .users.history_logs_bytes = INT64_C(1) << 30,
    };
}

void config_clear(Config *config) {
    free(config->state_dir);
    free(config->socket);
    free(config->policy);
    free(config->group);
    *config = (Config){};
}

int config_set(Config *config, const char *key, const char *value, Error *error) {
    return setting_apply(agent_settings, config, key, value, error);
}

static int read_entry(void *userdata, const char *section, const char *key, const char *value, Error *error) {
    Config *config = userdata;
    if (streq(section, "agent"))
        return config_set(config, key, value, error);
    if (streq(section, "users"))
        return setting_apply(user_settings, &config->users, key, value, error);
    return error_set(error, EINVAL, "unknown section [%s]; there are agent and users", section);
}

int config_parse(Config *config, const char *path, const char *text, size_t size, Error *error) {
    return ini_read(path, text, size, read_entry, config, error);
}
