#include "host/manager.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/vfs.h>
#include <systemd/sd-login.h>

#include "base/memory.h"
#include "base/time.h"
#include "format/unit_name.h"
#include "host/cgroupfs.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define PROPERTIES "org.freedesktop.DBus.Properties"
#define CALL_PATIENCE_USEC (10 * USEC_PER_SEC)
#define THAW_TRIES 10

void unit_facts_clear(UnitFacts *facts) {
    free(facts->id);
    free(facts->load_state);
    free(facts->active_state);
    free(facts->freezer_state);
    free(facts->control_group);
    free(facts->bus_name);
    strv_clear(&facts->names);
    strv_clear(&facts->triggered_by);
    strv_clear(&facts->required_by);
    strv_clear(&facts->wanted_by);
    strv_clear(&facts->before);
    *facts = (UnitFacts){};
}

static int read_text(sd_bus_message *message, char **field) {
    const char *text;
    int r = sd_bus_message_read(message, "v", "s", &text);
    if (r < 0)
        return r;
    free(*field);
    *field = string_copy(text);
    return 0;
}

static int read_names(sd_bus_message *message, Strv *names) {
    int r;
    if ((r = sd_bus_message_enter_container(message, 'v', "as")) < 0 ||
        (r = sd_bus_message_enter_container(message, 'a', "s")) < 0)
        return r;
    for (const char *name; (r = sd_bus_message_read(message, "s", &name)) > 0;)
        strv_push(names, name);
    if (r < 0 || (r = sd_bus_message_exit_container(message)) < 0)
        return r;
    return sd_bus_message_exit_container(message);
}

static int read_property(UnitFacts *facts, const char *key, sd_bus_message *message) {
    const struct {
        const char *key;
        char **text;
        Strv *names;
        uint64_t *number;
    } fields[] = {
        {"Id", &facts->id},
        {"LoadState", &facts->load_state},
        {"ActiveState", &facts->active_state},
        {"FreezerState", &facts->freezer_state},
        {"ControlGroup", &facts->control_group},
        {"BusName", &facts->bus_name},
        {"TriggeredBy", .names = &facts->triggered_by},
        {"Names", .names = &facts->names},
        {"RequiredBy", .names = &facts->required_by},
        {"BoundBy", .names = &facts->required_by},
        {"WantedBy", .names = &facts->wanted_by},
        {"Before", .names = &facts->before},
        {"CPUWeight", .number = &facts->weight},
        {"WatchdogUSec", .number = &facts->watchdog_usec},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (!streq(key, fields[i].key))
            continue;
        if (fields[i].number)
            return sd_bus_message_read(message, "v", "t", fields[i].number);
        return fields[i].text ? read_text(message, fields[i].text) : read_names(message, fields[i].names);
    }
    if (streq(key, "Job"))
        return sd_bus_message_read(message, "v", "(uo)", &facts->job, NULL);
    if (!streq(key, "DefaultDependencies"))
        return sd_bus_message_skip(message, "v");
    int value = 0, r = sd_bus_message_read(message, "v", "b", &value);
    facts->default_dependencies = value;
    return r;
}

int unit_facts_read(UnitFacts *facts, sd_bus_message *message) {
    int r = sd_bus_message_enter_container(message, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
        const char *key;
        if ((r = sd_bus_message_read(message, "s", &key)) >= 0 &&
            (r = read_property(facts, key, message)) >= 0)
            r = sd_bus_message_exit_container(message);
    }
    return r;
}

bool unit_is_loaded(const UnitFacts *facts) {
    return streq(facts->load_state ?: "", "loaded");
}

bool unit_is_active(const UnitFacts *facts) {
    return streq(facts->active_state ?: "", "active");
}

bool unit_is_frozen(const UnitFacts *facts) {
    return streq(facts->freezer_state ?: "", "frozen") || streq(facts->freezer_state ?: "", "freezing");
}

