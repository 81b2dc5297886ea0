#include "agent/sleep/sleeper.h"

#include <fcntl.h>

#include "agent/controls/reclaim.h"
#include "agent/sleep/explain.h"
#include "agent/state/module.h"
#include "base/index.h"
#include "base/log.h"
#include "base/memory.h"
#include "host/activity.h"
#include "host/cgroupfs.h"

typedef struct Sleepers {
    List all;
    Index by_target;
    TrafficMaps *maps; /* NULL until the keeper has attached the probes to a server */
} Sleepers;

/* What the keeper has yet to answer. */
typedef enum Question {
    QUESTION_NONE,
    QUESTION_CENSUS,
    QUESTION_DOZE,
    QUESTION_ROUSE,
} Question;

struct Sleeper {
    AttemptId target; /* first, for the index */
    Agent *agent;
    char *control_group; /* NULL for an attempt */
    Cgroup *cgroup;      /* NULL for a unit */
    int folder_fd;
    Health health;
    TrafficProbe *probe; /* may be NULL */
    bool has_asked_for_probe;
    Judge judge;
    Question question;
    SocketCensus census;
    Strv addresses;
    bool is_kept_awake;
    Reclaim *reclaim;
    usec_t reclaimed_at; /* the last wake-up that found that done */
    SleeperStatus told;  /* the last that `changed` was called for */
    bool told_has_freezer;
    SleeperChanged *changed;
    void *userdata;
    Link link;
};

Sleeper *sleeper_find(const Agent *agent, AttemptId attempt) {
    return agent->sleepers->all.count > 0 ? index_find(&agent->sleepers->by_target, &attempt) : NULL;
}

static bool is_in(const Sleeper *sleeper, SleeperState state) {
    return sleeper->judge.status.state == state;
}

bool sleeper_has_freezer(const Sleeper *sleeper) {
    return is_in(sleeper, SLEEPER_ASLEEP) || sleeper->question >= QUESTION_DOZE;
}

/* The folder that goes with a request to the keeper. */
static int unit_fd(const Sleeper *sleeper) {
    return sleeper->control_group ? sleeper->folder_fd : -1;
}

static void rouse(Sleeper *sleeper) {
    if (!sleeper_has_freezer(sleeper) || sleeper->question == QUESTION_ROUSE || !sleeper->agent->keeper)
        return;
    keeper_link_rouse(sleeper->agent->keeper, sleeper->target);
    sleeper->question = QUESTION_ROUSE;
}

static void thaw_unit(const Sleeper *sleeper) {
    if (sleeper->control_group && sleeper_has_freezer(sleeper))
        cgroupfs_write(sleeper->folder_fd, ".", "cgroup.freeze", "0");
}

/* NULL if the probes do not follow it. */
static const Traffic *read_traffic(const Sleeper *sleeper, Traffic *traffic) {
    return sleeper->probe && traffic_probe_read(sleeper->probe, traffic) >= 0 ? traffic : NULL;
}

static void fall_asleep(Sleeper *sleeper, usec_t since, usec_t now) {
    judge_slept(&sleeper->judge, since);
    /* What one health check has read back in, the next will need. */
    usec_t unused_since = sleeper->judge.status.unused_since;
    usec_t from = sleeper->reclaimed_at > unused_since ? since : unused_since;
    ReclaimTerms terms = {.attempt = sleeper->target,
                          .control_group = sleeper->control_group,
                          .due_at = from + RECLAIM_AFTER_IDLES * sleeper->judge.idle_usec};
    sleeper->reclaim = sleeper->reclaim ?: reclaim_new(sleeper->agent, &terms, now);
}

/* Short of descriptors, it is tried again at each look. */
static int open_attempt(Sleeper *sleeper) {
    if (sleeper->folder_fd >= 0 || sleeper->control_group)
        return 0;
    Tree *tree = keeper_link_info(sleeper->agent->keeper)->tree;
    int r = sleeper->cgroup ? 0 : cgroup_open(tree, sleeper->target, &sleeper->cgroup);
    if (r >= 0 && (r = activity_open_folder(sleeper->cgroup)) >= 0)
        sleeper->folder_fd = r;
    return r;
}

