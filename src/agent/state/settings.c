#include "agent/state/settings.h"

#include <fcntl.h>

#include "agent/state/unit_settings.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "format/ini.h"
#include "format/policyfile.h"

const char *config_source_value(const ConfigSource *source, const char *key) {
    for (size_t i = 0; i < source->override_count; i++)
        if (streq(source->overrides[i].key, key))
            return source->overrides[i].value;
    return NULL;
}

int settings_read_file(Config *config, const ConfigSource *source, Error *error) {
    const char *given = source->path;
    CLEANUP(freep) char *path = given ? string_copy(given) : path_default_config(), *text = NULL;
    size_t size;
    int r = path ? file_read(AT_FDCWD, path, INI_BYTES_MAX, &text, &size) : -ENOENT;
    if (r == -ENOENT && !given)
        return 0;
    if (r < 0)
        return ini_explain_unread(r, "configuration", path, error);
    return config_parse(config, path, text, size, error);
}

int settings_load(Settings *settings, const ConfigSource *source, Error *error) {
    *settings = (Settings){.config = config_defaults()};
    Config *config = &settings->config;
    int r = settings_read_file(config, source, error);
    if (r >= 0 && source->join_keeper)
        r = unit_settings_check(config, source, error);
    for (size_t i = 0; r >= 0 && i < source->override_count; i++)
        r = config_set(config, source->overrides[i].key, source->overrides[i].value, error);
    if (r < 0)
        return r;
    config->state_dir = config->state_dir ?: path_default_state();
    config->socket = config->socket ?: path_default_socket();
    config->policy = config->policy ?: string_copy(DEFAULT_POLICY);
    if (!config->state_dir)
        return error_set(error, EINVAL, "HOME is not set; give a --state-dir");
    if (!config->socket)
        return error_set(error, EINVAL, "XDG_RUNTIME_DIR is not set; give a --socket");
    return policy_load_text(config->policy, &settings->policy, &settings->policy_text, error);
}

void settings_clear(Settings *settings) {
    config_clear(&settings->config);
    free(TAKE(settings->policy_text));
}
