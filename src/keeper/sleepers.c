#include "keeper/sleepers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <search.h>
#include <sys/vfs.h>

#include "base/memory.h"
#include "host/cgroupfs.h"
#include "keeper/census_taker.h"

/* The time that a server gets to read leftovers, which it may only just have received. */
#define LEFTOVERS_USEC (250 * USEC_PER_MSEC)
#define FREEZE_PATIENCE_USEC USEC_PER_SEC
/* The report of a wake-up is held back this long, or the agent would take a CPU from the server's answer. */
#define REPORT_DELAY_USEC (2 * USEC_PER_MSEC)
/* systemd signals its units and starts processes in them, and waits for those. The kernel tells of neither.
 */
#define CHECK_USEC USEC_PER_SEC

/* From STEP_QUIET to STEP_ASLEEP the sockets are watched, so that no traffic falls between two steps. */
typedef enum Step {
    STEP_COUNTING,
    STEP_ARMING,
    STEP_QUIET,
    STEP_FREEZING,
    STEP_CONFIRMING,
    STEP_ASLEEP,
    STEP_WOKEN, /* and not yet reported */
} Step;

typedef struct Sleeper {
    AttemptId target; /* first, as the key of the index */
    Sleepers *sleepers;
    Link link;
    Step step;
    int folder_fd, freeze_fd, events_fd, epoll_fd;
    bool has_frozen; /* and not thawed since */
    usec_t quiet_usec;
    usec_t since; /* asleep or woken */
    CensusTaker *taker;
    CensusResult found;
    Watch traffic_watch, events_watch;
    Timer timer;
} Sleeper;

static Sleeper *find(const Sleepers *sleepers, AttemptId target) {
    Sleeper **found = tfind(&target, &sleepers->index, attempt_id_compare);
    return found ? *found : NULL;
}

static bool is_attempt(const Sleeper *sleeper) {
    return sleeper->target.number != 0;
}

static void thaw(Sleeper *sleeper) {
    if (sleeper->has_frozen)
        sleeper->has_frozen = pwrite(sleeper->freeze_fd, "0", 1, 0) < 0;
}

static void sleeper_free(Sleeper *sleeper) {
    if (!sleeper)
        return;
    thaw(sleeper);
    census_taker_cancel(sleeper->taker);
    watch_stop(&sleeper->traffic_watch);
    watch_stop(&sleeper->events_watch);
    timer_stop(&sleeper->timer);
    closep(&sleeper->folder_fd);
    closep(&sleeper->freeze_fd);
    closep(&sleeper->events_fd);
    closep(&sleeper->epoll_fd);
    tdelete(sleeper, &sleeper->sleepers->index, attempt_id_compare);
    list_remove(&sleeper->sleepers->all, &sleeper->link);
    free(sleeper);
}

static Sleeper *sleeper_new(Sleepers *sleepers, AttemptId target, int folder_fd, Step step) {
    Sleeper *sleeper = NEW(Sleeper);
    *sleeper = (Sleeper){target,          sleepers,        .step = step,  .folder_fd = folder_fd,
                         .freeze_fd = -1, .events_fd = -1, .epoll_fd = -1};
    must(tsearch(sleeper, &sleepers->index, attempt_id_compare));
    list_append(&sleepers->all, &sleeper->link);
    return sleeper;
}

static void start_timer(Sleeper *sleeper, usec_t after_usec, void (*handler)(Timer *)) {
    Loop *loop = sleeper->sleepers->loop;
    timer_start(loop, &sleeper->timer, loop_now(loop) + after_usec, handler);
}

/* Ending. Each of these frees the sleeper. */

static void conclude(Sleeper *sleeper, SleepReport report) {
    Sleepers *sleepers = sleeper->sleepers;
    AttemptId target = sleeper->target;
    report.at = sleeper->step == STEP_WOKEN ? sleeper->since : loop_now(sleepers->loop);
    sleeper_free(sleeper);
    sleepers->report(sleepers, target, &report);
}

static void answer(Sleeper *sleeper) {
    conclude(sleeper, (SleepReport){sleeper->step == STEP_COUNTING ? SLEEP_COUNTED : SLEEP_REFUSED,
                                    .census = sleeper->found.census});
}

static void refuse(Sleeper *sleeper, SleepObstacle obstacle, int error) {
    sleeper->found.census.obstacle = obstacle;
    sleeper->found.census.error = error;
    answer(sleeper);
}