static void ask_for_probe(Sleeper *sleeper) {
    KeeperLink *keeper = sleeper->agent->keeper;
    if (!sleeper->has_asked_for_probe && !keeper_link_info(keeper)->probes_error &&
        open_attempt(sleeper) >= 0)
        sleeper->has_asked_for_probe =
            keeper_link_probe_traffic(keeper, sleeper->target, sleeper->folder_fd) >= 0;
}

static void ask_for_census(Sleeper *sleeper, usec_t now) {
    ask_for_probe(sleeper);
    if (keeper_link_census(sleeper->agent->keeper, sleeper->target, unit_fd(sleeper)) >= 0)
        sleeper->question = QUESTION_CENSUS;
    else
        judge_put_off(&sleeper->judge, now);
}

Sleeper *sleeper_new(Agent *agent, const SleeperTerms *terms, SleeperChanged *changed, void *userdata) {
    usec_t now = agent_now();
    Sleeper *sleeper = NEW(Sleeper);
    *sleeper = (Sleeper){.target = terms->attempt,
                         .agent = agent,
                         .folder_fd = -1,
                         .judge = judge_new(terms->idle_usec, terms->has_passed_socket, now),
                         .changed = changed,
                         .userdata = userdata};
    if (terms->attempt.job == 0) {
        uint64_t key = 0;
        cgroupfs_read_id(terms->cgroup_fd, ".", &key);
        sleeper->target = sleep_target_of_key(key);
        sleeper->control_group = string_copy(terms->control_group);
        sleeper->folder_fd = fcntl(terms->cgroup_fd, F_DUPFD_CLOEXEC, 0);
    }
    if (terms->health)
        health_parse(terms->health, &sleeper->health, &(Error){});
    list_append(&agent->sleepers->all, &sleeper->link);
    agent->sleepers->by_target.compare = attempt_id_compare;
    index_add(&agent->sleepers->by_target, sleeper);
    /* The answer says since when. */
    if (keeper_link_is_asleep(agent->keeper, sleeper->target)) {
        judge_slept(&sleeper->judge, now);
        ask_for_census(sleeper, now);
    } else if (terms->has_traffic) {
        judge_inherit_traffic(&sleeper->judge, now);
    }
    sleeper->told = sleeper->judge.status;
    return sleeper;
}

Sleeper *sleeper_free(Sleeper *sleeper) {
    if (!sleeper)
        return NULL;
    Sleepers *sleepers = sleeper->agent->sleepers;
    rouse(sleeper);
    if (sleeper->agent->keeper)
        thaw_unit(sleeper);
    list_remove(&sleepers->all, &sleeper->link);
    index_remove(&sleepers->by_target, sleeper);
    reclaim_free(sleeper->reclaim);
    traffic_probe_free(sleeper->probe);
    cgroup_free(sleeper->cgroup);
    closep(&sleeper->folder_fd);
    strv_clear(&sleeper->addresses);
    free(sleeper->control_group);
    free(sleeper);
    return NULL;
}

const SleeperStatus *sleeper_status(const Sleeper *sleeper) {
    return &sleeper->judge.status;
}

char *sleeper_explain(const Sleeper *sleeper, usec_t now) {
    if (sleeper->is_kept_awake && is_in(sleeper, SLEEPER_QUIET))
        return string_copy("It stays awake while it waits for a job, or a job waits for its lock.");
    bool has_health = sleeper->health.has_client || sleeper->health.path[0];
    return judge_explain(&sleeper->judge, &sleeper->census, has_health, now);
}

bool sleeper_can_tell_checks(const Sleeper *sleeper) {
    return !sleeper->judge.is_unseen;
}

bool sleeper_has_unread_input(const Sleeper *sleeper) {
    return sleeper->census.obstacle == OBSTACLE_UNREAD;
}

const Strv *sleeper_addresses(const Sleeper *sleeper) {
    return &sleeper->addresses;
}

bool sleeper_is_reclaimed(const Sleeper *sleeper) {
    return reclaim_is_done(sleeper->reclaim);
}

void sleeper_keep_awake(Sleeper *sleeper, bool keep_awake) {
    sleeper->is_kept_awake = keep_awake;
    if (keep_awake)
        rouse(sleeper);
}

void sleeper_suspend(Sleeper *sleeper, bool is_suspended) {
    if (is_suspended == is_in(sleeper, SLEEPER_SUSPENDED))
        return;
    rouse(sleeper);
    sleeper->reclaim = reclaim_free(sleeper->reclaim);
    judge_suspend(&sleeper->judge, is_suspended, agent_now());
}

