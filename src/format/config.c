#include "format/config.h"

#include <math.h>
#include <pwd.h>
#include <strings.h>

#include "base/cpulist.h"
#include "base/memory.h"
#include "format/ini.h"
#include "format/resource.h"
#include "format/setting.h"
#include "format/shared_directories.h"
#include "format/spec.h"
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

static int parse_system_bus(const char *text, void *field, Error *error) {
    return parse_choice(text, (const char *const[]){"auto", "yes", "no", NULL}, field, error);
}

static bool is_none(const char *text) {
    return strcasecmp(text, "none") == 0;
}

static int parse_log_max(const char *text, void *field, Error *error) {
    int64_t bytes = LOG_MAX_AUTO;
    if (strcasecmp(text, "auto") != 0) {
        if (parse_size(text, &bytes, error) < 0)
            return -EINVAL;
        if (bytes < 4096)
            return error_set(error, EINVAL, "must be at least 4K, or auto");
    }
    *(int64_t *)field = bytes;
    return 0;
}

static int parse_count_or_none(const char *text, void *field, Error *error) {
    *(int64_t *)field = 0;
    return is_none(text) ? 0 : parse_integer(text, 1, INT32_MAX, field, error);
}

static int parse_size_or_none(const char *text, void *field, Error *error) {
    *(int64_t *)field = 0;
    return is_none(text) ? 0 : parse_size(text, field, error);
}

static int parse_duration_or_none(const char *text, void *field, Error *error) {
    *(usec_t *)field = 0;
    return is_none(text) ? 0 : parse_duration(text, field, error);
}

static int parse_patience(const char *text, void *field, Error *error) {
    int r = parse_duration_or_none(text, field, error);
    if (r >= 0 && !is_none(text) && (*(usec_t *)field < USEC_PER_SEC || *(usec_t *)field > USEC_PER_DAY))
        return error_set(error, EINVAL, "must be from 1s to 1d, or none");
    return r;
}

static int parse_cpus(const char *text, void *field, Error *error) {
    CpuList list;
    int r = cpulist_parse(text, &list, error);
    if (r < 0)
        return r;
    int count = (int)sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = count; cpu < CPULIST_MAX; cpu++)
        if (cpulist_has(&list, cpu))
            return error_set(error, EINVAL, "this host has no CPU %d; its CPUs are 0-%d", cpu, count - 1);
    if (snprintf(field, POOL_CPUS_MAX + 1, "%s", text) > POOL_CPUS_MAX)
        return error_set(error, EINVAL, "longer than %d bytes; use ranges", POOL_CPUS_MAX);
    return 0;
}

/* The kernel's least quota is 1 ms in 100. */
static int parse_quota(const char *text, void *field, Error *error) {
    double *cpus = field;
    *cpus = 0;
    if (is_none(text))
        return 0;
    bool percent = *text && text[strlen(text) - 1] == '%';
    double unit = percent ? 100 : 1;
    CLEANUP(freep) char *number = must(strndup(text, strlen(text) - percent));
    if (parse_number(number, 0, CPULIST_MAX * unit, cpus, error) < 0 || *cpus / unit < 0.01)
        return error_set(error, EINVAL, "expected from 0.01 to %d CPUs, such as 1.5 or 150%%", CPULIST_MAX);
    *cpus /= unit;
    return 0;
}

