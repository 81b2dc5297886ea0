#include "api/client.h"

#include <grp.h>
#include <libgen.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/paths.h"
#include "format/units.h"

#define ANSWER_USEC USEC_PER_MINUTE
#define RECONNECT_USEC USEC_PER_MINUTE
#define RETRY_MIN_USEC (5 * USEC_PER_MSEC)
#define RETRY_MAX_USEC (200 * USEC_PER_MSEC)

static void disconnect(Client *client) {
    frame_clear(&client->incoming);
    frame_clear(&client->reply);
    if (client->connected)
        close(client->fd);
    client->connected = false;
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

static int explain_failure(const Client *client, int r, Error *error) {
    if (r == -ECONNRESET)
        return error_set(error, ECONNRESET, "the agent at %s closed the connection without an answer",
                         client->socket);
    if (r == -ETIMEDOUT)
        return error_set(error, ETIMEDOUT, "the agent at %s does not answer", client->socket);
    return error_set(error, EIO, "cannot call the agent at %s: %s", client->socket, strerror(-r));
}

static int ensure_connected(Client *client, Error *error) {
    if (client->connected)
        return 0;
    if (!client->socket)
        client->socket = client_default_socket();
    client->fd = open_socket(client->socket, error);
    if (client->fd < 0)
        return client->fd;
    client->connected = true;
    client->connected_at = clock_usec(CLOCK_MONOTONIC);
    return 0;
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

static int await_socket(const Client *client, short events, int interrupt_fd, usec_t deadline) {
    struct pollfd fds[] = {{interrupt_fd, POLLIN}, {client->fd, events}};
    usec_t left = MAX(deadline - clock_usec(CLOCK_MONOTONIC), 0);
    int count = poll(fds, COUNT_OF(fds), deadline == USEC_NEVER ? -1 : (int)(left / USEC_PER_MSEC));
    if (count < 0)
        return errno == EINTR ? 0 : -errno;
    return count == 0 ? -ETIMEDOUT : fds[0].revents ? -EINTR : 0;
}

static int send_call(Client *client, const char *method, Arguments arguments, usec_t deadline, Error *error) {
    static const int own[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    const int *stdio = client->stdio ?: own;
    int r = ensure_connected(client, error);
    if (r < 0)
        return r;
    CLEANUP(frame_clear)
    Frame frame =
        frame_new(++client->serial, (const char *const[]){method, arguments.first, arguments.second, NULL});
    while (r == 0 && (r = frame_send(client->fd, &frame, arguments.stdio ? stdio : NULL)) == 0)
        r = await_socket(client, POLLOUT, -1, deadline);
    /* An agent that refuses a call by its head says why, and hangs up. */
    return r < 0 && r != -ECONNRESET ? explain_failure(client, r, error) : 0;
}

static int read_reply(Frame *whole, json_t **ret, Error *error) {
    const char *refusal = frame_string(whole, 0), *text = frame_string(whole, 1);
    int r = 0;
    if (!text)
        r = error_errno(error, -EBADMSG, "cannot read the agent's reply");
    else if (*refusal)
        r = error_set(error, EREMOTEIO, "%s", text);
    else if (ret && (r = json_parse_object(text, strlen(text), ret, error)) < 0)
        error_prefix(error, r, "cannot read the agent's reply");
    frame_clear(whole);
    return r;
}

static int receive_reply(Client *client, uint32_t serial, int interrupt_fd, usec_t deadline, json_t **ret,
                         Error *error) {
    for (Frame *frame = &client->incoming;;) {
        int r = await_socket(client, POLLIN, interrupt_fd, deadline);
        if (r == -EINTR)
            return r;
        if (r < 0 || (r = frame_receive(client->fd, frame)) < 0)
            return explain_failure(client, r, error);
        if (r == 0)
            continue;
        if (frame->head.serial == serial)
            return read_reply(frame, ret, error);
        if (frame->head.serial == client->awaited && !client->reply.body) {
            client->reply = *frame;
            *frame = (Frame){};
        }
        frame_clear(frame);
    }
}

static int call(Client *client, const char *method, Arguments arguments, usec_t deadline, json_t **ret,
                Error *error) {
    int r = send_call(client, method, arguments, deadline, error);
    return r < 0 ? r : receive_reply(client, client->serial, -1, deadline, ret, error);
}

int client_call_with(Client *client, const char *method, Arguments arguments, json_t **ret, Error *error) {
    return call(client, method, arguments, USEC_NEVER, ret, error);
}

static char *request_text(const json_t *request) {
    return request ? json_print(request) : string_copy("{}");
}

int client_call(Client *client, const char *method, const json_t *request, json_t **ret, Error *error) {
    CLEANUP(freep) char *text = request_text(request);
    return call(client, method, (Arguments){text}, clock_usec(CLOCK_MONOTONIC) + ANSWER_USEC, ret, error);
}

int client_call_patiently(Client *client, const char *method, const json_t *request, json_t **ret,
                          Error *error) {
    CLEANUP(freep) char *text = request_text(request);
    for (;;) {
        int r = client_call_with(client, method, (Arguments){text}, ret, error);
        if (r != -ECONNRESET)
            return r;
        r = client_reconnect(client, error);
        if (r < 0)
            return r;
    }
}

int client_send(Client *client, const char *method, const json_t *request, Error *error) {
    CLEANUP(freep) char *text = request_text(request);
    frame_clear(&client->reply);
    client->awaited = client->serial + 1;
    return send_call(client, method, (Arguments){text}, USEC_NEVER, error);
}

int client_receive(Client *client, int interrupt_fd, json_t **ret, Error *error) {
    if (client->reply.body)
        return read_reply(&client->reply, ret, error);
    return receive_reply(client, client->awaited, interrupt_fd, USEC_NEVER, ret, error);
}