static void tell_owner(Sleeper *sleeper) {
    const SleeperStatus *status = &sleeper->judge.status, *told = &sleeper->told;
    bool has_freezer = sleeper_has_freezer(sleeper);
    bool has_changed = status->state != told->state || status->has_traffic != told->has_traffic ||
                       (status->state == SLEEPER_ASLEEP && status->unused_since != told->unused_since) ||
                       (status->state == SLEEPER_SUSPENDED && has_freezer != sleeper->told_has_freezer);
    sleeper->told = *status;
    sleeper->told_has_freezer = has_freezer;
    if (has_changed && sleeper->changed)
        sleeper->changed(sleeper->userdata);
}

static void take_census(Sleeper *sleeper, const SocketCensus *census) {
    sleeper->census = *census;
    if (!census_is_whole(census))
        return;
    strv_clear(&sleeper->addresses);
    for (const char *next = census->listening; *next;) {
        const char *comma = strstr(next, ", ");
        size_t length = comma ? (size_t)(comma - next) : strlen(next);
        strv_push_owned(&sleeper->addresses, must(strndup(next, length)));
        next += length + (comma ? 2 : 0);
    }
}

static Sockets describe_sockets(const SocketCensus *census) {
    return (Sockets){.listens = census->listeners > 0,
                     .listens_on_unix = census->unix_listeners > 0,
                     .lone_udp_count = census->udp_listeners == census->listeners ? census->udp_listeners : 0,
                     .are_unnamed = census->udp_unnamed == census->listeners,
                     .has_connection = census->inbound > 0 || census->obstacle == OBSTACLE_UNREAD,
                     .datagram_at = census->datagram_at};
}

/* With the last census. Returns whether it should be frozen. */
static bool look(Sleeper *sleeper, usec_t now) {
    Look look = {.sockets = describe_sockets(&sleeper->census)};
    /* One with too many sockets to count is in use. After another failure, it listens as it last did. */
    if (!census_is_whole(&sleeper->census)) {
        bool has_many = sleeper->census.obstacle == OBSTACLE_TOO_MANY;
        look.sockets =
            (Sockets){.listens = has_many || sleeper->judge.sockets.listens, .has_connection = has_many};
    }
    if (open_attempt(sleeper) < 0 ||
        activity_read(sleeper->folder_fd, sleeper->cgroup, &look.cpu_usec, &look.io_bytes) < 0) {
        judge_put_off(&sleeper->judge, now);
        return false;
    }
    look.has_ready_thread = judge_may_doze(&sleeper->judge, now) && !look.sockets.has_connection &&
                            activity_has_ready_thread(sleeper->folder_fd);
    look.has_probes = read_traffic(sleeper, &look.traffic);
    return judge_look(&sleeper->judge, &look, now) && !sleeper->is_kept_awake;
}

static void on_counted(Sleeper *sleeper, usec_t now) {
    if (look(sleeper, now) && sleeper->census.obstacle == OBSTACLE_NONE &&
        keeper_link_doze(sleeper->agent->keeper, sleeper->target, unit_fd(sleeper),
                         judge_quiet_usec(&sleeper->judge)) >= 0)
        sleeper->question = QUESTION_DOZE;
}

/* A request that it took between the last look and the freeze may not have been answered. */
static void on_asleep(Sleeper *sleeper, usec_t since, usec_t now) {
    Traffic traffic = {};
    read_traffic(sleeper, &traffic);
    Sockets sockets = describe_sockets(&sleeper->census);
    if (sleeper->question == QUESTION_DOZE && judge_has_news(&sleeper->judge, &traffic, &sockets)) {
        rouse(sleeper);
        return;
    }
    sleeper->question = QUESTION_NONE;
    fall_asleep(sleeper, since, now);
}

static void on_woke(Sleeper *sleeper, WakeCause cause, usec_t now) {
    if (cause == WAKE_ASKED && sleeper->question == QUESTION_ROUSE)
        sleeper->question = QUESTION_NONE;
    if (!is_in(sleeper, SLEEPER_ASLEEP))
        return;
    if (reclaim_is_done(sleeper->reclaim))
        sleeper->reclaimed_at = now;
    sleeper->reclaim = reclaim_free(sleeper->reclaim);
    judge_woke(&sleeper->judge, cause, read_traffic(sleeper, &(Traffic){}), now);
}

