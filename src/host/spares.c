#include "host/spares.h"

#include "base/memory.h"
#include "host/cgroup_private.h"
#include "host/cgroupfs.h"

static CgroupName spare_name(size_t place) {
    CgroupName name;
    snprintf(name.text, sizeof(name.text), "spare.%zu", place);
    return name;
}

static size_t find(const Spares *spares, SpareState state) {
    size_t place = 0;
    while (place < SPARES_MAX && spares->states[place] != state)
        place++;
    return place;
}

/* A group that this misses is made or removed in the usual way. */
static void rename_groups(const Cgroup *cgroup, CgroupName from, CgroupName to) {
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_JOB_COUNT; hierarchy++) {
        int parent_fd = cgroup_v1_parent_fd(cgroup, hierarchy);
        if (parent_fd >= 0 && hierarchy != HIERARCHY_MEMORY)
            renameat(parent_fd, from.text, parent_fd, to.text);
    }
}

bool spares_keep(Spares *spares, const Cgroup *cgroup, AttemptId id) {
    size_t place = find(spares, SPARE_ABSENT);
    if (place == SPARES_MAX || !cgroup->is_plain)
        return false;
    rename_groups(cgroup, cgroup->name, spare_name(place));
    spares->states[place] = SPARE_WAITING;
    spares->former[place] = id;
    return true;
}

void spares_release(Spares *spares, AttemptId id) {
    for (size_t place = 0; place < SPARES_MAX; place++)
        if (spares->states[place] == SPARE_WAITING && attempt_id_compare(&spares->former[place], &id) == 0)
            spares->states[place] = SPARE_READY;
}

bool spares_take(Spares *spares, const Cgroup *cgroup) {
    size_t place = find(spares, SPARE_READY);
    if (place == SPARES_MAX || !cgroup->is_plain)
        return false;
    spares->states[place] = SPARE_ABSENT;
    rename_groups(cgroup, spare_name(place), cgroup->name);
    return true;
}

void spares_remove(Spares *spares, const Tree *tree) {
    for (Hierarchy hierarchy = HIERARCHY_CPU; hierarchy < HIERARCHY_JOB_COUNT; hierarchy++)
        for (size_t place = 0; tree_fd(tree, hierarchy) >= 0 && place < SPARES_MAX; place++)
            cgroupfs_remove(tree_fd(tree, hierarchy), spare_name(place).text);
    *spares = (Spares){};
}
