#include "agent/rpc/socket_bus.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "agent/rpc/methods.h"
#include "api/names.h"

/* Replies that a client has left unread before it is dropped. */
#define UNREAD_REPLIES_MAX 8

/* What one client gets before the others' turn. */
#define STEPS_MAX 16
#define TURN_USEC (5 * USEC_PER_MSEC)
/* sd-bus asks for 8 MiB, and what lies there unread is charged to no client. */
#define SEND_BUFFER_BYTES (100 << 10)

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    Client *client = userdata;
    client->message_bytes = client->intake.bytes;
    client->intake.bytes = 0;
    /* `busctl --address` takes the agent for a broker, and asks for a name first. */
    if (!client->greeted && sd_bus_message_is_method_call(message, "org.freedesktop.DBus", "Hello") > 0) {
        client->greeted = true;
        sd_bus_reply_method_return(message, "s", ":1.1");
        return 1;
    }
    uint64_t unread_max =
        client->is_gateway || client->repliees ? GATEWAY_UNREAD_REPLIES_MAX : UNREAD_REPLIES_MAX;
    Error error;
    int r = client_check_admitted(client, sd_bus_message_get_member(message) ?: "", &error);
    if (r < 0)
        request_fail(client, &(Request){message}, r, &error);
    client->is_over =
        r < 0 || client_unread_replies(client) > unread_max || message_is_disconnection(message);
    return client->is_over;
}

static int on_call(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    Client *client = userdata;
    methods_call(client, (Request){message, .bytes = client->message_bytes});
    return 1;
}

sd_bus_vtable *socket_bus_describe(const Agent *agent) {
    return methods_describe(agent, on_call);
}

/* sd-bus gathers a whole message, and any number of descriptors, before it shows any. */
static int step(Client *client) {
    Intake before = client->intake;
    int r = sd_bus_process(client->bus, NULL);
    bool has_grown = client->intake.bytes > before.bytes || client->intake.descriptors > before.descriptors;
    if (has_grown && client_check_memory(client, 0, &(Error){}) < 0)
        return -ENOBUFS;
    return r;
}

static void serve(Client *client) {
    usec_t end = clock_usec(CLOCK_MONOTONIC) + TURN_USEC;
    int r, steps = 0;
    do
        r = step(client);
    while (r > 0 && !client->is_over && ++steps < STEPS_MAX && clock_usec(CLOCK_MONOTONIC) < end);
    client->has_more = r > 0;
    if (r < 0 || client->is_over)
        client_drop(client);
}

/* A message in sd-bus's buffer does not make the socket readable, so then any state of the socket will do. */
static int on_prepare(sd_event_source *source, void *userdata) {
    Client *client = userdata;
    if (client_unread_replies(client) == 0)
        client->unsent_bytes = 0;
    int events = sd_bus_get_events(client->bus);
    if (client->has_more || events <= 0)
        events = EPOLLIN | EPOLLOUT;
    return sd_event_source_set_io_events(source, (uint32_t)events);
}

void socket_bus_start(Client *client, sd_id128_t server_id, const sd_bus_vtable *vtable) {
    /* sd-bus closes its descriptor when it likes, and the loop must not lose the one that it watches. */
    CLEANUP(closep) int fd = fcntl(client->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || sd_bus_new(&client->bus) < 0 || sd_bus_set_fd(client->bus, fd, fd) < 0) {
        client_drop(client);
        return;
    }
    descriptors_guard(take_fd(&fd), client->identity.uid, &client->intake);
    client->serve = serve;
    client->has_more = true;
    if (sd_bus_set_server(client->bus, true, server_id) < 0 ||
        sd_bus_add_filter(client->bus, NULL, on_message, client) < 0 ||
        sd_bus_add_object_vtable(client->bus, NULL, API_PATH, API_INTERFACE, vtable, client) < 0 ||
        sd_event_source_set_prepare(client->source, on_prepare) < 0 || sd_bus_start(client->bus) < 0 ||
        setsockopt(client->fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int)) < 0)
        client_drop(client);
}