static void sleepers_take_report(Agent *agent, AttemptId target, const SleepReport *report) {
    Sleeper *sleeper = sleeper_find(agent, target);
    if (!sleeper)
        return;
    usec_t now = agent_now();
    if (report->news == SLEEP_WOKE) {
        on_woke(sleeper, (WakeCause)report->cause, now);
    } else if (sleeper->question == QUESTION_ROUSE) {
        return;
    } else if (report->news == SLEEP_ASLEEP) {
        take_census(sleeper, &report->census);
        on_asleep(sleeper, report->at, now);
    } else {
        sleeper->question = QUESTION_NONE;
        take_census(sleeper, &report->census);
        if (is_in(sleeper, SLEEPER_SUSPENDED))
            return;
        if (report->news == SLEEP_COUNTED)
            on_counted(sleeper, now);
        else if (report->census.obstacle == OBSTACLE_TRAFFIC)
            judge_disturbed(&sleeper->judge, now);
        else if (!census_is_whole(&report->census))
            judge_put_off(&sleeper->judge, now);
    }
    tell_owner(sleeper);
}

static void on_exchange(void *agent, AttemptId target) {
    Sleeper *sleeper = sleeper_find(agent, target);
    Traffic traffic;
    if (sleeper && sleeper->question < QUESTION_DOZE && read_traffic(sleeper, &traffic))
        judge_traffic(&sleeper->judge, &traffic, agent_now());
}

void sleepers_take_probes(Agent *agent, AttemptId target, const int *handles) {
    Sleepers *self = agent->sleepers;
    Sleeper *sleeper = sleeper_find(agent, target);
    if (!sleeper || sleeper->probe)
        return;
    TrafficTerms terms = {target, sleeper->folder_fd, judge_answer_usec(&sleeper->judge), &sleeper->health};
    int r = self->maps ? 0 : traffic_maps_open(agent->event, handles, on_exchange, agent, &self->maps);
    if (r >= 0)
        r = traffic_probe_new(self->maps, handles, &terms, &sleeper->probe);
    if (r < 0 && r != -ENOENT)
        log_job_errno(sleeper->control_group ? 0 : target.job, r, "cannot read the traffic probes");
}

static usec_t due_at(const Sleeper *sleeper) {
    return sleeper->question == QUESTION_NONE ? sleeper->judge.due_at : USEC_NEVER;
}

static void advance(Sleeper *sleeper, usec_t now) {
    Traffic traffic = {};
    if (is_in(sleeper, SLEEPER_ASLEEP)) {
        judge_advance(&sleeper->judge, now);
    } else if (!read_traffic(sleeper, &traffic) || !judge_traffic(&sleeper->judge, &traffic, now)) {
        ask_for_census(sleeper, now);
    }
}

static void sleepers_advance(Agent *agent, usec_t now) {
    list_foreach (Sleeper, sleeper, &agent->sleepers->all, link) {
        if (due_at(sleeper) <= now)
            advance(sleeper, now);
        tell_owner(sleeper);
    }
}

static usec_t sleepers_settle(Agent *agent, usec_t now) {
    usec_t next = USEC_NEVER;
    list_foreach (Sleeper, sleeper, &agent->sleepers->all, link) {
        next = MIN(next, sleeper->told.state == sleeper->judge.status.state ? due_at(sleeper) : now);
    }
    return next;
}

void sleepers_lose_keeper(Agent *agent) {
    list_foreach (Sleeper, sleeper, &agent->sleepers->all, link) {
        thaw_unit(sleeper);
        on_woke(sleeper, WAKE_OTHER, agent_now());
        sleeper->question = QUESTION_NONE;
        traffic_probe_free(TAKE(sleeper->probe));
        sleeper->has_asked_for_probe = false;
        /* An attempt has gone with its keeper, and its Cgroup is of that one's tree. */
        cgroup_free(TAKE(sleeper->cgroup));
        if (!sleeper->control_group)
            closep(&sleeper->folder_fd);
    }
    traffic_maps_free(TAKE(agent->sleepers->maps));
}

static void sleepers_free(Agent *agent) {
    traffic_maps_free(agent->sleepers->maps);
}

const Module sleepers_module = {
    .state = {offsetof(Agent, sleepers), sizeof(Sleepers)},
    .free = sleepers_free,
    .advance = sleepers_advance,
    .settle = sleepers_settle,
    .sleep_reported = sleepers_take_report,
};
