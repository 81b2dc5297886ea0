/* Runs nigh-setup, and waits for it. */
#pragma once

#include "base/error.h"
#include "host/channel.h"
#include "host/setup_protocol.h"

/* The descriptors stay the caller's. Those of the answer follow its parcel; `ret` may be NULL. */
int setup_run(SetupTask task, int64_t value, const int *fds, size_t fd_count, Packet *ret, Error *error);
