/* Work that may block, such as a name lookup or memory reclaim, on a thread of its own. */
#pragma once

#include <systemd/sd-event.h>

/* `work` may touch nothing but the task. `done` follows in the event loop, unless that ends first. */
int offload(sd_event *event, void (*work)(void *task), void (*done)(void *task), void *task);
