/* Has logind say when the host is about to shut down, and hold that up until the agent is ready. Without
 * logind, or for a shutdown that passes it by, nothing is ever said. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

typedef struct HostShutdown HostShutdown;

HostShutdown *host_shutdown_watch(sd_event *event);
/* These three take NULL. */
void host_shutdown_free(HostShutdown *self);
bool host_shutdown_is_coming(const HostShutdown *self);
/* Lets one that is coming go ahead. logind does not wait longer than InhibitDelayMaxSec= for this. */
void host_shutdown_allow(HostShutdown *self);
