/* The keeper's event loop. It is not sd-event, because every library that the keeper maps is copied into each
 * job's process and torn down again at its exec. Sources are members of their owners, and a zeroed one is
 * off. A pass calls at most one handler of each kind, so a handler may stop or free any source. */
#pragma once

#include <sys/epoll.h>

#include "base/heap.h"
#include "base/time.h"

typedef struct Loop {
    int epoll_fd;
    Heap timers;
    usec_t (*clock)(void); /* monotonic */
    bool is_over;
} Loop;

typedef struct Watch {
    Loop *loop;
    int fd;
    void (*handler)(struct Watch *watch, uint32_t events);
} Watch;

typedef struct Timer {
    Loop *loop;
    usec_t at;
    HeapPlace place;
    void (*handler)(struct Timer *timer);
} Timer;

int loop_open(Loop *loop, usec_t (*clock)(void));
/* Takes a zeroed one too. */
void loop_close(Loop *loop);
/* Waits for at most that long, or with USEC_NEVER until something happens. Returns whether something did. */
int loop_run_once(Loop *loop, usec_t timeout_usec);

static inline usec_t loop_now(const Loop *loop) {
    return loop->clock();
}

/* For one that is on, this changes the events. The descriptor must stay open until the watch is stopped. */
int watch_start(Loop *loop, Watch *watch, int fd, uint32_t events, void (*handler)(Watch *, uint32_t));
void watch_stop(Watch *watch);

/* It fires once. USEC_NEVER stops it. */
void timer_start(Loop *loop, Timer *timer, usec_t at, void (*handler)(Timer *));
void timer_stop(Timer *timer);
