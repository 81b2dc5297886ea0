/* What tells a service's health checks from its requests. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

#define HEALTH_PATH_MAX 120

/* Zeroed, nothing is a health check. */
typedef struct Health {
    char path[HEALTH_PATH_MAX + 1]; /* of a plain HTTP GET or HEAD; may be empty */
    bool has_client;
    struct in6_addr client; /* an IPv4 address is mapped */
} Health;

/* "/healthz", "10.0.0.5" or "::1". */
int health_parse(const char *text, Health *ret, Error *error);
