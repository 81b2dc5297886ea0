#include "api/client.h"

#include <grp.h>
#include <libgen.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "api/names.h"
#include "base/paths.h"
#include "format/units.h"

#define ANSWER_USEC USEC_PER_MINUTE
#define RECONNECT_USEC USEC_PER_MINUTE
#define RETRY_MIN_USEC (5 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (200 * USEC_PER_MSEC)
#define NO_TIMEOUT UINT64_MAX

static void disconnect(Client *client) {
    client->reply = sd_bus_message_unref(client->reply);
    client->bus = sd_bus_close_unref(client->bus);
}

void client_clear(Client *client) {
    disconnect(client);
    free(client->socket);
    *client = (Client){};
}

char *client_default_socket(void) {
    const char *named = getenv("NIGH_SOCKET");
    if (named && *named)
        return string_copy(named);
    CLEANUP(freep) char *own = path_default_socket();
    return own && access(own, F_OK) == 0 ? TAKE(own) : string_copy(SYSTEM_SOCKET);
}

static int explain_denial(const char *path, Error *error) {
    /* What bars the way is the socket, or else the deepest folder above it that can be seen. */
    CLEANUP(freep) char *copy = string_copy(path);
    char *barrier = copy;
    struct stat status = {};
    while (stat(barrier, &status) < 0 && strlen(barrier) > 1)
        barrier = dirname(barrier);

    const struct group *group = getgrgid(status.st_gid);
    mode_t needed = S_ISDIR(status.st_mode) ? S_IXGRP : S_IWGRP;
    if (!group || status.st_gid == 0 || !(status.st_mode & needed))
        return error_set(error, EACCES,
                         "permission denied for the agent at %s: %s is open to no group; its administrator "
                         "can admit one with `nighd --group NAME`",
                         path, barrier);
    return error_set(error, EACCES,
                     "permission denied for the agent at %s: join the group %s (`sudo usermod -aG %s $USER`) "
                     "and log in again",
                     path, group->gr_name, group->gr_name);
}

static int explain_connect(const char *path, int r, Error *error) {
    if (r == -EACCES)
        return explain_denial(path, error);
    if (r != -ENOENT && r != -ECONNREFUSED)
        return error_errno(error, r, "cannot reach the agent at %s", path);
    return error_set(error, ECONNREFUSED,
                     "no agent is running at %s; start one with `nighd`, or point NIGH_SOCKET at its socket",
                     path);
}

/* Not sd_bus_set_address(), which would need the path escaped, and blurs why a connection failed. */
static int open_socket(const char *path, Error *error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof(address.sun_path))
        return error_set(error, ENAMETOOLONG, "a socket's path cannot be longer than %zu bytes: %s",
                         sizeof(address.sun_path) - 1, path);
    memcpy(address.sun_path, path, strlen(path) + 1);
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return explain_connect(path, -errno, error);
    return take_fd(&fd);
}

static int explain_failure(const Client *client, int r, const sd_bus_error *failure, Error *error) {
    if (failure && failure->name && strstr(failure->name, API_INTERFACE ".") == failure->name)
        return error_set(error, EREMOTEIO, "%s", failure->message ?: failure->name);
    if (sd_bus_is_open(client->bus) <= 0 || r == -ECONNRESET || r == -ENOTCONN || r == -EPIPE)
        return error_set(error, ECONNRESET, "the agent at %s closed the connection without an answer",
                         client->socket);
    if (r == -ETIMEDOUT)
        return error_set(error, ETIMEDOUT, "the agent at %s does not answer", client->socket);
    return error_set(error, EIO, "cannot call the agent at %s: %s", client->socket,
                     failure && failure->message ? failure->message : strerror(-r));
}

static int ensure_connected(Client *client, Error *error) {
    if (client->bus)
        return 0;
    if (!client->socket)
        client->socket = client_default_socket();
    CLEANUP(closep) int fd = open_socket(client->socket, error);
    if (fd < 0)
        return fd;
    client->connected_at = clock_usec(CLOCK_MONOTONIC);

    int r = sd_bus_new(&client->bus);
    if (r >= 0)
        r = sd_bus_set_fd(client->bus, fd, fd);
    if (r < 0)
        return error_errno(error, r, "cannot set up a connection");
    take_fd(&fd);
    r = sd_bus_start(client->bus);
    return r < 0 ? explain_failure(client, r, NULL, error) : 0;
}

