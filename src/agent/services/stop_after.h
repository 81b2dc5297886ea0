/* --stop-after: has the keeper stop a service that has slept for that long. Its next attempt is started as
 * after a restart, but the keeper keeps it dormant; see keeper/dormant.h. */
#pragma once

#include "agent/services/services.h"

bool service_is_stopped(const Service *service);
/* For one that is stopped. The caller frees it. */
char *service_stopped_reason(const Service *service);

/* Tells the core what follows from its being stopped. */
void service_follow_stop(const Service *service, usec_t now);
/* Asks for the stop if it is due, and otherwise returns when it will be. */
usec_t service_stop_when_due(Service *service, usec_t now);