static const Setting agent_settings[] = {
    {"slots", SETTING_OTHER, offsetof(Config, slots), .parse = parse_slots},
    {"policy", SETTING_TEXT, offsetof(Config, policy)},
    {"group", SETTING_TEXT, offsetof(Config, group)},
    {"gateway-user", SETTING_TEXT, offsetof(Config, gateway_user)},
    {"fleet-user", SETTING_TEXT, offsetof(Config, fleet_user)},
    {"shared-directories", SETTING_OTHER, offsetof(Config, shared_directories),
     .parse = shared_directories_parse},
    {"host-speed", SETTING_NUMBER, offsetof(Config, host_speed), 0, 1000000},
    {"host-price", SETTING_INTEGER, offsetof(Config, host_price), 0, 1000000000},
    {"state-dir", SETTING_TEXT, offsetof(Config, state_dir)},
    {"socket", SETTING_TEXT, offsetof(Config, socket)},
    {"system-bus", SETTING_OTHER, offsetof(Config, system_bus), .parse = parse_system_bus},
    {"probes", SETTING_BOOLEAN, offsetof(Config, probes)},
    {"fleet-root", SETTING_BOOLEAN, offsetof(Config, fleet_root)},
    {"queue-visible", SETTING_BOOLEAN, offsetof(Config, queue_visible)},
    {"memory", SETTING_SIZE, offsetof(Config, memory_bytes), 1, INT64_MAX - 1},
    {"frozen-max", SETTING_INTEGER, offsetof(Config, frozen_max), 1, INT32_MAX},
    {"frozen-memory-max", SETTING_SIZE, offsetof(Config, frozen_memory_max_bytes), 1, INT64_MAX},
    {"pressure", SETTING_BOOLEAN, offsetof(Config, pressure)},
    {"pressure-psi", SETTING_BOOLEAN, offsetof(Config, pressure_psi)},
    {"pressure-below", SETTING_SIZE, offsetof(Config, pressure_below_bytes), 1, INT64_MAX},
    {"pressure-patience", SETTING_OTHER, offsetof(Config, pressure_patience_usec), .parse = parse_patience},
    {"idle-patience", SETTING_OTHER, offsetof(Config, idle_patience_usec), .parse = parse_patience},
    {"context-history", SETTING_OTHER, offsetof(Config, context_history_usec),
     .parse = parse_duration_or_none},
    {"cleanup-timeout", SETTING_DURATION, offsetof(Config, cleanup_timeout_usec), 1, USEC_PER_DAY},
    {"stop-grace", SETTING_DURATION, offsetof(Config, stop_grace_usec), 0, USEC_PER_DAY},
    {},
};

static const Setting user_settings[] = {
    {"jobs-max", SETTING_INTEGER, offsetof(UserLimits, jobs_max), 0, INT32_MAX},
    {"services-max", SETTING_INTEGER, offsetof(UserLimits, services_max), 0, INT32_MAX},
    {"slots-max", SETTING_OTHER, offsetof(UserLimits, slots_max), .parse = parse_count_or_none},
    {"memory-max", SETTING_OTHER, offsetof(UserLimits, memory_max_bytes), .parse = parse_size_or_none},
    {"memory-default", SETTING_OTHER, offsetof(UserLimits, memory_default_bytes),
     .parse = parse_size_or_none},
    {"timeout-max", SETTING_OTHER, offsetof(UserLimits, timeout_max_usec), .parse = parse_duration_or_none},
    {"timeout-default", SETTING_OTHER, offsetof(UserLimits, timeout_default_usec),
     .parse = parse_duration_or_none},
    {"priority-max", SETTING_INTEGER, offsetof(UserLimits, priority_max), -SPEC_PRIORITY_MAX,
     SPEC_PRIORITY_MAX},
    {"tasks-max", SETTING_OTHER, offsetof(UserLimits, tasks_max), .parse = parse_count_or_none},
    {"subjects-max", SETTING_INTEGER, offsetof(UserLimits, subjects_max), 0, INT32_MAX},
    {"connections-max", SETTING_INTEGER, offsetof(UserLimits, connections_max), 1, INT32_MAX},
    {"log-max", SETTING_OTHER, offsetof(UserLimits, log_max_bytes), .parse = parse_log_max},
    {"history", SETTING_INTEGER, offsetof(UserLimits, history), 1, INT32_MAX},
    {"history-logs", SETTING_SIZE, offsetof(UserLimits, history_logs_bytes), 0, INT64_MAX},
    {},
};

