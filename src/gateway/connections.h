/* The clients' connections: the time that each has for a request, and which must go when there are too many.
 * Anybody can open them, so those that serve no token give way to new ones. */
#pragma once

#include "gateway/gateway.h"

/* The library's MHD_NotifyConnectionCallback, whose userdata is the gateway. */
void connection_notify(void *userdata, struct MHD_Connection *handle, void **context,
                       enum MHD_ConnectionNotificationCode code);
/* For a whole request to arrive. The library's own timeout would let a byte now and then go on for ever. */
void connection_set_deadline(const Gateway *gateway, struct MHD_Connection *handle, bool on);
/* One that is kept is not closed to make room. */
void connection_set_kept(Gateway *gateway, struct MHD_Connection *handle, bool is_kept);
