/* What people are told of a service. */
#pragma once

#include "agent/services/services.h"

typedef enum ServiceState {
    SERVICE_QUEUED,
    SERVICE_STARTING, /* it does not listen yet */
    SERVICE_RUNNING,
    SERVICE_FROZEN,
    SERVICE_STOPPED,
    SERVICE_RESTARTING,
    SERVICE_PAUSED,
    SERVICE_REMOVING,
} ServiceState;
#define SERVICE_STATE_COUNT (SERVICE_REMOVING + 1)

extern const char *const service_state_names[SERVICE_STATE_COUNT];

ServiceState service_state(const Service *service);
/* A few words on why it is in that state. The caller frees them. */
char *service_reason(const Service *service);
/* Its record in docs/api.md. */
json_t *service_describe(const Service *service);
/* The uid may be EVERY_USER. */
void services_count(const Agent *agent, uid_t uid, int64_t ret[SERVICE_STATE_COUNT]);
