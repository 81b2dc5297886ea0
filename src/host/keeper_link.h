/* The agent's side of its connection to nigh-keeper, the parent of all jobs. Once it is open nothing here
 * blocks: requests queue until the socket takes them. Every request is safe to repeat, and one about an
 * attempt that the keeper does not hold is ignored. */
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"
#include "host/sleep.h"
#include "host/tree.h"

typedef struct KeeperLink KeeperLink;

/* Called from the event loop, never from inside a keeper_link_*() call. After keeper_link_open() they
 * repeat `started` or `ended` for every attempt that the keeper holds, and before that SLEEP_ASLEEP for every
 * target that sleeps. */
typedef struct KeeperHandlers {
    void (*started)(void *userdata, AttemptId id, pid_t pid); /* its cgroup exists; skipped if it never ran */
    void (*ended)(void *userdata, const AttemptEnd *end);
    void (*timed_out)(void *userdata, AttemptId id); /* the keeper is stopping it */
    void (*output)(void *userdata, JobId job);
    void (*gone)(void *userdata); /* the keeper has exited; the handler may free the link */
    void (*sleep)(void *userdata, AttemptId target, const SleepReport *report);
    void (*dormant)(void *userdata, AttemptId id); /* in place of `started`, which may follow */
    void (*has_ports)(void *userdata, JobId job);  /* only after keeper_link_open() */
    void (*traffic)(void *userdata, AttemptId target, const int *handles); /* see host/traffic.h */
    void (*devices)(void *userdata, int64_t serial, const Strv *report);   /* see MESSAGE_DEVICES */
    /* Before `started` or `ended`, where those are repeated, and always before `ended`. */
    void (*job_report)(void *userdata, AttemptId id, const char *line, usec_t at);
    void (*unfenced)(void *userdata); /* see MESSAGE_UNFENCED */
} KeeperHandlers;

typedef struct KeeperInfo {
    uint64_t instance; /* random and below 2^63: tells a keeper from its successor */
    uint32_t version;  /* of its protocol */
    bool is_outdated;  /* it runs another program than the one beside the agent's */
    pid_t pid;
    Tree *tree;
    const char *probes_error; /* why eBPF is not in use, or NULL */
    const AttemptId *held;    /* what it held when the link opened, ended or not, sorted */
    size_t held_count;
    size_t reports_due; /* on those, of which the handlers have yet to hear */
    usec_t fence_at;    /* CLOCK_BOOTTIME; see keeper/fence.h */
} KeeperInfo;

typedef struct KeeperOptions {
    const char *state_dir; /* absolute; holds keeper.sock and logs/ */
    bool probes;           /* whether a new keeper should try eBPF */
    bool join_only;        /* wait for a keeper, and start none; -ECANCELED if SIGTERM comes first */
} KeeperOptions;

/* Rejoins the state directory's keeper, which first replaces itself if it is outdated and can, or starts one.
 * If no cgroup can be written, the error says how to get one. */
int keeper_link_open(sd_event *event, const KeeperOptions *options, const KeeperHandlers *handlers,
                     void *userdata, KeeperLink **ret, Error *error);
/* Sends what is queued, if the socket takes it. The keeper and the jobs go on. */
void keeper_link_free(KeeperLink *link);

const KeeperInfo *keeper_link_info(const KeeperLink *link);

/* Fails only if this process is out of descriptors or memory, and has then sent nothing. */
int keeper_link_spawn(KeeperLink *link, const SpawnRequest *request);
void keeper_link_move_fence(KeeperLink *link, usec_t at);
/* Lets a tentative attempt run. */
void keeper_link_proceed(KeeperLink *link, AttemptId id);
/* Ends the attempts that are still tentative, with ENDING_NO_RESOURCES. The link's closing does too. */
void keeper_link_discard(KeeperLink *link);
/* SIGTERM to all its processes, a thaw, and SIGKILL after the grace time, even if the agent is gone. The note
 * comes back with its end. */
void keeper_link_stop(KeeperLink *link, AttemptId id, usec_t grace_usec, uint8_t note);
/* The same, only if it sleeps and nothing has come for it. The job's next attempt is then dormant. */
void keeper_link_retire(KeeperLink *link, AttemptId id, usec_t grace_usec, uint8_t note);
/* The job has ended: the keeper closes the sockets that it holds for it. */
void keeper_link_unlisten(KeeperLink *link, JobId job);
/* To the main process's group, as a terminal would send it. */
void keeper_link_signal(KeeperLink *link, AttemptId id, JobSignal signal);
/* The end is in the store: the keeper may forget the attempt. */
void keeper_link_release(KeeperLink *link, AttemptId id);
/* One `output` call, as soon as the job's log is longer than this. */
void keeper_link_watch_output(KeeperLink *link, AttemptId id, uint64_t offset);
/* For a while, the keeper makes the attempt wait rather than cut what that reader has yet to read. */
void keeper_link_follow_output(KeeperLink *link, AttemptId id, uint64_t reader, uint64_t offset);
/* 0 for none. `run_usec` is for how long the attempt has run, if it has had no timeout so far. */
void keeper_link_set_timeout(KeeperLink *link, AttemptId id, usec_t timeout_usec, usec_t run_usec);

/* Answered by `devices`. It holds for the attempts that run, and for all that are spawned afterwards. */
int keeper_link_set_devices(KeeperLink *link, int64_t serial, const Strv *files);

/* Sleep. A target is an attempt, with a `cgroup_fd` of -1, or sleep_target_of_key() with the folder of a v2
 * cgroup, which stays the caller's. A request that comes while a doze is under way shares its answer. A doze
 * or a rouse takes the place of a census. Both fail only for want of descriptors. */

/* Answered by SLEEP_COUNTED, or by SLEEP_ASLEEP if it sleeps. */
int keeper_link_census(KeeperLink *link, AttemptId target, int cgroup_fd);
/* Freezes it until traffic comes, if its census has no obstacle and no datagram or outbound connection has
 * traffic for `quiet_usec`. Answered by SLEEP_REFUSED, or by SLEEP_ASLEEP and some time later SLEEP_WOKE. */
int keeper_link_doze(KeeperLink *link, AttemptId target, int cgroup_fd, usec_t quiet_usec);
/* Always answered by SLEEP_WOKE with WAKE_ASKED. From then on the keeper leaves its freezer alone. */
void keeper_link_rouse(KeeperLink *link, AttemptId target);
/* Takes the folder of an attempt too. Answered by `traffic` if the probes can be attached. */
int keeper_link_probe_traffic(KeeperLink *link, AttemptId target, int cgroup_fd);
/* As of the greeting and the reports so far. */
bool keeper_link_is_asleep(const KeeperLink *link, AttemptId target);

/* The keeper kills what is left, removes its cgroups and exits; `gone` follows. */
void keeper_link_quit(KeeperLink *link);
/* After that: blocks until the keeper has gone, for at most that long. */
void keeper_link_await_exit(KeeperLink *link, usec_t timeout_usec);
