/* An adopted unit that sleeps when it is idle.
 *
 * The keeper freezes its cgroup without telling systemd, which would be slow to thaw it and would refuse to
 * stop it. In return it must be awake whenever systemd has work for it: a process that is born into a frozen
 * cgroup does not run, and from version 256 on systemd waits for it. */
#pragma once

#include "agent/sleep/sleeper.h"
#include "format/json.h"
#include "host/manager.h"

typedef struct UnitSleep {
    Sleeper *sleeper;   /* once the unit has been seen running, until it no longer is */
    uint64_t cgroup_id; /* that the sleeper follows; a restart makes another */
    bool is_suspended;
} UnitSleep;

/* Refuses a unit that no request could wake. */
int unit_sleep_check(const UnitFacts *facts, Error *error);

/* Takes what systemd has just said. A new sleeper begins with `has_traffic`. */
void unit_sleep_follow(UnitSleep *sleep, Agent *agent, const Adoption *row, const UnitFacts *facts,
                       bool has_traffic);
/* Wakes it, and keeps it awake until it is next followed. */
void unit_sleep_suspend(UnitSleep *sleep);
/* Whether the keeper has it frozen, or may yet freeze it. */
bool unit_sleep_has_freezer(const UnitSleep *sleep);

/* NULL unless it may sleep. */
const SleeperStatus *unit_sleep_status(const UnitSleep *sleep);
/* Until when it is worth waiting to learn what it listens on. */
usec_t unit_sleep_known_at(const UnitSleep *sleep);
/* Adds to the unit's record, and replaces its state and proximity. */
void unit_sleep_describe(const UnitSleep *sleep, const UnitFacts *facts, json_t *record, usec_t now);
