#include "agent/units/host_shutdown.h"

#include <fcntl.h>
#include <systemd/sd-bus.h>

#include "agent/state/descriptors.h"
#include "base/memory.h"
#include "store/store.h"

#define LOGIND "org.freedesktop.login1"
#define LOGIND_PATH "/org/freedesktop/login1"

struct HostShutdown {
    sd_bus *bus;
    int inhibitor; /* logind waits while this is open */
    bool is_coming;
};

static int on_inhibitor(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    HostShutdown *self = userdata;
    int fd;
    if (self->inhibitor < 0 && sd_bus_message_read(reply, "h", &fd) > 0)
        self->inhibitor = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return 0;
}

static void inhibit(HostShutdown *self) {
    sd_bus_call_method_async(self->bus, NULL, LOGIND, LOGIND_PATH, LOGIND ".Manager", "Inhibit", on_inhibitor,
                             self, "ssss", "shutdown", "nigh", "Thawing adopted units", "delay");
}

static int on_prepare(sd_bus_message *signal, void *userdata, sd_bus_error *unused) {
    HostShutdown *self = userdata;
    int is_coming;
    /* The broker checks who sent a broadcast, but anybody can address a signal to this connection. */
    if (sd_bus_message_get_destination(signal) || sd_bus_message_read(signal, "b", &is_coming) <= 0)
        return 0;
    self->is_coming = is_coming;
    if (!is_coming)
        inhibit(self);
    return 0;
}

HostShutdown *host_shutdown_watch(sd_event *event) {
    HostShutdown *self = NEW(HostShutdown);
    self->inhibitor = -1;
    if (sd_bus_open_system(&self->bus) < 0)
        return self;
    descriptors_guard(sd_bus_get_fd(self->bus), EVERY_USER, NULL);
    if (sd_bus_attach_event(self->bus, event, SD_EVENT_PRIORITY_NORMAL) >= 0 &&
        sd_bus_match_signal_async(self->bus, NULL, LOGIND, LOGIND_PATH, LOGIND ".Manager",
                                  "PrepareForShutdown", on_prepare, NULL, self) >= 0)
        inhibit(self);
    return self;
}

void host_shutdown_free(HostShutdown *self) {
    if (!self)
        return;
    sd_bus_close_unref(self->bus);
    closep(&self->inhibitor);
    free(self);
}

bool host_shutdown_is_coming(const HostShutdown *self) {
    return self && self->is_coming;
}

void host_shutdown_allow(HostShutdown *self) {
    if (host_shutdown_is_coming(self))
        closep(&self->inhibitor);
}
