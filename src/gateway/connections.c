#include "gateway/connections.h"

#include "base/memory.h"

/* The library frees a place only on its next run, and accepts several connections in each. */
#define FREE_PART 16

typedef struct Connection {
    int fd;
    sd_event_source *deadline;
    bool is_dropped;
    Link of_spare;
} Connection;

static Connection *connection_of(struct MHD_Connection *handle) {
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static int on_deadline(sd_event_source *source, uint64_t now, void *connection) {
    shutdown(((Connection *)connection)->fd, SHUT_RDWR);
    return 0;
}

static void stop_counting(Connections *all, Connection *connection) {
    list_remove(&all->spare, &connection->of_spare);
    all->count -= !connection->is_dropped;
    connection->is_dropped = true;
}

static void make_room(Gateway *gateway) {
    Connections *all = &gateway->connections;
    Connection *oldest = list_first(&all->spare, Connection, of_spare);
    if (!oldest || all->count < gateway->bounds.connections - gateway->bounds.connections / FREE_PART)
        return;
    shutdown(oldest->fd, SHUT_RDWR);
    stop_counting(all, oldest);
}

void connection_notify(void *userdata, struct MHD_Connection *handle, void **context,
                       enum MHD_ConnectionNotificationCode code) {
    Gateway *gateway = userdata;
    if (code != MHD_CONNECTION_NOTIFY_STARTED) {
        Connection *connection = TAKE(*context);
        stop_counting(&gateway->connections, connection);
        sd_event_source_disable_unref(connection->deadline);
        free(connection);
        gateway->connections.has_freed = true;
        return;
    }
    make_room(gateway);
    Connection *connection = *context = NEW(Connection);
    connection->fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    sd_event_add_time_relative(gateway->event, &connection->deadline, CLOCK_MONOTONIC,
                               (uint64_t)gateway->settings.idle_usec, 0, on_deadline, connection);
    list_append(&gateway->connections.spare, &connection->of_spare);
    gateway->connections.count++;
}

void connection_set_deadline(const Gateway *gateway, struct MHD_Connection *handle, bool on) {
    sd_event_source *timer = connection_of(handle)->deadline;
    sd_event_source_set_time(timer, (uint64_t)(clock_usec(CLOCK_MONOTONIC) + gateway->settings.idle_usec));
    sd_event_source_set_enabled(timer, on ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

void connection_set_kept(Gateway *gateway, struct MHD_Connection *handle, bool is_kept) {
    Connection *connection = connection_of(handle);
    if (is_kept)
        list_remove(&gateway->connections.spare, &connection->of_spare);
    else if (!connection->is_dropped)
        list_append(&gateway->connections.spare, &connection->of_spare);
}
