#include "agent/jobs/admit.h"

#include <inttypes.h>

#include "agent/context/subject_facts.h"
#include "agent/exec/keeper.h"
#include "agent/exec/resources.h"
#include "agent/fleet/venue.h"
#include "agent/helpers/output_files.h"
#include "format/condition.h"
#include "format/units.h"

/* Hardly a program starts in less, so whoever asks for it has most likely left out the unit. */
#define MEMORY_BYTES_LEAST (INT64_C(1) << 20)

/* The value that was given, else the default, else the most that is allowed. In each, 0 is none. */
static int64_t with_default(int64_t given, int64_t initial, int64_t most) {
    return given ?: initial > 0 && (most == 0 || initial < most) ? initial : most;
}

static int admit_host(const Agent *agent, const Spec *spec, Error *error) {
    if (venue_is_elsewhere(agent, spec))
        return error_set(error, EINVAL, "host: %s",
                         agent->is_in_fleet
                             ? "`nigh run`, triggers, workflows and local jobs stay on this host; only `nigh "
                               "submit` and templates can send a new job to another"
                             : "this host is in no fleet; see `nigh help fleet`");
    if (spec->cpus > agent->core->slots)
        return error_set(error, EINVAL, "cpus: the job wants %" PRId64 " slots, and the agent has %" PRIu32,
                         spec->cpus, agent->core->slots);
    return 0;
}

static int admit_slots(const UserLimits *limits, const Spec *spec, Error *error) {
    if (limits->slots_max > 0 && spec->cpus > limits->slots_max)
        return error_set(error, EDQUOT, "cpus: the job wants %" PRId64 " slots, and you may hold %" PRId64,
                         spec->cpus, limits->slots_max);
    return 0;
}

static int check_memory(const UserLimits *limits, const Spec *spec, Error *error) {
    if (spec->memory_bytes > 0 && spec->memory_bytes < MEMORY_BYTES_LEAST)
        return error_set(
            error, EINVAL,
            "memory: %" PRId64
            " bytes is too little to start a program; give at least 1M, with a unit such as M or G",
            spec->memory_bytes);
    if (limits->memory_max_bytes > 0 && spec->memory_bytes > limits->memory_max_bytes)
        return error_set(error, EDQUOT, "memory: the job wants %s, and your jobs may have %s together",
                         format_size(spec->memory_bytes).text, format_size(limits->memory_max_bytes).text);
    return 0;
}

static int admit_memory(const Agent *agent, const UserLimits *limits, Spec *spec, Error *error) {
    int64_t host_bytes = agent->core->memory.capacity;
    int64_t bytes = with_default(spec->memory_bytes, limits->memory_default_bytes, limits->memory_max_bytes);
    if (bytes == 0)
        return 0;
    bool enforced = tree_info(keeper_link_info(agent->keeper)->tree)->memory;
    if (spec->memory_bytes > 0 && !enforced)
        return error_set(error, EINVAL, "memory: the agent has no memory controller; see `nigh doctor`");
    if (spec->memory_bytes > host_bytes)
        return error_set(error, EINVAL, "memory: the job wants %s, and the agent has %s for all jobs",
                         format_size(spec->memory_bytes).text, format_size(host_bytes).text);
    spec->memory_bytes = enforced ? MIN(bytes, host_bytes) : 0;
    return 0;
}

static int admit_pool(const Core *core, const Spec *spec, Error *error) {
    if (spec->pool && core_find_pool(core, spec->pool) == 0)
        return error_set(error, EINVAL, "pool: there is no pool \"%s\"; `nigh pool list` shows them",
                         format_excerpt(spec->pool).text);
    for (const Pool *pool = core->pools; pool < core->pools + core->pool_count; pool++) {
        if (spec->pool && !streq(spec->pool, pool->terms.name))
            continue;
        if (spec->pool && pool->terms.reserve)
            return error_set(error, EINVAL,
                             "pool: %s is a reserve, for jobs that are in when the other pools are full",
                             spec->pool);
        if (!pool->terms.reserve && pool_takes(core, pool, spec->cpus, spec->memory_bytes))
            return 0;
    }
    return error_set(error, EINVAL, "the job wants more slots or memory than %s has; see `nigh pool list`",
                     spec->pool ?: "any one pool");
}

static int admit_terms(const UserLimits *limits, Spec *spec, Error *error) {
    if (limits->timeout_max_usec > 0 && spec->timeout_usec > limits->timeout_max_usec)
        return error_set(error, EDQUOT, "timeout: your jobs may run for at most %s",
                         format_duration(limits->timeout_max_usec).text);
    if (spec->priority != 0 && spec->priority > limits->priority_max)
        return error_set(error, EDQUOT, "priority: yours may be at most %" PRId64, limits->priority_max);
    if (spec->service)
        return 0;
    spec->timeout_usec =
        with_default(spec->timeout_usec, limits->timeout_default_usec, limits->timeout_max_usec);
    spec->priority = MIN(spec->priority, limits->priority_max);
    return 0;
}

