/* nigh-gateway turns HTTP requests into calls of the agent, which checks their tokens. One thread serves
 * everybody: a request that waits for the agent is suspended. */
#pragma once

#include <microhttpd.h>
#include <netinet/in.h>
#include <systemd/sd-bus.h>

#include "base/list.h"
#include "base/time.h"
#include "format/json.h"
#include "gateway/agent_socket.h"

#define BODY_BYTES_MAX ((size_t)64 << 10)
#define HEAD_BYTES_MAX ((size_t)32 << 10)
#define WAIT_USEC (20 * USEC_PER_SEC)
#define RATE_BUCKETS 4096

typedef union Address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} Address;

typedef struct Settings {
    Address address;
    const char *socket, *user;
    char *certificate, *key; /* PEM; NULL without TLS */
    Strv hosts;
    int64_t requests_per_s;
    usec_t idle_usec;
} Settings;

/* Those that wait for a result may stay for hours, so they have places of their own. */
typedef enum WaitKind {
    WAIT_NONE,
    WAIT_POLL, /* or a stream */
    WAIT_RESULT,
} WaitKind;
#define WAIT_KIND_COUNT (WAIT_RESULT + 1)

/* What may be open at once, with the descriptors that there are. */
typedef struct Bounds {
    size_t connections, requests_per_token;
    size_t waits[WAIT_KIND_COUNT], waits_per_token[WAIT_KIND_COUNT];
} Bounds;

/* See connections.h. */
typedef struct Connections {
    size_t count;   /* without those that have been told to go */
    List spare;     /* those that serve no token, the longest first */
    bool has_freed; /* a place, in this run of the library */
} Connections;

/* See job_waits.h. */
typedef struct JobWaits {
    List all;
    sd_bus *bus; /* NULL while there are none, and during an outage */
    sd_event_source *retry;
    usec_t connected_at, lost_at;
} JobWaits;

typedef struct Gateway {
    Settings settings;
    Bounds bounds;
    AgentSocket agent;
    sd_event *event;
    Connections connections;
    List exchanges;
    size_t waits[WAIT_KIND_COUNT];
    List callers, turns; /* see callers.h */
    sd_event_source *turn_timer;
    JobWaits job_waits;
    usec_t paid_until[RATE_BUCKETS];
    bool stopping;
} Gateway;

bool address_is_loopback(const Address *address);

/* Serves until a signal ends it, after printing the URL. */
int server_run(Gateway *gateway, int listen_fd, Error *error);
/* As root, becomes the settings' user for good. */
int privileges_drop(Gateway *gateway, Error *error);