/* A connection that the server has accepted meanwhile has left no event. */
static void report_traffic(Sleeper *sleeper) {
    struct epoll_event events[8];
    int count = epoll_wait(sleeper->epoll_fd, events, COUNT_OF(events), 0);
    WakeCause cause = count > 0 ? WAKE_DATA : WAKE_REQUEST;
    for (int i = 0; i < count; i++)
        cause = events[i].data.u32 == WAKE_REQUEST ? WAKE_REQUEST : cause;
    conclude(sleeper, (SleepReport){SLEEP_WOKE, cause});
}

static void disturb(Sleeper *sleeper) {
    if (sleeper->step == STEP_WOKEN)
        report_traffic(sleeper);
    else if (sleeper->step == STEP_ASLEEP)
        conclude(sleeper, (SleepReport){SLEEP_WOKE, WAKE_OTHER});
    else
        refuse(sleeper, OBSTACLE_TRAFFIC, 0);
}

/* Sleeping */

static void on_report_due(Timer *timer) {
    report_traffic(CONTAINER_OF(timer, Sleeper, timer));
}

static void on_traffic(Watch *watch, uint32_t events) {
    Sleeper *sleeper = CONTAINER_OF(watch, Sleeper, traffic_watch);
    thaw(sleeper);
    if (sleeper->step != STEP_ASLEEP) {
        refuse(sleeper, OBSTACLE_TRAFFIC, 0);
        return;
    }
    watch_stop(&sleeper->traffic_watch);
    watch_stop(&sleeper->events_watch);
    sleeper->step = STEP_WOKEN;
    sleeper->since = loop_now(sleeper->sleepers->loop);
    start_timer(sleeper, REPORT_DELAY_USEC, on_report_due);
}

/* Reading also clears the notification. */
static bool is_frozen(const Sleeper *sleeper) {
    char text[256];
    int64_t frozen = 0;
    cgroupfs_read_fd(sleeper->events_fd, text, sizeof(text));
    cgroupfs_parse_number(text, "frozen", &frozen);
    return frozen != 0;
}

/* A frozen process that is born, signalled or killed runs for a moment. The others may have to act on that.
 */
static void check_stillness(Sleeper *sleeper) {
    int64_t cpu_usec = -1;
    bool frozen = is_frozen(sleeper);
    cgroupfs_read_number(sleeper->folder_fd, ".", "cpu.stat", "usage_usec", &cpu_usec);
    if (!frozen || cpu_usec != sleeper->found.cpu_usec)
        disturb(sleeper);
}

static void schedule_check(Sleepers *sleepers);

static void on_check_due(Timer *timer) {
    Sleepers *sleepers = CONTAINER_OF(timer, Sleepers, check_timer);
    list_foreach (Sleeper, sleeper, &sleepers->all, link) {
        if (sleeper->step != STEP_ASLEEP || is_attempt(sleeper))
            continue;
        schedule_check(sleepers);
        check_stillness(sleeper);
    }
}

static void schedule_check(Sleepers *sleepers) {
    if (!sleepers->check_timer.loop)
        timer_start(sleepers->loop, &sleepers->check_timer, loop_now(sleepers->loop) + CHECK_USEC,
                    on_check_due);
}

static void report_asleep(const Sleeper *sleeper) {
    SleepReport report = {SLEEP_ASLEEP, .at = sleeper->since, .census = sleeper->found.census};
    sleeper->sleepers->report(sleeper->sleepers, sleeper->target, &report);
}

/* Falling asleep */

static void take_census(Sleeper *sleeper, Step step, CensusPass pass, CensusHandler *handler) {
    Sleepers *sleepers = sleeper->sleepers;
    CensusRequest request = {pass, sleeper->folder_fd, sleeper->epoll_fd, getpid()};
    sleeper->step = step;
    timer_stop(&sleeper->timer);
    sleeper->taker =
        census_taker_start(sleepers->loop, &sleepers->takers, sleeper->target, &request, handler, sleeper);
}

static void on_cgroup_event(Watch *watch, uint32_t events);

static int watch_cgroup(Sleeper *sleeper) {
    return watch_start(sleeper->sleepers->loop, &sleeper->events_watch, sleeper->events_fd, EPOLLPRI,
                       on_cgroup_event);
}

static int watch_traffic(Sleeper *sleeper) {
    return watch_start(sleeper->sleepers->loop, &sleeper->traffic_watch, sleeper->epoll_fd, EPOLLIN,
                       on_traffic);
}