static int admit_conditions(const Agent *agent, uid_t uid, Spec *spec, Error *error) {
    usec_t now = clock_usec(CLOCK_REALTIME);
    spec_pin_times(spec, now);
    for (size_t i = 0; i < spec->when.count; i++) {
        CLEANUP(condition_clear) Condition condition = {};
        int r = condition_parse(spec->when.items[i], now, &condition, error);
        if (r >= 0 && condition.dimension == DIMENSION_TIME && condition.until <= now)
            r = error_set(error, EINVAL, "the time ended at %s", format_timestamp(condition.until).text);
        if (r >= 0 && condition.dimension == DIMENSION_BESIDE)
            r = subject_check_room(agent, uid, condition.text, error);
        if (r < 0)
            return error_prefix(error, r, "when");
        spec->subject = spec->subject ?: string_copy(SPEC_OWN_SUBJECT);
    }
    return 0;
}

static int admit_warning(const Spec *spec, Error *error) {
    TimeoutSignal warning = {};
    if (!spec->timeout_signal || timeout_signal_parse(spec->timeout_signal, &warning, error) < 0)
        return spec->timeout_signal ? -EINVAL : 0;
    if (spec->timeout_usec == 0)
        return error_set(error, EINVAL, "--timeout-signal needs a --timeout");
    if (warning.before_usec >= spec->timeout_usec)
        return error_set(error, EINVAL, "--timeout-signal: %s before a timeout of %s is not after the start",
                         format_duration(warning.before_usec).text, format_duration(spec->timeout_usec).text);
    return 0;
}

static int admit_keeper(const Agent *agent, const Spec *spec, Error *error) {
    const char *lack = spec->input ? "stdin: the keeper is too old to give a job input"
                       : spec->output || spec->error
                           ? "the keeper is too old to send a job's output to a file"
                       : spec->timeout_signal ? "--timeout-signal: the keeper is too old to send it"
                                              : NULL;
    if (lack && keeper_is_first_release(agent))
        return error_set(error, EOPNOTSUPP, "%s: %s", lack, keeper_upgrade_advice(agent) ?: "restart it");
    return 0;
}

/* What holds wherever the job runs. */
static int admit_anywhere(const Agent *agent, uid_t uid, Spec *spec, Error *error) {
    const UserLimits *limits = agent_limits(agent, uid);
    if (spec->notify_on && !spec->notify)
        return error_set(error, EINVAL, "--notify-on needs a --notify command");
    int r;
    if ((r = admit_slots(limits, spec, error)) < 0 || (r = check_memory(limits, spec, error)) < 0 ||
        (r = admit_terms(limits, spec, error)) < 0 || (r = output_files_admit(spec, error)) < 0 ||
        (r = admit_warning(spec, error)) < 0 || (r = admit_conditions(agent, uid, spec, error)) < 0)
        return r;
    return spec->subject ? subject_check_room(agent, uid, spec->subject, error) : 0;
}

static int admit(const Agent *agent, uid_t uid, Spec *spec, Error *error) {
    int r;
    if ((r = admit_host(agent, spec, error)) < 0 || (r = admit_anywhere(agent, uid, spec, error)) < 0 ||
        (r = admit_memory(agent, agent_limits(agent, uid), spec, error)) < 0 ||
        (r = admit_pool(agent->core, spec, error)) < 0 || (r = resources_admit(agent, spec, error)) < 0)
        return r;
    output_files_pin_host(spec);
    return admit_keeper(agent, spec, error);
}

int admit_for_fleet(const Agent *agent, uid_t uid, Spec *spec, int64_t memory_bytes, Error *error) {
    const UserLimits *limits = agent_limits(agent, uid);
    int r = admit_anywhere(agent, uid, spec, error);
    if (r >= 0 && spec->memory_bytes == 0)
        spec->memory_bytes =
            MIN(with_default(0, limits->memory_default_bytes, limits->memory_max_bytes), memory_bytes);
    return r;
}

int admit_spec(const Agent *agent, uid_t uid, Spec *spec, Error *error) {
    if (spec->service)
        return error_set(error, EINVAL, "only `nigh service add` makes a service");
    return admit(agent, uid, spec, error);
}

int admit_service(const Agent *agent, uid_t uid, Spec *spec, Error *error) {
    if (keeper_is_first_release(agent))
        return error_set(error, EOPNOTSUPP, "the keeper is too old to run a service: %s",
                         keeper_upgrade_advice(agent) ?: "restart it");
    spec->name = spec->name ?: string_copy(spec->service);
    spec->idle_usec = spec->idle_usec ?: SERVICE_IDLE_USEC;
    int r = subject_check_room(agent, uid, spec->subject ?: spec->service, error);
    return r < 0 ? r : admit(agent, uid, spec, error);
}

int admitted_line(const Spec *spec, char **ret, Error *error) {
    json_auto_t *object = spec_to_json(spec);
    CLEANUP(freep) char *line = json_print(object);
    if (strlen(line) > SPEC_LINE_MAX)
        return error_set(error, E2BIG, "a job cannot be larger than %s", format_size(SPEC_LINE_MAX).text);
    *ret = TAKE(line);
    return 0;
}
