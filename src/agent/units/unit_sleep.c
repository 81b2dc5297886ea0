#include "agent/units/unit_sleep.h"

#include "host/cgroupfs.h"

#define FIRST_LOOK_USEC USEC_PER_SEC

int unit_sleep_check(const UnitFacts *facts, Error *error) {
    if (facts->bus_name && *facts->bus_name)
        return error_set(error, EINVAL, "%s answers on D-Bus, where a call would not wake it", facts->id);
    CLEANUP(closep) int fd = unit_open_cgroup(facts);
    if (fd == -ENOENT)
        return error_set(error, EINVAL, "%s has no process that could sleep", facts->id);
    return fd < 0 ? error_errno(error, fd, "cannot open the cgroup of %s", facts->id) : 0;
}

void unit_sleep_follow(UnitSleep *sleep, Agent *agent, const Adoption *row, const UnitFacts *facts,
                       bool has_traffic) {
    CLEANUP(closep) int fd = unit_open_cgroup(facts);
    uint64_t id = 0;
    if (fd >= 0)
        cgroupfs_read_id(fd, ".", &id);
    if (id != sleep->cgroup_id)
        *sleep = (UnitSleep){sleeper_free(sleep->sleeper), id};
    if (id == 0 || !unit_is_active(facts) || facts->job != 0 || unit_is_frozen(facts)) {
        unit_sleep_suspend(sleep);
    } else if (!sleep->sleeper) {
        SleeperTerms terms = {.control_group = facts->control_group,
                              .cgroup_fd = fd,
                              .idle_usec = row->idle_usec,
                              .health = row->health,
                              .has_traffic = has_traffic,
                              .has_passed_socket = unit_has_socket(facts)};
        sleep->sleeper = sleeper_new(agent, &terms, NULL, NULL);
    } else if (sleep->is_suspended) {
        sleep->is_suspended = false;
        sleeper_suspend(sleep->sleeper, false);
    }
}

void unit_sleep_suspend(UnitSleep *sleep) {
    if (!sleep->sleeper || sleep->is_suspended)
        return;
    sleep->is_suspended = true;
    sleeper_suspend(sleep->sleeper, true);
}

bool unit_sleep_has_freezer(const UnitSleep *sleep) {
    return sleep->sleeper && sleeper_has_freezer(sleep->sleeper);
}

const SleeperStatus *unit_sleep_status(const UnitSleep *sleep) {
    return sleep->sleeper && !sleep->is_suspended ? sleeper_status(sleep->sleeper) : NULL;
}

/* Nothing tells a first look that found no listener from one that has yet to come. */
usec_t unit_sleep_known_at(const UnitSleep *sleep) {
    const SleeperStatus *status = unit_sleep_status(sleep);
    return status && status->state == SLEEPER_STARTING ? status->since + FIRST_LOOK_USEC : 0;
}

static const char *explain_suspension(const UnitFacts *facts) {
    if (!facts->active_state)
        return NULL;
    if (facts->job != 0)
        return "systemd is starting, stopping or reloading it.";
    if (!unit_is_active(facts))
        return "It is followed again once it runs.";
    return unit_is_frozen(facts) ? "It was frozen through systemd; `systemctl thaw` ends that." : NULL;
}

void unit_sleep_describe(const UnitSleep *sleep, const UnitFacts *facts, json_t *record, usec_t now) {
    const SleeperStatus *status = unit_sleep_status(sleep);
    CLEANUP(freep) char *reason = status ? sleeper_explain(sleep->sleeper, now) : NULL;
    json_put_bytes(record, "reason", reason ?: explain_suspension(facts));
    json_put_strv(record, "addresses", status ? sleeper_addresses(sleep->sleeper) : &(Strv){});
    json_object_set_new(record, "reclaimed", json_boolean(status && sleeper_is_reclaimed(sleep->sleeper)));
    if (!status)
        return;
    json_put_bytes(record, "proximity", proximity_names[status->proximity]);
    if (status->state == SLEEPER_ASLEEP)
        json_put_bytes(record, "state", "frozen");
}
