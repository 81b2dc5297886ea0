#include "agent/socket_bus.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>

#include "agent/methods.h"
#include "api/names.h"

/* Replies that a client has left unread before it is dropped. */
#define UNREAD_REPLIES_MAX 8
#define GATEWAY_UNREAD_REPLIES_MAX 4096
/* What one client gets before the others' turn. */
#define STEPS_MAX 16
#define TURN_USEC (5 * USEC_PER_MSEC)
/* sd-bus asks for 8 MiB, and what lies there unread is charged to no client. */
#define SEND_BUFFER_BYTES (100 << 10)
/* A client that sends this many at once is dropped, since any more go uncounted. */
#define DESCRIPTORS_SEEN 8

/* sd-bus gathers a whole message, and any number of descriptors, before it shows any, and does not say how
 * much it holds. The kernel can tell: each read lowers a socket's peek offset by its size, and descriptors
 * that arrive get the lowest free numbers. */
struct Meter {
    bool running;
    int free_fds[DESCRIPTORS_SEEN];
    size_t free_count;
    size_t message_bytes; /* of the message that this step completed */
};

static int meter_start(Client *client, Meter *meter) {
    *meter = (Meter){.running = true};
    for (int fd = -1; meter->free_count < DESCRIPTORS_SEEN; close(fd)) {
        if ((fd = fcntl(client->fd, F_DUPFD_CLOEXEC, fd + 1)) < 0)
            break;
        meter->free_fds[meter->free_count++] = fd;
    }
    return setsockopt(client->fd, SOL_SOCKET, SO_PEEK_OFF, &(int){INT_MAX}, sizeof(int)) < 0 ? -errno : 0;
}

/* Charges the client for what has been read since the start. */
static int meter_stop(Client *client, Meter *meter) {
    if (!meter->running)
        return 0;
    meter->running = false;
    int offset;
    if (getsockopt(client->fd, SOL_SOCKET, SO_PEEK_OFF, &offset, &(socklen_t){sizeof(offset)}) < 0)
        return -errno;
    size_t taken = 0;
    while (taken < meter->free_count && fcntl(meter->free_fds[taken], F_GETFD) >= 0)
        taken++;
    client->unfinished_bytes += (size_t)(INT_MAX - offset) + taken * DESCRIPTOR_BYTES;
    return taken == DESCRIPTORS_SEEN ? -ETOOMANYREFS : 0;
}

static uint64_t count_unread(const Client *client) {
    uint64_t unread = 0;
    sd_bus_get_n_queued_write(client->bus, &unread);
    return unread;
}

void client_note_reply(Client *client, uid_t owner) {
    /* The agent's own user runs the gateway of a personal agent. */
    if (!client->repliees && owner != EVERY_USER && (client->is_gateway || client->identity.uid == geteuid()))
        client->repliees = NEW_ARRAY(uid_t, GATEWAY_UNREAD_REPLIES_MAX);
    if (client->repliees)
        client->repliees[client->reply_count++ % GATEWAY_UNREAD_REPLIES_MAX] = owner;
}

size_t client_count_unread(const Client *client, uid_t owner) {
    uint64_t unread = count_unread(client);
    size_t count = 0;
    for (uint64_t age = 1; age <= MIN(unread, client->reply_count); age++)
        count += client->repliees[(client->reply_count - age) % GATEWAY_UNREAD_REPLIES_MAX] == owner;
    return count;
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    Client *client = userdata;
    if (meter_stop(client, client->meter) < 0) {
        client->is_over = true;
        return 1;
    }
    client->meter->message_bytes = client->unfinished_bytes;
    client->unfinished_bytes = 0;
    /* `busctl --address` takes the agent for a broker, and asks for a name first. */
    if (!client->greeted && sd_bus_message_is_method_call(message, "org.freedesktop.DBus", "Hello") > 0) {
        client->greeted = true;
        sd_bus_reply_method_return(message, "s", ":1.1");
        return 1;
    }
    uint64_t unread_max =
        client->is_gateway || client->repliees ? GATEWAY_UNREAD_REPLIES_MAX : UNREAD_REPLIES_MAX;
    Error error;
    int r = client_check_admitted(client, &error);
    if (r < 0)
        request_fail(client, &(Request){message}, r, &error);
    client->is_over = r < 0 || count_unread(client) > unread_max || message_is_disconnection(message);
    return client->is_over;
}

static int on_call(sd_bus_message *message, void *userdata, sd_bus_error *unused) {
    Client *client = userdata;
    methods_call(client, (Request){message, .bytes = client->meter->message_bytes});
    return 1;
}

sd_bus_vtable *socket_bus_describe(void) {
    return methods_describe(on_call);
}

static int step(Client *client) {
    Meter meter;
    size_t before = client->unfinished_bytes;
    int r = meter_start(client, &meter);
    if (r < 0)
        return r;
    client->meter = &meter;
    r = sd_bus_process(client->bus, NULL);
    client->meter = NULL;
    if (meter_stop(client, &meter) < 0 ||
        (client->unfinished_bytes > before && client_check_memory(client, 0, &(Error){}) < 0))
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
    if (count_unread(client) == 0)
        client->unsent_bytes = 0;
    int events = sd_bus_get_events(client->bus);
    return sd_event_source_set_io_events(source,
                                         client->has_more || events <= 0 ? EPOLLIN | EPOLLOUT : events);
}

void socket_bus_start(Client *client, sd_id128_t server_id, const sd_bus_vtable *vtable) {
    /* sd-bus closes its descriptor when it likes, and the loop must not lose the one that it watches. */
    CLEANUP(closep) int fd = fcntl(client->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || sd_bus_new(&client->bus) < 0 || sd_bus_set_fd(client->bus, fd, fd) < 0) {
        client_drop(client);
        return;
    }
    take_fd(&fd);
    client->serve = serve;
    client->has_more = true;
    if (sd_bus_set_server(client->bus, true, server_id) < 0 ||
        sd_bus_add_filter(client->bus, NULL, on_message, client) < 0 ||
        sd_bus_add_object_vtable(client->bus, NULL, API_PATH, API_INTERFACE, vtable, client) < 0 ||
        sd_event_source_set_prepare(client->source, on_prepare) < 0 || sd_bus_start(client->bus) < 0 ||
        setsockopt(client->fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER_BYTES}, sizeof(int)) < 0)
        client_drop(client);
}