static void on_confirmed(void *userdata, const CensusResult *result) {
    Sleeper *sleeper = userdata;
    /* Only the sockets of the first pass are armed. A unit's new process may be one that systemd waits for.
     */
    bool has_changed = result->socket_sum != sleeper->found.socket_sum ||
                       (!is_attempt(sleeper) && result->process_sum != sleeper->found.process_sum);
    sleeper->taker = NULL;
    sleeper->found = *result;
    int r = watch_cgroup(sleeper);
    if (result->census.obstacle != OBSTACLE_NONE) {
        answer(sleeper);
    } else if (r < 0) {
        refuse(sleeper, OBSTACLE_ERROR, -r);
    } else if (has_changed) {
        refuse(sleeper, OBSTACLE_TRAFFIC, 0);
    } else {
        sleeper->step = STEP_ASLEEP;
        sleeper->since = loop_now(sleeper->sleepers->loop);
        if (!is_attempt(sleeper))
            schedule_check(sleeper->sleepers);
        report_asleep(sleeper);
    }
}

static void confirm_if_frozen(Sleeper *sleeper) {
    if (!is_frozen(sleeper))
        return;
    watch_stop(&sleeper->events_watch);
    take_census(sleeper, STEP_CONFIRMING, PASS_CONFIRM, on_confirmed);
}

static void on_cgroup_event(Watch *watch, uint32_t events) {
    Sleeper *sleeper = CONTAINER_OF(watch, Sleeper, events_watch);
    if (sleeper->step == STEP_ASLEEP)
        check_stillness(sleeper);
    else if (cgroupfs_read_fd(sleeper->freeze_fd, (char[4]){}, 4) < 0)
        refuse(sleeper, OBSTACLE_ERROR, ENOENT);
    else
        confirm_if_frozen(sleeper);
}

static void on_freeze_overdue(Timer *timer) {
    refuse(CONTAINER_OF(timer, Sleeper, timer), OBSTACLE_SLOW, 0);
}

static void on_quiet(Timer *timer) {
    Sleeper *sleeper = CONTAINER_OF(timer, Sleeper, timer);
    char state[4];
    int r = cgroupfs_read_fd(sleeper->freeze_fd, state, sizeof(state));
    if (r >= 0 && state[0] != '0') {
        refuse(sleeper, OBSTACLE_FROZEN, 0);
        return;
    }
    if (r >= 0)
        r = watch_cgroup(sleeper);
    if (r >= 0 && pwrite(sleeper->freeze_fd, "1", 1, 0) < 0)
        r = -errno;
    if (r < 0) {
        refuse(sleeper, OBSTACLE_ERROR, -r);
        return;
    }
    sleeper->has_frozen = true;
    sleeper->step = STEP_FREEZING;
    start_timer(sleeper, FREEZE_PATIENCE_USEC, on_freeze_overdue);
    confirm_if_frozen(sleeper);
}

static void on_first_census(void *userdata, const CensusResult *result) {
    Sleeper *sleeper = userdata;
    sleeper->taker = NULL;
    sleeper->found = *result;
    if (sleeper->step == STEP_COUNTING || result->census.obstacle != OBSTACLE_NONE) {
        answer(sleeper);
        return;
    }
    int r = watch_traffic(sleeper);
    if (r < 0) {
        refuse(sleeper, OBSTACLE_ERROR, -r);
        return;
    }
    sleeper->step = STEP_QUIET;
    start_timer(sleeper, MAX(sleeper->quiet_usec, result->has_leftovers ? LEFTOVERS_USEC : 0), on_quiet);
}

/* Requests */