static const Setting pool_settings[] = {
    {"slots", SETTING_INTEGER, offsetof(PoolTerms, slots), 1, SLOTS_MAX},
    {"cpus", SETTING_OTHER, offsetof(PoolTerms, cpus), .parse = parse_cpus},
    {"quota", SETTING_OTHER, offsetof(PoolTerms, quota), .parse = parse_quota},
    {"speed", SETTING_NUMBER, offsetof(PoolTerms, speed), 0, 1000000},
    {"price", SETTING_INTEGER, offsetof(PoolTerms, price), 0, 1000000000},
    {"memory", SETTING_OTHER, offsetof(PoolTerms, memory_bytes), .parse = parse_size_or_none},
    {"bandwidth", SETTING_OTHER, offsetof(PoolTerms, bandwidth), .parse = parse_size_or_none},
    {"reserve", SETTING_BOOLEAN, offsetof(PoolTerms, reserve)},
    {},
};

Config config_defaults(void) {
    return (Config){
        .slots = SLOTS_AUTO,
        .host_speed = 1,
        .probes = true,
        .pressure = true,
        .pressure_psi = true,
        .pressure_patience_usec = 10 * USEC_PER_SEC,
        .idle_patience_usec = 30 * USEC_PER_SEC,
        .context_history_usec = USEC_PER_DAY,
        .cleanup_timeout_usec = 5 * USEC_PER_MINUTE,
        .stop_grace_usec = 10 * USEC_PER_SEC,
        .users.jobs_max = 250000,
        .users.services_max = 256,
        .users.priority_max = SPEC_PRIORITY_MAX,
        .users.tasks_max = 4096,
        .users.subjects_max = 250000,
        .users.connections_max = 512,
        .users.history = 100000,
        .users.history_logs_bytes = INT64_C(1) << 30,
    };
}

void config_clear(Config *config) {
    free(config->state_dir);
    free(config->socket);
    free(config->policy);
    free(config->group);
    free(config->gateway_user);
    free(config->fleet_user);
    strv_clear(&config->shared_directories);
    free(config->named_users);
    free(config->pools);
    for (size_t i = 0; i < config->resource_count; i++)
        device_files_clear(&config->resources[i].devices);
    free(config->resources);
    *config = (Config){};
}

int config_set(Config *config, const char *key, const char *value, Error *error) {
    return setting_apply(agent_settings, config, key, value, error);
}

static NamedUser *find_named_user(const Config *config, uid_t uid) {
    for (size_t i = 0; i < config->named_user_count; i++)
        if (config->named_users[i].uid == uid)
            return &config->named_users[i];
    return NULL;
}

const UserLimits *config_limits(const Config *config, uid_t uid) {
    const NamedUser *user = find_named_user(config, uid);
    return user ? &user->limits : &config->users;
}

const DeclaredResource *config_find_resource(const Config *config, const char *name) {
    for (size_t i = 0; i < config->resource_count; i++)
        if (streq(config->resources[i].stock.name, name))
            return &config->resources[i];
    return NULL;
}

/* The NAME of [WORD NAME], or NULL for another section. */
static const char *section_name(const char *section, const char *word) {
    size_t length = strlen(word);
    return strncmp(section, word, length) == 0 && section[length] == ' '
               ? section + length + strspn(section + length, " ")
               : NULL;
}

