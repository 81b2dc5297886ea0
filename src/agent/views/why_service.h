/* The sentences of Why for a service. */
#pragma once

#include "agent/services/services.h"

void explain_service(const Service *service, json_t *details, json_t *changes);
