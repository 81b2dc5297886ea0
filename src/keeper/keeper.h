/* The parent of all jobs: one thread and one event loop, which outlive any agent. It links nothing but libc,
 * since each of its mappings makes the start of every job slower. */
#pragma once

#include <sys/resource.h>

#include "base/list.h"
#include "host/channel.h"
#include "host/spares.h"
#include "keeper/cgroup_root.h"
#include "keeper/devices.h"
#include "keeper/fence.h"
#include "keeper/log_space.h"
#include "keeper/loop.h"
#include "keeper/probes.h"
#include "keeper/sleepers.h"

typedef struct KeeperSettings {
    const char *state_dir;
    usec_t (*clock)(void);
    bool probes;
    usec_t thaw_after_usec; /* of an agent's absence */
    bool detached;          /* it logs to keeper.log */
    pid_t starter;          /* the agent that started it, or 0 */
    char *const *arguments; /* that said all this, for a successor */
} KeeperSettings;

typedef struct Handover Handover;

typedef struct Keeper {
    KeeperSettings settings;
    uint64_t instance;
    struct rlimit first_file_limit;
    int state_fd, lock_fd, logs_fd, null_fd, listen_fd, signal_fd, inotify_fd;
    bool locked, quitting;
    bool lacks_report_pipes; /* one could not be made, and the log has said so */

    Loop loop;
    Watch listener, agent_watch, signal_watch, lock_watch;
    Timer listen_timer, idle_timer, spares_timer, thaw_timer, quit_timer;
    Channel *agent; /* NULL between agents */

    CgroupRoot root;
    CgroupRoot former_root; /* an earlier keeper's, until what it left there is gone */
    Spares spares;
    LogSpace log_space;
    Probes probes;
    Error probes_error;
    Sleepers sleepers;
    Devices devices;
    Fence fence;

    List ports;
    List runs;
    void *index; /* of the runs, for tsearch() */
    size_t unended, unended_lost, unended_helpers;
} Keeper;

/* keeper_close() must follow, even after a failure. */
int keeper_open(Keeper *keeper, const KeeperSettings *settings, Error *error);
/* In its place, for a keeper that has replaced its program. */
int keeper_resume(Keeper *keeper, const KeeperSettings *settings, Handover *handover, Error *error);
void keeper_close(Keeper *keeper);

/* Kills the jobs, and ends the event loop when they are gone. */
void keeper_quit(Keeper *keeper);
/* Does nothing between agents: the next one gets a report on every run. */
void keeper_tell(Keeper *keeper, Message message);
/* While none is there, the time until frozen jobs are thawed runs. */
void keeper_set_attended(Keeper *keeper, bool attended);
void keeper_run_ended(Keeper *keeper, AttemptId id, bool lost);
/* Keeps the v1 groups of an attempt that has ended, for a moment, if another can use them. */
void keeper_spare(Keeper *keeper, const Cgroup *cgroup, AttemptId id);
/* Starts keeper.log afresh if it has grown too long. */
void keeper_trim_log(const Keeper *keeper);
