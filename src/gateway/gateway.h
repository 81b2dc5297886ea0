/* nigh-gateway turns HTTP requests into calls of the agent, which checks their tokens. One thread serves
 * everybody: a request that waits for the agent is suspended. */
#pragma once

#include <microhttpd.h>
#include <netinet/in.h>
#include <systemd/sd-bus.h>

#include "base/list.h"
#include "base/time.h"
#include "format/json.h"

#define BODY_BYTES_MAX ((size_t)64 << 10)
#define HEAD_BYTES_MAX ((size_t)32 << 10)
#define CONNECTIONS_MAX 512U
#define CONNECTIONS_PER_ADDRESS_MAX 64U
#define WAITERS_MAX 32
#define RESULT_WAITERS_MAX 128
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

typedef struct Gateway {
    Settings settings;
    sd_event *event;
    List exchanges;
    /* The exchanges that hold a call open until something happens. Those that wait for a result may stay for
     * hours, so they have their own places. */
    List waiters, result_waiters;
    usec_t paid_until[RATE_BUCKETS];
    bool stopping;
} Gateway;

bool address_is_loopback(const Address *address);

/* Serves until a signal ends it, after printing the URL. */
int server_run(Gateway *gateway, int listen_fd, Error *error);
/* As root, becomes the settings' user for good. */
int privileges_drop(const Settings *settings, Error *error);
