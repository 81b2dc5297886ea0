#include "agent/fleet/venue.h"

#include <inttypes.h>

#include "agent/fleet/link.h"
#include "agent/fleet/users.h"
#include "base/paths.h"
#include "format/array.h"
#include "format/condition.h"
#include "format/id_range.h"
#include "format/shared_directories.h"
#include "format/units.h"
#include "store/workflows.h"

/* It comes to a host in a sync, which has to end well within the lease. */
#define INPUT_TRAVEL_BYTES_MAX ((size_t)8 << 20)

static bool reads_calendar(const Spec *spec) {
    for (size_t i = 0; i < spec->when.count; i++) {
        CLEANUP(condition_clear) Condition condition = {};
        if (condition_parse(spec->when.items[i], clock_usec(CLOCK_REALTIME), &condition, &(Error){}) >= 0 &&
            condition.dimension == DIMENSION_CALENDAR)
            return true;
    }
    return false;
}

/* 0 if it names none. */
static JobId first_local(const Earlier *earlier) {
    for (size_t i = 0; i < earlier->ids.count; i++)
        if (!id_is_fleets(earlier->ids.items[i]))
            return earlier->ids.items[i];
    for (size_t i = 0; i < earlier->names.count; i++) {
        const char *name = earlier->names.items[i];
        IdRange range = {};
        int64_t id = 0;
        if (id_range_is(name))
            id_range_parse(name, &range, &(Error){});
        else if (parse_integer(name, 1, JOB_ID_MAX, &id, &(Error){}) >= 0)
            range.first = (JobId)id;
        else if (!task_name_parse(name, &range.first, &(const char *){0}))
            continue;
        if (range.first > 0 && !id_is_fleets(range.first))
            return range.first;
    }
    return 0;
}

static char *local_dependency(const Spec *spec) {
    JobId id = first_local(&spec->after_each);
    for (Dependency kind = 0; id == 0 && kind < DEPENDENCY_COUNT; kind++)
        id = first_local(&spec->after[kind]);
    return id > 0 ? string_format("it comes after job %" PRIu64 ", which is not the fleet's", id) : NULL;
}

static char *unshared(const Agent *agent, const char *what, const char *folder, const char *path) {
    CLEANUP(freep) char *whole = path_resolve(folder, path);
    return streq(whole, "/dev/null") || shared_directories_hold(&agent->config.shared_directories, whole)
               ? NULL
               : string_format("%s %s is not in shared-directories", what, format_excerpt(whole).text);
}

static char *unshared_path(const Agent *agent, const Spec *spec, const Origin *origin) {
    char *obstacle = unshared(agent, "its directory", origin->directory, NULL);
    if (obstacle)
        return obstacle;
    const struct {
        const char *what, *path;
    } files[] = {{"its directory", spec->chdir ? "." : NULL},
                 {"its input", spec->input && !streq(spec->input, SPEC_OWN_INPUT) ? spec->input : NULL},
                 {"its output", spec->output},
                 {"its error file", spec->error},
                 {"its result", spec->result}};
    CLEANUP(freep) char *directory = path_resolve(origin->directory, spec->chdir);
    for (size_t i = 0; !obstacle && i < COUNT_OF(files); i++)
        if (files[i].path)
            obstacle = unshared(agent, files[i].what, directory, i == 0 ? NULL : files[i].path);
    return obstacle;
}

static char *unfit_user(Agent *agent, uid_t uid) {
    Error error;
    return fleet_check_uid(agent, uid, &error) < 0 ? string_copy(error.message) : NULL;
}

char *venue_obstacle(Agent *agent, uid_t uid, const Spec *spec, const Origin *origin) {
    bool has_large_input = origin->input.size > INPUT_TRAVEL_BYTES_MAX ||
                           (origin->input.path && spec->input && streq(spec->input, SPEC_OWN_INPUT));
    const char *option = spec->local            ? "it has --local"
                         : spec->service        ? "it is a service"
                         : spec->pool           ? "it has --pool"
                         : reads_calendar(spec) ? "its --when reads a calendar"
                         : has_large_input      ? "its input is too large to travel with it"
                                                : NULL;
    return string_copy(option)
               ?: unfit_user(agent, uid)
               ?: local_dependency(spec)
               ?: spec->host ? NULL : unshared_path(agent, spec, origin);
}

bool venue_is_elsewhere(const Agent *agent, const Spec *spec) {
    const Membership *membership = fleet_membership(agent);
    return spec->host && (!membership || strcasecmp(spec->host, membership->host) != 0);
}

int venue_check_stay(const Agent *agent, const Spec *spec, const char *obstacle, Error *error) {
    return venue_is_elsewhere(agent, spec)
               ? error_set(error, EINVAL, "host: the job cannot leave this host: %s", obstacle)
               : 0;
}

static char *find_obstacle(Agent *agent, const StoredJob *stored) {
    if (stored->attached)
        return string_copy("it belongs to a `nigh run`");
    if (store_workflow_of_job(agent->store, stored->id) > 0)
        return string_copy("it is part of a workflow");
    CLEANUP(spec_clear) Spec spec = SPEC_INIT;
    CLEANUP(origin_clear) Origin origin = {};
    CLEANUP(freep) char *text = NULL;
    Identity identity = {};
    Error error;
    int r = store_get_origin(agent->store, stored->origin, &identity, &text);
    free(identity.groups);
    if (r < 0 || origin_parse(text, &origin, &error) < 0 ||
        spec_parse(&spec, stored->spec, strlen(stored->spec), &error) < 0)
        return NULL;
    char *obstacle = venue_obstacle(agent, stored->uid, &spec, &origin);
    return !obstacle && fleet_user_name(agent, stored->uid, &(const char *){0}, &error) == -ENOENT
               ? string_copy(error.message)
               : obstacle;
}

char *venue_explain(Agent *agent, const StoredJob *stored) {
    if (!agent->is_in_fleet || id_is_fleets(stored->id))
        return NULL;
    CLEANUP(freep) char *obstacle = find_obstacle(agent, stored);
    return string_format("It stays on this host, outside the fleet: %s.",
                         obstacle
                             ?: "a trigger started it, it is a local job's rerun, or it is older than "
                                "the sharing of its directory");
}