int client_reconnect(Client *client, Error *error) {
    /* A connection that broke at once does not start the minute afresh. */
    usec_t now = clock_usec(CLOCK_MONOTONIC);
    if (client->lost_at == 0 || now - client->connected_at > USEC_PER_SEC)
        client->lost_at = now;

    for (; now - client->lost_at < RECONNECT_USEC; now = clock_usec(CLOCK_MONOTONIC)) {
        disconnect(client);
        usleep((useconds_t)CLAMP((now - client->lost_at) / 4, RETRY_MIN_USEC, RETRY_MAX_USEC));
        if (ensure_connected(client, error) >= 0)
            return 0;
    }
    return error_set(error, ETIMEDOUT, "the agent at %s went away, and has not come back within %s",
                     client->socket, format_duration(RECONNECT_USEC).text);
}

static int read_reply(sd_bus_message *reply, json_t **ret, Error *error) {
    if (!ret)
        return 0;
    const char *text;
    int r = sd_bus_message_read(reply, "s", &text);
    if (r < 0)
        return error_errno(error, r, "cannot read the agent's reply");
    r = json_parse_object(text, strlen(text), ret, error);
    return r < 0 ? error_prefix(error, r, "cannot read the agent's reply") : 0;
}

static int call(Client *client, const char *method, uint64_t timeout_usec, json_t **ret, Error *error,
                const char *types, va_list arguments) {
    int r = ensure_connected(client, error);
    if (r < 0)
        return r;
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL, *reply = NULL;
    CLEANUP(sd_bus_error_free) sd_bus_error failure = SD_BUS_ERROR_NULL;
    r = sd_bus_message_new_method_call(client->bus, &message, NULL, API_PATH, API_INTERFACE, method);
    if (r >= 0)
        r = sd_bus_message_appendv(message, types, arguments);
    if (r >= 0)
        r = sd_bus_call(client->bus, message, timeout_usec, &failure, &reply);
    return r < 0 ? explain_failure(client, r, &failure, error) : read_reply(reply, ret, error);
}

int client_call_with(Client *client, const char *method, json_t **ret, Error *error, const char *types, ...) {
    va_list arguments;
    va_start(arguments, types);
    int r = call(client, method, NO_TIMEOUT, ret, error, types, arguments);
    va_end(arguments);
    return r;
}

static int call_briefly(Client *client, const char *method, json_t **ret, Error *error, ...) {
    va_list arguments;
    va_start(arguments, error);
    int r = call(client, method, ANSWER_USEC, ret, error, "s", arguments);
    va_end(arguments);
    return r;
}

static char *request_text(const json_t *request) {
    return request ? json_print(request) : string_copy("{}");
}

int client_call(Client *client, const char *method, const json_t *request, json_t **ret, Error *error) {
    CLEANUP(freep) char *text = request_text(request);
    return call_briefly(client, method, ret, error, text);
}

int client_call_patiently(Client *client, const char *method, const json_t *request, json_t **ret,
                          Error *error) {
    CLEANUP(freep) char *text = request_text(request);
    for (;;) {
        int r = client_call_with(client, method, ret, error, "s", text);
        if (r != -ECONNRESET)
            return r;
        r = client_reconnect(client, error);
        if (r < 0)
            return r;
    }
}

static int keep_reply(sd_bus_message *reply, void *userdata, sd_bus_error *unused) {
    Client *client = userdata;
    client->reply = sd_bus_message_ref(reply);
    return 1;
}

int client_send(Client *client, const char *method, const json_t *request, Error *error) {
    int r = ensure_connected(client, error);
    if (r < 0)
        return r;
    CLEANUP(freep) char *text = request_text(request);
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    r = sd_bus_message_new_method_call(client->bus, &message, NULL, API_PATH, API_INTERFACE, method);
    if (r >= 0)
        r = sd_bus_message_append(message, "s", text);
    if (r >= 0)
        r = sd_bus_call_async(client->bus, NULL, message, keep_reply, client, NO_TIMEOUT);
    return r < 0 ? explain_failure(client, r, NULL, error) : 0;
}

int client_receive(Client *client, int interrupt_fd, json_t **ret, Error *error) {
    while (!client->reply) {
        int r = sd_bus_process(client->bus, NULL);
        if (r < 0)
            return explain_failure(client, r, NULL, error);
        if (r > 0)
            continue;
        struct pollfd fds[] = {{interrupt_fd, POLLIN},
                               {sd_bus_get_fd(client->bus), (short)sd_bus_get_events(client->bus)}};
        if (poll(fds, COUNT_OF(fds), -1) < 0 && errno != EINTR)
            return error_errno(error, -errno, "cannot wait for the agent");
        if (fds[0].revents)
            return -EINTR;
    }
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = TAKE(client->reply);
    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    return failure ? explain_failure(client, -EIO, failure, error) : read_reply(reply, ret, error);
}