int unit_open_cgroup(const UnitFacts *facts) {
    const char *group = facts->control_group ?: "";
    if (group[0] != '/' || !group[1])
        return -ENOENT;
    struct statfs top;
    bool is_pure = statfs("/sys/fs/cgroup", &top) == 0 && top.f_type == CGROUP2_SUPER_MAGIC;
    CLEANUP(freep) char *path = string_format("/sys/fs/cgroup%s%s", is_pure ? "" : "/unified", group);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

static const char *find_name(const Strv *names, bool (*test)(const char *name)) {
    for (size_t i = 0; i < names->count; i++)
        if (test(names->items[i]))
            return names->items[i];
    return NULL;
}

bool unit_has_socket(const UnitFacts *facts) {
    return find_name(&facts->triggered_by, unit_name_is_socket);
}

static bool holds_process(const UnitFacts *facts, pid_t pid) {
    CLEANUP(freep) char *unit = NULL;
    return (geteuid() == 0 ? sd_pid_get_unit : sd_pid_get_user_unit)(pid, &unit) >= 0 &&
           streq(unit, facts->id);
}

int unit_check_adoptable(const UnitFacts *facts, pid_t keeper, Error *error) {
    const char *id = facts->id, *other = find_name(&facts->names, unit_name_is_vital);
    if (other)
        return error_set(error, EPERM, "nigh or the host depends on %s", other);
    if (holds_process(facts, getpid()) || holds_process(facts, keeper))
        return error_set(error, EPERM, "nigh itself runs in %s", id);
    other = find_name(&facts->required_by, unit_name_is_vital)
                ?: find_name(&facts->required_by, unit_name_is_base_target)
                ?: find_name(&facts->wanted_by, unit_name_is_base_target)
                ?: find_name(&facts->before, unit_name_is_base_target);
    if (other)
        return error_set(error, EPERM, "the host depends on %s, through %s", id, other);
    /* Whatever sysinit.target waits for, however indirectly, must have this setting. */
    if (!facts->default_dependencies)
        return error_set(error, EPERM, "the host may depend on %s, which has DefaultDependencies=no", id);
    if (facts->watchdog_usec != 0 && facts->watchdog_usec != UINT64_MAX)
        return error_set(error, EINVAL, "%s has WatchdogSec=, so systemd would kill it while it is frozen",
                         id);
    return 0;
}

int manager_open(sd_event *event, sd_bus **ret) {
    CLEANUP(sd_bus_unrefp) sd_bus *bus = NULL;
    int r = geteuid() == 0 ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus);
    if (r >= 0 && event)
        r = sd_bus_attach_event(bus, event, SD_EVENT_PRIORITY_NORMAL);
    if (r >= 0 && event)
        r = sd_bus_call_method_async(bus, NULL, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager", "Subscribe", NULL,
                                     NULL, NULL);
    if (r < 0) {
        sd_bus_close(bus);
        return r;
    }
    *ret = TAKE(bus);
    return 0;
}

bool manager_is_outside(void) {
    CLEANUP(sd_bus_close_unrefp) sd_bus *bus = NULL;
    struct ucred peer;
    return manager_open(NULL, &bus) >= 0 &&
           getsockopt(sd_bus_get_fd(bus), SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) == 0 &&
           peer.pid == 0;
}

int manager_watch(sd_bus *bus, const char *unit, sd_bus_message_handler_t handler, void *userdata,
                  sd_bus_slot **ret) {
    CLEANUP(freep) char *path = NULL;
    int r = sd_bus_path_encode(SYSTEMD_PATH "/unit", unit, &path);
    return r < 0 ? r
                 : sd_bus_match_signal_async(bus, ret, SYSTEMD, path, PROPERTIES, "PropertiesChanged",
                                             handler, NULL, userdata);
}

static int compose_read(sd_bus *bus, const char *unit, sd_bus_message **message) {
    CLEANUP(freep) char *path = NULL;
    int r = sd_bus_path_encode(SYSTEMD_PATH "/unit", unit, &path);
    if (r >= 0)
        r = sd_bus_message_new_method_call(bus, message, SYSTEMD, path, PROPERTIES, "GetAll");
    return r < 0 ? r : sd_bus_message_append(*message, "s", "");
}

/* The message is the caller's to free, after a failure too. */
static int compose(sd_bus *bus, const char *unit, UnitStep step, uint64_t weight, sd_bus_message **message) {
    static const char *const members[] = {[STEP_WEIGH] = "SetUnitProperties",
                                          [STEP_FREEZE] = "FreezeUnit",
                                          [STEP_THAW] = "ThawUnit",
                                          [STEP_STOP] = "StopUnit"};
    if (step == STEP_READ)
        return compose_read(bus, unit, message);
    int r = sd_bus_message_new_method_call(bus, message, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager",
                                           members[step]);
    if (r >= 0)
        r = sd_bus_message_append(*message, "s", unit);
    if (r >= 0 && step == STEP_WEIGH)
        r = sd_bus_message_append(*message, "ba(sv)", true, 1, "CPUWeight", "t", weight);
    if (r >= 0 && step == STEP_STOP)
        r = sd_bus_message_append(*message, "s", "replace");
    return r;
}

int manager_begin(sd_bus *bus, const char *unit, UnitStep step, uint64_t weight,
                  sd_bus_message_handler_t handler, void *userdata, sd_bus_slot **ret) {
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    int r = compose(bus, unit, step, weight, &message);
    return r < 0 ? r : sd_bus_call_async(bus, ret, message, handler, userdata, CALL_PATIENCE_USEC);
}

