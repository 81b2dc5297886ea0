#include "format/policy.h"

#include <stdio.h>
#include <strings.h>

#include "base/memory.h"
#include "core/order.h"
#include "format/ini.h"
#include "format/setting.h"
#include "format/units.h"

#define ORDER_TYPES_MAX 16
#define PROTECTION_MAX_PERCENT 90

static int parse_description(const char *text, void *field, Error *error) {
    size_t capacity = sizeof(((Policy *)NULL)->description);
    if (strlen(text) >= capacity)
        return error_set(error, EINVAL, "is longer than %zu bytes", capacity - 1);
    snprintf(field, capacity, "%s", text);
    return 0;
}

static int parse_order(const char *text, void *field, Error *error) {
    const char *names[ORDER_TYPES_MAX + 1] = {};
    for (size_t i = 0; order_types[i]; i++)
        names[i] = order_types[i]->name;
    int index;
    int r = parse_choice(text, names, &index, error);
    if (r >= 0)
        *(const OrderType **)field = order_types[index];
    return r;
}

static int parse_treatment(const char *text, void *field, Error *error) {
    int index;
    int r = parse_choice(text, (const char *const[]){"run", "freeze", "cancel", NULL}, &index, error);
    if (r >= 0)
        *(Treatment *)field = (Treatment)index;
    return r;
}

static int parse_placement(const char *text, void *field, Error *error) {
    int index;
    int r = parse_choice(text, placement_names, &index, error);
    if (r >= 0)
        *(Placement *)field = (Placement)index;
    return r;
}

static int parse_io_class(const char *text, void *field, Error *error) {
    int index;
    int r = parse_choice(text, (const char *const[]){"normal", "idle", NULL}, &index, error);
    if (r >= 0)
        *(bool *)field = index == 1;
    return r;
}

static int parse_protection(const char *text, void *field, Error *error) {
    const char *sign = strrchr(text, '%');
    CLEANUP(freep) char *number = must(strndup(text, sign ? (size_t)(sign - text) : strlen(text)));
    for (size_t length = strlen(number); length > 0 && number[length - 1] == ' ';)
        number[--length] = '\0';
    double percent = 0;
    if (parse_number(number, 0, PROTECTION_MAX_PERCENT, &percent, error) < 0 ||
        (sign ? sign[1] : percent > 0))
        return error_set(error, EINVAL, "\"%s\" is not a part of the host's memory from 0%% to %d%%",
                         format_excerpt(text).text, PROTECTION_MAX_PERCENT);
    *(double *)field = percent / 100;
    return 0;
}

static const Setting policy_settings[] = {
    {"description", SETTING_OTHER, offsetof(Policy, description), .parse = parse_description},
    {"order", SETTING_OTHER, offsetof(Policy, order), .parse = parse_order},
    {"grace", SETTING_DURATION, offsetof(Policy, grace_usec), 0, DURATION_MAX_USEC},
    {"yield-weight", SETTING_INTEGER, offsetof(Policy, yield_weight), WEIGHT_MIN, WEIGHT_MAX},
    {"placement", SETTING_OTHER, offsetof(Policy, placement), .parse = parse_placement},
    {"backfill", SETTING_BOOLEAN, offsetof(Policy, backfill)},
    {},
};

static const Setting row_settings[] = {
    {"action", SETTING_OTHER, offsetof(PolicyRow, treatment), .parse = parse_treatment},
    {"class", SETTING_INTEGER, offsetof(PolicyRow, class), 0, POLICY_CLASS_MAX},
    {"weight", SETTING_INTEGER, offsetof(PolicyRow, weight), WEIGHT_MIN, WEIGHT_MAX},
    {"io-weight", SETTING_INTEGER, offsetof(PolicyRow, io_weight), WEIGHT_MIN, WEIGHT_MAX},
    {"io-class", SETTING_OTHER, offsetof(PolicyRow, io_idle), .parse = parse_io_class},
    {"memory-protection", SETTING_OTHER, offsetof(PolicyRow, memory_protection), .parse = parse_protection},
    {},
};

