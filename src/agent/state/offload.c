#include "agent/state/offload.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/list.h"
#include "base/memory.h"

typedef struct Offload {
    void (*work)(void *task), (*done)(void *task);
    void *task;
    pthread_t thread;
    int fd;
    sd_event_source *source;
    Link link;
} Offload;

/* The agent exits without waiting for these. The list keeps a leak checker from counting them. */
static List unfinished;

static void offload_free(Offload *self) {
    list_remove(&unfinished, &self->link);
    sd_event_source_disable_unref(self->source);
    closep(&self->fd);
    free(self);
}

static void *run(void *userdata) {
    Offload *self = userdata;
    self->work(self->task);
    eventfd_write(self->fd, 1);
    return NULL;
}

static int on_done(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Offload *self = userdata;
    pthread_join(self->thread, NULL);
    self->done(self->task);
    offload_free(self);
    return 0;
}

int offload(sd_event *event, void (*work)(void *task), void (*done)(void *task), void *task) {
    Offload *self = NEW(Offload);
    *self = (Offload){work, done, task, .fd = eventfd(0, EFD_CLOEXEC)};
    list_append(&unfinished, &self->link);
    int r = self->fd < 0 ? -errno : sd_event_add_io(event, &self->source, self->fd, EPOLLIN, on_done, self);
    if (r >= 0)
        r = -pthread_create(&self->thread, NULL, run, self);
    if (r < 0)
        offload_free(self);
    return r;
}
