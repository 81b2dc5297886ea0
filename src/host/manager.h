/* Calls to the systemd manager of this process's own user: the system's for root, and otherwise the user's.
 * Only the last three wait for an answer. */
#pragma once

#include <systemd/sd-bus.h>

#include "base/error.h"
#include "base/strv.h"

/* What systemd says of a unit. */
typedef struct UnitFacts {
    char *id, *load_state, *active_state, *freezer_state;
    char *control_group; /* from the root of the hierarchy; empty while it has none */
    char *bus_name;
    Strv names, triggered_by;
    Strv required_by, wanted_by, before;
    uint64_t weight; /* UINT64_MAX if none is set */
    uint64_t watchdog_usec;
    uint32_t job; /* that systemd has queued for it, or 0 */
    bool default_dependencies;
} UnitFacts;

void unit_facts_clear(UnitFacts *facts);
/* Adds the dictionary of properties that comes next in the message. */
int unit_facts_read(UnitFacts *facts, sd_bus_message *message);
bool unit_is_loaded(const UnitFacts *facts);
bool unit_is_active(const UnitFacts *facts);
/* Also while it is on its way there. */
bool unit_is_frozen(const UnitFacts *facts);
bool unit_has_socket(const UnitFacts *facts);
/* Its folder in cgroup v2, for the caller to close. -ENOENT if it has none. */
int unit_open_cgroup(const UnitFacts *facts);
/* Refuses a unit that must not be frozen. */
int unit_check_adoptable(const UnitFacts *facts, pid_t keeper, Error *error);

typedef enum UnitStep {
    STEP_NONE,
    STEP_READ,
    STEP_WEIGH,
    STEP_FREEZE,
    STEP_THAW,
    STEP_STOP,
} UnitStep;

/* The loop may be NULL. */
int manager_open(sd_event *event, sd_bus **ret);
/* Whether it is outside this PID namespace, so that our PIDs mean other processes to it. */
bool manager_is_outside(void);
/* The handler gets the unit's PropertiesChanged signals. Anybody on the bus can forge one. */
int manager_watch(sd_bus *bus, const char *unit, sd_bus_message_handler_t handler, void *userdata,
                  sd_bus_slot **ret);
/* The weight is for STEP_WEIGH. */
int manager_begin(sd_bus *bus, const char *unit, UnitStep step, uint64_t weight,
                  sd_bus_message_handler_t handler, void *userdata, sd_bus_slot **ret);
/* Thaws the unit and gives it that weight. One that is gone needs neither. If the manager is shutting down,
 * it also stops one that was frozen, which systemd may have given up on. */
int manager_let_go(sd_bus *bus, const char *unit, uint64_t weight, Error *error);
/* Thaws a unit that was frozen without systemd's knowledge, and leaves one that systemd froze. */
int manager_wake(sd_bus *bus, const char *unit, Error *error);
/* Begins a restart of the service whose main process that is. -ESRCH if there is none. */
int manager_restart_service_of(pid_t pid);