static int read_row(Policy *policy, Proximity proximity, const char *key, const char *value, Error *error) {
    PolicyRow *row = &policy->rows[proximity];
    int r = setting_apply(row_settings, row, key, value, error);
    if (r < 0)
        return r;
    /* Plain jobs are `near` and --must-finish jobs end up `distant`. Context must lose neither. */
    if (proximity <= PROXIMITY_DISTANT && row->treatment != TREAT_RUN)
        return error_set(error, EINVAL, "the action of [%s] must be run, or some jobs could never finish",
                         proximity_names[proximity]);
    if (proximity == PROXIMITY_CLOSED && row->treatment == TREAT_FREEZE)
        return error_set(error, EINVAL, "[closed] must run or cancel: its jobs would stay frozen for ever");
    return 0;
}

static int parse_parameter(const OrderParameter *parameter, const char *text, double *ret, Error *error) {
    int64_t whole = 0;
    bool flag = false;
    int r = 0;
    switch (parameter->type) {
    case PARAMETER_NUMBER:
        return parse_number(text, parameter->min, parameter->max, ret, error);
    case PARAMETER_INTEGER_OR_AUTO:
    case PARAMETER_INTEGER:
        if (parameter->type == PARAMETER_INTEGER || strcasecmp(text, "auto") != 0)
            r = parse_integer(text, (int64_t)parameter->min, (int64_t)parameter->max, &whole, error);
        *ret = (double)whole;
        break;
    case PARAMETER_SECONDS:
        r = parse_duration(text, &whole, error);
        *ret = usec_to_seconds(whole);
        if (r >= 0 && (*ret < parameter->min || *ret > parameter->max))
            r = error_set(error, EINVAL, "must be from %gs to %gs", parameter->min, parameter->max);
        break;
    case PARAMETER_BOOLEAN:
        r = parse_boolean(text, &flag, error);
        *ret = flag;
        break;
    }
    return r;
}

/* On a second pass, since the section may come before the line that names the order. */
static int read_parameter(void *userdata, const char *section, const char *key, const char *value,
                          Error *error) {
    Policy *policy = userdata;
    if (!streq(section, "order"))
        return 0;
    const OrderParameter *parameters = policy->order->parameters;
    char known[sizeof(error->message)] = "";
    for (size_t i = 0; parameters && parameters[i].key; i++) {
        if (streq(parameters[i].key, key)) {
            int r = parse_parameter(&parameters[i], value, &policy->parameters[i], error);
            return r < 0 ? error_prefix(error, r, "%s", key) : 0;
        }
        snprintf(strchr(known, '\0'), sizeof(known) - strlen(known), "%s%s", i > 0 ? ", " : "",
                 parameters[i].key);
    }
    return error_set(error, EINVAL, "unknown key \"%s\"; the %s order has %s", key, policy->order->name,
                     *known ? known : "none");
}

static int read_entry(void *userdata, const char *section, const char *key, const char *value, Error *error) {
    Policy *policy = userdata;
    if (streq(section, "policy"))
        return setting_apply(policy_settings, policy, key, value, error);
    if (streq(section, "order"))
        return 0;
    int proximity = name_index(proximity_names, section);
    if (proximity >= 0)
        return read_row(policy, (Proximity)proximity, key, value, error);
    return error_set(error, EINVAL,
                     "unknown section [%s]; there are policy, order, in, near, distant, out and closed",
                     section);
}

int policy_parse(const char *path, const char *text, size_t size, Policy *ret, Error *error) {
    Policy policy = {.grace_usec = 10 * USEC_PER_MINUTE, .yield_weight = WEIGHT_MIN};
    for (size_t i = 0; i < PROXIMITY_COUNT; i++)
        policy.rows[i] = (PolicyRow){.treatment = TREAT_RUN, .weight = 100};
    const char *name = basename(path), *dot = strrchr(name, '.');
    snprintf(policy.name, sizeof(policy.name), "%.*s", (int)(dot ? (size_t)(dot - name) : strlen(name)),
             name);

    int r = ini_read(path, text, size, read_entry, &policy, error);
    if (r < 0)
        return r;
    if (!policy.order)
        return error_set(error, EINVAL, "%s: [policy] needs an order, such as \"order = priority\"", path);
    for (size_t i = 0; policy.order->parameters && policy.order->parameters[i].key; i++)
        policy.parameters[i] = policy.order->parameters[i].initial;
    r = ini_read(path, text, size, read_parameter, &policy, error);
    if (r < 0)
        return r;
    *ret = policy;
    return 0;
}