/* A read adds to the facts. */
static int take_step(sd_bus *bus, const char *unit, UnitStep step, uint64_t weight, UnitFacts *facts,
                     Error *error) {
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL, *reply = NULL;
    CLEANUP(sd_bus_error_free) sd_bus_error failure = SD_BUS_ERROR_NULL;
    int r = compose(bus, unit, step, weight, &message);
    if (r >= 0)
        r = sd_bus_call(bus, message, CALL_PATIENCE_USEC, &failure, &reply);
    if (r >= 0 && step == STEP_READ)
        r = unit_facts_read(facts, reply);
    return r < 0 ? error_set(error, -r, "%s", failure.message ?: strerror(-r)) : 0;
}

static bool is_shutting_down(sd_bus *bus) {
    CLEANUP(freep) char *state = NULL;
    return sd_bus_get_property_string(bus, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager", "SystemState", NULL,
                                      &state) >= 0 &&
           streq(state, "stopping");
}

static int read_afresh(sd_bus *bus, const char *unit, UnitFacts *facts, Error *error) {
    unit_facts_clear(facts);
    return take_step(bus, unit, STEP_READ, 0, facts, error);
}

static bool needs_thaw(const UnitFacts *facts) {
    return unit_is_frozen(facts) && unit_is_active(facts);
}

/* systemd refuses a thaw while a freeze is under way or the unit has a job. At shutdown that job is a stop,
 * which may wait for long and then fails on a frozen unit, so in the end it is cancelled. */
static int thaw(sd_bus *bus, const char *unit, bool shutting_down, UnitFacts *facts, Error *error) {
    for (int tries = 1; needs_thaw(facts); tries++) {
        if (shutting_down && facts->job != 0 && tries == THAW_TRIES)
            sd_bus_call_method(bus, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager", "CancelJob", NULL, NULL, "u",
                               facts->job);
        int r = take_step(bus, unit, STEP_THAW, 0, NULL, error);
        if (r >= 0 || r == -ETIMEDOUT || tries == THAW_TRIES)
            return r;
        usleep(100 * USEC_PER_MSEC);
        if ((r = read_afresh(bus, unit, facts, error)) < 0)
            return r;
    }
    return 0;
}

int manager_let_go(sd_bus *bus, const char *unit, uint64_t weight, Error *error) {
    CLEANUP(unit_facts_clear) UnitFacts facts = {};
    int r = read_afresh(bus, unit, &facts, error);
    if (r < 0)
        return r;
    bool must_stop = needs_thaw(&facts) && is_shutting_down(bus);
    r = thaw(bus, unit, must_stop, &facts, error);
    if (r >= 0 && must_stop)
        return unit_is_active(&facts) ? take_step(bus, unit, STEP_STOP, 0, NULL, error) : 0;
    if (r >= 0 && unit_is_loaded(&facts) && facts.weight != weight)
        r = take_step(bus, unit, STEP_WEIGH, weight, NULL, error);
    return r;
}

int manager_wake(sd_bus *bus, const char *unit, Error *error) {
    CLEANUP(unit_facts_clear) UnitFacts facts = {};
    int r = read_afresh(bus, unit, &facts, error);
    if (r < 0 || unit_is_frozen(&facts))
        return r;
    CLEANUP(closep) int fd = unit_open_cgroup(&facts);
    r = fd < 0 ? fd : cgroupfs_write(fd, ".", "cgroup.freeze", "0");
    return r < 0 && r != -ENOENT ? error_errno(error, r, "cannot thaw its cgroup") : 0;
}

int manager_restart_service_of(pid_t pid) {
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    const char *path = NULL;
    uint32_t main_pid = 0;
    if (manager_is_outside())
        return -ESRCH;
    int r;
    if ((r = manager_open(NULL, &bus)) < 0 ||
        (r = sd_bus_call_method(bus, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager", "GetUnitByPID", NULL, &reply,
                                "u", (uint32_t)pid)) < 0 ||
        (r = sd_bus_message_read(reply, "o", &path)) < 0)
        return r;
    if (sd_bus_get_property_trivial(bus, SYSTEMD, path, SYSTEMD ".Service", "MainPID", NULL, 'u', &main_pid) <
            0 ||
        pid <= 0 || main_pid != (uint32_t)pid)
        return -ESRCH;
    return sd_bus_call_method(bus, SYSTEMD, path, SYSTEMD ".Unit", "Restart", NULL, NULL, "s", "replace");
}
