/* libmicrohttpd within an sd-event loop. */
#include <netdb.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "gateway/connections.h"
#include "gateway/guard.h"
#include "gateway/job_waits.h"
#include "gateway/owntracks.h"
#include "gateway/routes.h"

#define CONNECTIONS_MAX 4096
#define POLLS_MAX 128
#define POLLS_PER_TOKEN_MAX 8
#define SPARE_DESCRIPTORS 64

/* A connection can need a second descriptor, for its call or its result. Of all connections, three quarters
 * may wait for results, and one token's waits take a third of those. */
static Bounds find_bounds(void) {
    struct rlimit files = {};
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    getrlimit(RLIMIT_NOFILE, &files);
    size_t connections =
        MIN(files.rlim_cur / 2 - MIN(files.rlim_cur / 8, SPARE_DESCRIPTORS), CONNECTIONS_MAX);
    return (Bounds){
        .connections = connections,
        .requests_per_token = connections / 4 + connections / 16,
        .waits = {[WAIT_POLL] = MIN(connections / 8, POLLS_MAX), [WAIT_RESULT] = connections / 4 * 3},
        .waits_per_token = {[WAIT_POLL] = POLLS_PER_TOKEN_MAX, [WAIT_RESULT] = connections / 4},
    };
}

static void take_body(Exchange *exchange, const char *data, size_t size) {
    size_t before = exchange->received_bytes;
    exchange->received_bytes += size;
    if (owntracks_is_route(exchange)) {
        /* A photo on a slow link takes longer than any other request may. */
        if (before < OWNTRACKS_BYTES_MAX &&
            before / BODY_BYTES_MAX < exchange->received_bytes / BODY_BYTES_MAX)
            connection_set_deadline(exchange->gateway, exchange->connection, true);
        owntracks_take_body(exchange, data, size);
        return;
    }
    if (exchange->body_size + size <= BODY_BYTES_MAX)
        memcpy(exchange_body(exchange) + exchange->body_size, data, size);
    exchange->body_size += size;
}

static enum MHD_Result send_answer(Exchange *exchange) {
    connection_set_deadline(exchange->gateway, exchange->connection, false);
    /* Until the agent has answered, the token may be a good one. */
    connection_set_kept(exchange->gateway, exchange->connection,
                        exchange->token && exchange->status < MHD_HTTP_BAD_REQUEST);
    if (exchange->response) {
        guard_note_answer(exchange);
        return MHD_queue_response(exchange->connection, exchange->status, exchange->response);
    }
    if (exchange->gateway->stopping)
        return MHD_NO;
    exchange_suspend(exchange);
    return MHD_YES;
}

/* Called for the head, for each piece of the body, at its end, and again after each resumption. */
static enum MHD_Result on_request(void *gateway, struct MHD_Connection *connection, const char *path,
                                  const char *verb, const char *version, const char *data, size_t *size,
                                  void **context) {
    Exchange *exchange = *context;
    if (!exchange) {
        *context = exchange = exchange_new(gateway, connection);
        route_admit(exchange, verb, path);
        return exchange->response ? send_answer(exchange) : MHD_YES;
    }
    if (*size > 0) {
        take_body(exchange, data, *size);
        *size = 0;
        return MHD_YES;
    }
    if (!exchange->dispatched && !exchange->response)
        route_serve(exchange);
    exchange->dispatched = true;
    return send_answer(exchange);
}

static void on_completed(void *gateway, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode code) {
    if (*context)
        exchange_free(TAKE(*context));
    connection_set_deadline(gateway, connection, true);
    connection_set_kept(gateway, connection, false);
}

/* The routes unescape, since a subject's name may hold a slash. */
static size_t keep_escapes(void *userdata, struct MHD_Connection *connection, char *text) {
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(Gateway *gateway, int listen_fd) {
    const Settings *settings = &gateway->settings;
    /* On loopback every client has the same address. */
    size_t per_address = address_is_loopback(&settings->address) ? 0 : gateway->bounds.requests_per_token;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listen_fd},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)gateway->bounds.connections},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, (intptr_t)per_address},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEAD_BYTES_MAX},
        {MHD_OPTION_CONNECTION_TIMEOUT, settings->idle_usec / USEC_PER_SEC},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connection_notify, gateway},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, gateway},
        {MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)keep_escapes},
        {settings->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, settings->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, settings->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (settings->key ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, gateway, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_END);
}

static void announce(const Settings *settings, int listen_fd) {
    Address address = {};
    socklen_t size = sizeof(address);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listen_fd, &address.any, &size);
    getnameinfo(&address.any, size, host, sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    printf(address.any.sa_family == AF_INET6 ? "%s://[%s]:%s\n" : "%s://%s:%s\n",
           settings->key ? "https" : "http", host, port);
    fflush(stdout);
    sd_notify(false, "READY=1");
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *gateway) {
    ((Gateway *)gateway)->stopping = true;
    return 0;
}

/* The loop runs the library after every event. */
static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    return 0;
}

static int serve(Gateway *gateway, struct MHD_Daemon *daemon, int listen_fd) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int r, epoll_fd = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    if ((r = sd_event_add_signal(gateway->event, NULL, SIGTERM, on_signal, gateway)) < 0 ||
        (r = sd_event_add_signal(gateway->event, NULL, SIGINT, on_signal, gateway)) < 0 ||
        (r = sd_event_add_io(gateway->event, NULL, epoll_fd, EPOLLIN, on_ready, NULL)) < 0)
        return r;
    announce(&gateway->settings, listen_fd);
    while (r >= 0 && !gateway->stopping) {
        gateway->connections.has_freed = false;
        MHD_run(daemon);
        /* At its limit the library stops listening, and only a further run makes it begin again. */
        MHD_UNSIGNED_LONG_LONG msec = 0;
        bool is_timed = gateway->connections.has_freed || MHD_get_timeout(daemon, &msec) == MHD_YES;
        r = sd_event_run(gateway->event, is_timed ? msec * USEC_PER_MSEC : UINT64_MAX);
    }
    return r;
}

int server_run(Gateway *gateway, int listen_fd, Error *error) {
    signal(SIGPIPE, SIG_IGN);
    CLEANUP(sd_event_unrefp) sd_event *event = NULL;
    int r = sd_event_new(&event);
    if (r < 0)
        return error_errno(error, r, "cannot set up the event loop");
    gateway->event = event;
    gateway->bounds = find_bounds();
    struct MHD_Daemon *daemon = start_daemon(gateway, listen_fd);
    if (!daemon)
        return error_set(error, EINVAL, "cannot start the server%s",
                         gateway->settings.key ? ": --tls-cert and --tls-key must be a certificate and its "
                                                 "unencrypted key, in PEM"
                                               : "");
    r = serve(gateway, daemon, listen_fd);
    /* The library cannot stop while a connection is suspended. */
    gateway->stopping = true;
    list_foreach (Exchange, exchange, &gateway->exchanges, link) {
        exchange_resume(exchange);
    }
    MHD_stop_daemon(daemon);
    job_waits_close(gateway);
    sd_event_source_disable_unref(gateway->turn_timer);
    return r < 0 ? error_errno(error, r, "the event loop failed") : 0;
}
