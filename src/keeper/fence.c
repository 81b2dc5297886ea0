#include "keeper/fence.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/timerfd.h>

#include "base/log.h"
#include "base/memory.h"
#include "keeper/run.h"

/* A thaw by the agent may have crossed with the freeze, and a freeze can fail. */
#define LOOK_AGAIN_USEC (100 * USEC_PER_MSEC)

static bool is_up(const Fence *fence) {
    return clock_usec(CLOCK_BOOTTIME) >= fence->at;
}

bool fence_holds(const Run *run) {
    return run->is_leased && is_up(&run->keeper->fence);
}

static void on_timer(Timer *timer);

static void look_again(Keeper *keeper) {
    timer_start(&keeper->loop, &keeper->fence.timer, loop_now(&keeper->loop) + LOOK_AGAIN_USEC, on_timer);
}

static void enforce(Keeper *keeper) {
    Fence *fence = &keeper->fence;
    bool is_news = !fence->has_frozen;
    list_foreach (Run, run, &keeper->runs, link) {
        if (run->phase > RUN_EMPTYING || !run->cgroup || !fence_holds(run))
            continue;
        if (is_news)
            log_job(run->id.job, "fenced, because this host's lease in the fleet was not renewed");
        fence->has_frozen = true;
        cgroup_set_frozen(run->cgroup, true);
        look_again(keeper);
    }
    if (!fence->clock.loop && !is_up(fence))
        look_again(keeper);
}

static void on_timer(Timer *timer) {
    enforce(CONTAINER_OF(timer, Keeper, fence.timer));
}

static void on_clock(Watch *watch, uint32_t events) {
    uint64_t expirations;
    if (read(watch->fd, &expirations, sizeof(expirations)) > 0)
        enforce(CONTAINER_OF(watch, Keeper, fence.clock));
}

/* If it fails, for want of a descriptor, the loop's own timer keeps looking. */
static void set_clock(Keeper *keeper) {
    Fence *fence = &keeper->fence;
    if (!fence->clock.loop) {
        CLEANUP(closep) int fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
        if (fd < 0 || watch_start(&keeper->loop, &fence->clock, fd, EPOLLIN, on_clock) < 0) {
            look_again(keeper);
            return;
        }
        take_fd(&fd);
    }
    struct itimerspec time = {.it_value = {fence->at / USEC_PER_SEC, fence->at % USEC_PER_SEC * 1000}};
    timerfd_settime(fence->clock.fd, TFD_TIMER_ABSTIME, &time, NULL);
}

void fence_move(Keeper *keeper, usec_t at) {
    Fence *fence = &keeper->fence;
    fence->at = MAX(at, 1);
    set_clock(keeper);
    if (!fence->has_frozen || is_up(fence))
        return;
    fence->has_frozen = false;
    keeper_tell(keeper, message_new(MESSAGE_UNFENCED, (AttemptId){}, 0));
}

/* Both ends signal, since a dying process closes them in no certain order. */
int tripwire_open(Tripwire *tripwire) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *tripwire = (Tripwire){ends[0], ends[1]};
    for (int i = 0; i < 2; i++)
        if (fcntl(ends[i], F_SETSIG, SIGKILL) < 0 || fcntl(ends[i], F_SETFL, O_ASYNC) < 0)
            return -errno;
    return 0;
}

/* The kernel holds the group itself, so its number cannot come to mean another. It need not exist yet. */
void tripwire_arm(const Tripwire *tripwire, pid_t group) {
    fcntl(tripwire->read_fd, F_SETOWN, -group);
    fcntl(tripwire->write_fd, F_SETOWN, -group);
}

void tripwire_close(Tripwire *tripwire) {
    if (tripwire->read_fd <= 0)
        return;
    close(tripwire->read_fd);
    close(tripwire->write_fd);
    *tripwire = (Tripwire){};
}

void fence_close(Fence *fence) {
    CLEANUP(closep) int fd = fence->clock.loop ? fence->clock.fd : -1;
    watch_stop(&fence->clock);
    timer_stop(&fence->timer);
}