static int check_folder(int folder_fd) {
    struct statfs system;
    if (folder_fd < 0)
        return folder_fd;
    return fstatfs(folder_fd, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC ? 0 : -EMEDIUMTYPE;
}

static int open_files(Sleeper *sleeper) {
    int r = check_folder(sleeper->folder_fd);
    if (r >= 0)
        r = sleeper->freeze_fd = cgroupfs_open(sleeper->folder_fd, ".", "cgroup.freeze", O_RDWR);
    if (r >= 0)
        r = sleeper->events_fd = cgroupfs_open(sleeper->folder_fd, ".", "cgroup.events", O_RDONLY);
    return r;
}

/* Whether a request is answered by what is under way, or by a sleep. Otherwise the target is forgotten. */
static bool is_answered(Sleepers *sleepers, AttemptId target, Step first_step) {
    Sleeper *sleeper = find(sleepers, target);
    if (!sleeper)
        return false;
    if (sleeper->step == STEP_WOKEN) {
        report_traffic(sleeper);
        return false;
    }
    if (sleeper->step < first_step) {
        sleeper_free(sleeper);
        return false;
    }
    if (sleeper->step == STEP_ASLEEP)
        report_asleep(sleeper);
    return true;
}

void sleepers_count(Sleepers *sleepers, AttemptId target, int folder_fd) {
    if (is_answered(sleepers, target, STEP_COUNTING)) {
        closep(&folder_fd);
        return;
    }
    Sleeper *sleeper = sleeper_new(sleepers, target, folder_fd, STEP_COUNTING);
    int r = check_folder(folder_fd);
    if (r == -EINPROGRESS)
        answer(sleeper);
    else if (r < 0)
        refuse(sleeper, OBSTACLE_ERROR, -r);
    else
        take_census(sleeper, STEP_COUNTING, PASS_COUNT, on_first_census);
}

void sleepers_doze(Sleepers *sleepers, AttemptId target, int folder_fd, usec_t quiet_usec) {
    if (is_answered(sleepers, target, STEP_ARMING)) {
        closep(&folder_fd);
        return;
    }
    Sleeper *sleeper = sleeper_new(sleepers, target, folder_fd, STEP_ARMING);
    sleeper->quiet_usec = CLAMP(quiet_usec, 0, USEC_PER_DAY);
    int r = open_files(sleeper);
    if (r >= 0 && (sleeper->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        r = -errno;
    if (r < 0)
        refuse(sleeper, OBSTACLE_ERROR, -r);
    else
        take_census(sleeper, STEP_ARMING, PASS_ARM, on_first_census);
}

void sleepers_resume(Sleepers *sleepers, AttemptId target, int folder_fd, const SleepState *state) {
    Sleeper *sleeper = sleeper_new(sleepers, target, folder_fd, STEP_ASLEEP);
    sleeper->has_frozen = true;
    sleeper->epoll_fd = state->epoll_fd;
    sleeper->since = state->since;
    sleeper->found = (CensusResult){state->census, .cpu_usec = state->cpu_usec};
    if (open_files(sleeper) < 0 || watch_traffic(sleeper) < 0 || watch_cgroup(sleeper) < 0)
        sleeper_free(sleeper);
    else
        check_stillness(sleeper);
}

void sleepers_rouse(Sleepers *sleepers, AttemptId target) {
    Sleeper *sleeper = find(sleepers, target);
    if (sleeper && sleeper->step == STEP_WOKEN)
        report_traffic(sleeper);
    else
        sleeper_free(sleeper);
    sleepers->report(sleepers, target, &(SleepReport){SLEEP_WOKE, WAKE_ASKED, loop_now(sleepers->loop)});
}

void sleepers_disturb(Sleepers *sleepers, AttemptId target) {
    Sleeper *sleeper = find(sleepers, target);
    if (sleeper && sleeper->step != STEP_COUNTING)
        disturb(sleeper);
}

bool sleepers_is_asleep(const Sleepers *sleepers, AttemptId target) {
    const Sleeper *sleeper = find(sleepers, target);
    return sleeper && sleeper->step == STEP_ASLEEP;
}

bool sleepers_is_undisturbed(const Sleepers *sleepers, AttemptId target) {
    return sleepers_is_asleep(sleepers, target) &&
           poll(&(struct pollfd){find(sleepers, target)->epoll_fd, POLLIN}, 1, 0) == 0;
}

SleepState sleepers_state(const Sleepers *sleepers, AttemptId target) {
    const Sleeper *sleeper = find(sleepers, target);
    if (!sleeper || sleeper->step != STEP_ASLEEP)
        return (SleepState){};
    return (SleepState){sleeper->epoll_fd, sleeper->since, sleeper->found.cpu_usec, sleeper->found.census};
}

void sleepers_report_all(Sleepers *sleepers) {
    list_foreach (Sleeper, sleeper, &sleepers->all, link)
        if (sleeper->step == STEP_ASLEEP)
            report_asleep(sleeper);
}

void sleepers_drop_requests(Sleepers *sleepers) {
    list_foreach (Sleeper, sleeper, &sleepers->all, link)
        if (sleeper->step != STEP_ASLEEP || !is_attempt(sleeper))
            sleeper_free(sleeper);
}

void sleepers_close(Sleepers *sleepers) {
    list_foreach (Sleeper, sleeper, &sleepers->all, link)
        sleeper_free(sleeper);
    timer_stop(&sleepers->check_timer);
    census_takers_reap(&sleepers->takers);
}
