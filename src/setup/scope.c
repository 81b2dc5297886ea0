#include "setup/scope.h"

#include <fnmatch.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-login.h>

#include "base/memory.h"
#include "base/time.h"
#include "host/manager.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define PATIENCE_USEC (20 * USEC_PER_SEC)
#define RETRY_USEC 5000

static int open_manager(bool of_user, sd_bus **ret) {
    return of_user ? sd_bus_open_user(ret) : sd_bus_open_system(ret);
}

/* The innermost one: user@.service is delegated too, but to the user's manager. NULL outside any. */
static char *unit_of(pid_t pid, bool *ret_of_user) {
    char *unit = NULL;
    *ret_of_user = sd_pid_get_user_unit(pid, &unit) >= 0;
    if (!*ret_of_user)
        sd_pid_get_unit(pid, &unit);
    return unit;
}

/* The manager is asked, since a user's does not mark the cgroups that it delegates. */
static bool is_delegated(pid_t keeper) {
    bool of_user;
    CLEANUP(freep) char *unit = unit_of(keeper, &of_user), *path = NULL;
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    if (!unit || open_manager(of_user, &bus) < 0 || sd_bus_path_encode(SYSTEMD_PATH "/unit", unit, &path) < 0)
        return false;
    const char *interface = fnmatch("*.scope", unit, 0) == 0 ? SYSTEMD ".Scope" : SYSTEMD ".Service";
    int delegated = false;
    sd_bus_get_property_trivial(bus, SYSTEMD, path, interface, "Delegate", NULL, 'b', &delegated);
    return delegated;
}

static int request_scope(pid_t keeper, const char *name, sd_bus_error *failure) {
    CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
    int r = open_manager(geteuid() != 0, &bus);
    if (r < 0)
        return r;
    return sd_bus_call_method(bus, SYSTEMD, SYSTEMD_PATH, SYSTEMD ".Manager", "StartTransientUnit", failure,
                              NULL, "ssa(sv)a(sa(sv))", name, "fail", 6, "Description", "s",
                              "nigh's running jobs", "PIDs", "au", 1, (uint32_t)keeper, "Delegate", "b", 1,
                              "Slice", "s", "nigh.slice", "TasksMax", "t", UINT64_MAX, "CollectMode", "s",
                              "inactive-or-failed", 0);
}

/* The manager answers before it has moved the process. */
static int await_scope(pid_t keeper, const char *name) {
    usec_t deadline = clock_usec(CLOCK_MONOTONIC) + PATIENCE_USEC;
    for (; clock_usec(CLOCK_MONOTONIC) < deadline; usleep(RETRY_USEC)) {
        bool of_user;
        CLEANUP(freep) char *unit = unit_of(keeper, &of_user);
        if (unit && streq(unit, name))
            return 0;
    }
    return -ETIMEDOUT;
}

int scope_ensure(pid_t keeper, bool cgroup_is_writable, Error *error) {
    /* The cgroups are this host's systemd's, whichever bus the agent was told to serve. */
    unsetenv("DBUS_SYSTEM_BUS_ADDRESS");
    if (sd_booted() <= 0 || manager_is_outside() || (cgroup_is_writable && is_delegated(keeper)))
        return 0;
    CLEANUP(freep) char *name = string_format("nigh-keeper-%d.scope", keeper);
    CLEANUP(sd_bus_error_free) sd_bus_error failure = SD_BUS_ERROR_NULL;
    int r = request_scope(keeper, name, &failure);
    if (r >= 0)
        r = await_scope(keeper, name);
    if (r >= 0)
        return 0;
    return error_set(error, -r, "cannot get a cgroup from systemd (%s): %s",
                     failure.message
                         ?: r == -ENOMEDIUM ? "this session has no user manager"
                                            : strerror(-r),
                     geteuid() == 0 ? "start the system bus, or run `systemctl start nighd`"
                                    : "run nighd as root, or from a login with a user bus, where "
                                      "`systemctl --user start nighd` works too");
}