static int read_pool(Config *config, const char *name, const char *key, const char *value, Error *error) {
    size_t i = 0;
    while (i < config->pool_count && !streq(config->pools[i].name, name))
        i++;
    if (strlen(name) > POOL_NAME_MAX ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
        return error_set(error, EINVAL, "a pool's name has up to %d letters, digits, - and _", POOL_NAME_MAX);
    if (i == POOLS_MAX)
        return error_set(error, EINVAL, "there can be %d pools at most", POOLS_MAX);
    if (i == config->pool_count) {
        GROW(config->pools, config->pool_count);
        config->pools[config->pool_count++] = (PoolTerms){.speed = 1};
        memcpy(config->pools[i].name, name, strlen(name));
    }
    int r = setting_apply(pool_settings, &config->pools[i], key, value, error);
    return r >= 0 && config->pools[i].speed == 0 ? error_set(error, EINVAL, "speed: must be more than 0") : r;
}

static int read_variable(DeclaredResource *resource, const char *name, Error *error) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    if (!*name || name[strspn(name, letters)] || strlen(name) >= sizeof(resource->variable))
        return error_set(error, EINVAL, "expected a variable's name, such as CUDA_VISIBLE_DEVICES");
    memcpy(resource->variable, name, strlen(name) + 1);
    return 0;
}

static int read_devices(const Config *config, DeclaredResource *resource, const char *text, Error *error) {
    device_files_clear(&resource->devices);
    if (device_files_parse(text, &resource->devices, error) < 0)
        return -EINVAL;
    size_t files = 0;
    for (size_t i = 0; i < config->resource_count; i++)
        files += config->resources[i].devices.count;
    if (files > DEVICE_FILES_MAX)
        return error_set(error, EINVAL, "the resources together can have %d device files at most",
                         DEVICE_FILES_MAX);
    if (!resource->has_count)
        resource->stock.count = (uint16_t)resource->devices.units;
    return 0;
}

static int read_count(DeclaredResource *resource, const char *text, Error *error) {
    int64_t count;
    if (parse_integer(text, 0, RESOURCE_COUNT_MAX, &count, error) < 0)
        return -EINVAL;
    resource->stock.count = (uint16_t)count;
    resource->has_count = true;
    return 0;
}

/* NAME = COUNT, NAME.variable = VARIABLE, or NAME.devices = FILES. */
static int read_resource(Config *config, const char *key, const char *value, Error *error) {
    DeclaredResource named = {};
    const char *dot = strchrnul(key, '.');
    if (resource_name_parse(key, (size_t)(dot - key), named.stock.name, error) < 0)
        return -EINVAL;
    size_t i = 0;
    while (i < config->resource_count && !streq(config->resources[i].stock.name, named.stock.name))
        i++;
    if (i == RESOURCES_MAX)
        return error_set(error, EINVAL, "there can be %d resources at most", RESOURCES_MAX);
    if (i == config->resource_count) {
        GROW(config->resources, config->resource_count);
        config->resources[config->resource_count++] = named;
    }
    DeclaredResource *resource = &config->resources[i];
    const char *name = named.stock.name;
    if (*dot && !streq(dot, ".variable") && !streq(dot, ".devices"))
        return error_set(error, EINVAL, "unknown key \"%s\"; there are %s, %s.variable and %s.devices", key,
                         name, name, name);
    int r = !*dot                     ? read_count(resource, value, error)
            : streq(dot, ".variable") ? read_variable(resource, value, error)
                                      : read_devices(config, resource, value, error);
    if (r >= 0 && resource->devices.count > 0 && resource->stock.count > resource->devices.units)
        r = error_set(error, EINVAL, "%s has %u units, and %s.devices names the files of only %zu", name,
                      resource->stock.count, name, resource->devices.units);
    return r < 0 ? error_prefix(error, r, "%s", key) : 0;
}

static int read_entry(void *userdata, const char *section, const char *key, const char *value, Error *error) {
    Config *config = userdata;
    if (streq(section, "agent"))
        return config_set(config, key, value, error);
    if (streq(section, "users"))
        return setting_apply(user_settings, &config->users, key, value, error);
    if (streq(section, "resources"))
        return read_resource(config, key, value, error);
    if (section_name(section, "pool"))
        return read_pool(config, section_name(section, "pool"), key, value, error);
    if (section_name(section, "user"))
        return setting_apply(user_settings, &(UserLimits){}, key, value, error);
    return error_set(
        error, EINVAL,
        "unknown section [%s]; there are [agent], [users], [user NAME], [pool NAME] and [resources]",
        section);
}

