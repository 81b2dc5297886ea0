#include "keeper/loop.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>

#include "base/memory.h"

static bool is_earlier(const void *a, const void *b) {
    return ((const Timer *)a)->at < ((const Timer *)b)->at;
}

int loop_open(Loop *loop, usec_t (*clock)(void)) {
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        return -errno;
    *loop = (Loop){epoll_fd, HEAP_INIT(Timer, place, is_earlier), clock};
    return 0;
}

void loop_close(Loop *loop) {
    if (loop->clock)
        close(loop->epoll_fd);
    heap_clear(&loop->timers);
    *loop = (Loop){};
}

/* epoll_wait() counts in milliseconds, and a short job is looked at sooner than that. */
static int await_event(const Loop *loop, usec_t usec, struct epoll_event *ret) {
    if (usec > 0 && usec < USEC_PER_MSEC)
        ppoll(&(struct pollfd){loop->epoll_fd, POLLIN}, 1, &(struct timespec){0, usec * 1000}, NULL);
    int count =
        epoll_wait(loop->epoll_fd, ret, 1, usec == USEC_NEVER ? -1 : (int)MIN(usec / USEC_PER_MSEC, INT_MAX));
    return count >= 0 ? count : errno == EINTR ? 0 : -errno;
}

int loop_run_once(Loop *loop, usec_t timeout_usec) {
    Timer *timer = heap_top(&loop->timers);
    if (timer)
        timeout_usec = CLAMP(timer->at - loop_now(loop), 0, timeout_usec);
    struct epoll_event event;
    int count = await_event(loop, timeout_usec, &event);
    if (count > 0)
        ((Watch *)event.data.ptr)->handler(event.data.ptr, event.events);

    timer = heap_top(&loop->timers);
    if (count < 0 || !timer || timer->at > loop_now(loop))
        return count;
    timer_stop(timer);
    timer->handler(timer);
    return 1;
}

int watch_start(Loop *loop, Watch *watch, int fd, uint32_t events, void (*handler)(Watch *, uint32_t)) {
    struct epoll_event event = {events, {.ptr = watch}};
    if (epoll_ctl(loop->epoll_fd, watch->loop ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) < 0)
        return -errno;
    *watch = (Watch){loop, fd, handler};
    return 0;
}

/* Closing the descriptor would not do: a child may have a copy of it. */
void watch_stop(Watch *watch) {
    if (watch->loop)
        epoll_ctl(watch->loop->epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
    watch->loop = NULL;
}

void timer_start(Loop *loop, Timer *timer, usec_t at, void (*handler)(Timer *)) {
    if (at == USEC_NEVER) {
        timer_stop(timer);
        return;
    }
    *timer = (Timer){loop, at, timer->place, handler};
    heap_put(&loop->timers, timer);
}

void timer_stop(Timer *timer) {
    if (timer->loop)
        heap_remove(&timer->loop->timers, timer);
    timer->loop = NULL;
}