static int find_uid(const char *name, uid_t *ret, Error *error) {
    struct passwd entry, *found = NULL;
    char strings[16384];
    int64_t number;
    if (parse_integer(name, 0, UINT32_MAX - 1, &number, error) >= 0)
        *ret = (uid_t)number;
    else if (getpwnam_r(name, &entry, strings, sizeof(strings), &found) == 0 && found)
        *ret = found->pw_uid;
    else
        return error_set(error, ENOENT, "there is no user \"%s\"; give a name or a number", name);
    return 0;
}

static int check_user(void *userdata, const char *section, const char *key, const char *value, Error *error) {
    const char *name = section_name(section, "user");
    return name ? find_uid(name, &(uid_t){0}, error) : 0;
}

static int read_user(void *userdata, const char *section, const char *key, const char *value, Error *error) {
    Config *config = userdata;
    const char *name = section_name(section, "user");
    uid_t uid;
    if (!name || find_uid(name, &uid, error) < 0)
        return 0;
    if (!find_named_user(config, uid)) {
        GROW(config->named_users, config->named_user_count);
        NamedUser *user = &config->named_users[config->named_user_count++];
        *user = (NamedUser){uid, config->users};
        /* The section may give a number, and a fleet knows users only by name. */
        struct passwd entry, *found = NULL;
        char strings[16384];
        getpwuid_r(uid, &entry, strings, sizeof(strings), &found);
        snprintf(user->name, sizeof(user->name), "%s", found ? found->pw_name : name);
    }
    return setting_apply(user_settings, &find_named_user(config, uid)->limits, key, value, error);
}

/* 0 without a CPU set. */
static int count_cpus(const PoolTerms *pool) {
    CpuList list;
    return cpulist_parse(pool->cpus, &list, &(Error){}) < 0 ? 0 : cpulist_count(&list);
}

static int64_t ordinary_slots(const Config *config) {
    int64_t slots = 0;
    for (size_t i = 0; i < config->pool_count; i++)
        slots += config->pools[i].reserve ? 0 : config->pools[i].slots;
    return slots;
}

/* What can be judged only once every pool has been read. */
static int check_pools(void *userdata, const char *section, const char *key, const char *value,
                       Error *error) {
    const Config *config = userdata;
    if (streq(section, "agent") && streq(key, "slots") && config->slots != SLOTS_AUTO)
        return error_set(error, EINVAL, "slots: with pools, each [pool] has its own; remove this line");
    const char *name = section_name(section, "pool");
    if (!name)
        return 0;
    const PoolTerms *pool = config->pools;
    while (!streq(pool->name, name))
        pool++;
    if (streq(key, "reserve") && ordinary_slots(config) == 0)
        return error_set(error, EINVAL, "reserve: every pool is a reserve; at least one must be ordinary");
    if (streq(key, "slots") && ordinary_slots(config) > SLOTS_MAX)
        return error_set(error, EINVAL, "slots: the pools together can have %d at most", SLOTS_MAX);
    if (streq(key, "quota") && *pool->cpus && pool->quota > count_cpus(pool))
        return error_set(error, EINVAL, "quota: more than cpus = %s can give", pool->cpus);
    return 0;
}

/* A user's section lies over [users] wherever that stands, so it is read afterwards. */
int config_parse(Config *config, const char *path, const char *text, size_t size, Error *error) {
    int r = ini_read(path, text, size, read_entry, config, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < config->pool_count; i++) {
        PoolTerms *pool = &config->pools[i];
        pool->slots = pool->slots ?: (int64_t)ceil(pool->quota) ?: count_cpus(pool) ?: 1;
    }
    if (config->pool_count > 0 && (r = ini_read(path, text, size, check_pools, config, error)) < 0)
        return r;
    if (ini_read(path, text, size, check_user, NULL, error) < 0)
        config->unknown_user = *error;
    return ini_read(path, text, size, read_user, config, error);
}
