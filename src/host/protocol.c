#include "host/protocol.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/memory.h"

Message message_new(MessageType type, AttemptId id, int64_t value) {
    Message message = {.type = type, .attempt = id.number, .job = id.job};
    message.value = value;
    return message;
}

AttemptId message_id(const Message *message) {
    return (AttemptId){message->job, message->attempt};
}

Message message_from_end(const AttemptEnd *end) {
    Message message = message_new(MESSAGE_ENDED, end->id, 0);
    message.ended = (EndedBody){
        .ending = end->ending,
        .code = end->code,
        .out_of_memory = end->out_of_memory,
        .stopped = end->stopped,
        .source = end->usage.source,
        .ended_at = end->ended_at,
        .cpu_usec = end->usage.cpu_usec,
        .wait_usec = end->usage.wait_usec,
        .memory_peak_bytes = end->usage.memory_peak_bytes,
        .io_bytes = end->usage.io_bytes,
        .net_rx_bytes = end->usage.net_rx_bytes,
        .net_tx_bytes = end->usage.net_tx_bytes,
    };
    return message;
}

AttemptEnd message_to_end(const Message *message) {
    const EndedBody *body = &message->ended;
    return (AttemptEnd){
        .id = message_id(message),
        .ending = body->ending,
        .code = body->code,
        .out_of_memory = body->out_of_memory,
        .stopped = body->stopped,
        .ended_at = body->ended_at,
        .usage = {.source = body->source,
                  .cpu_usec = body->cpu_usec,
                  .wait_usec = body->wait_usec,
                  .memory_peak_bytes = body->memory_peak_bytes,
                  .io_bytes = body->io_bytes,
                  .net_rx_bytes = body->net_rx_bytes,
                  .net_tx_bytes = body->net_tx_bytes},
    };
}

int message_from_spawn(const SpawnRequest *request, Message *ret) {
    *ret = message_new(MESSAGE_SPAWN, request->id, 0);
    ret->spawn = (SpawnBody){
        .uid = request->uid,
        .gid = request->gid,
        .umask = request->umask,
        .weight = request->weight,
        .argument_count = request->argv.count,
        .variable_count = request->environment.count,
        .group_count = request->group_count,
        .has_stdio = request->stdio != NULL,
        .memory_max_bytes = request->memory_max_bytes,
        .tasks_max = request->tasks_max,
        .log_max_bytes = request->log_max_bytes,
        .delegate = request->delegate,
    };
    snprintf(ret->spawn.pool, sizeof(ret->spawn.pool), "%s", request->pool ?: "");
    CLEANUP(strv_clear) Strv directory = {}, groups = {};
    strv_push(&directory, request->directory);
    for (size_t i = 0; i < request->group_count; i++)
        strv_push_owned(&groups, string_format("%u", request->groups[i]));
    const Strv lists[] = {directory, request->argv, request->environment, groups};
    return parcel_pack(lists, COUNT_OF(lists));
}

/* Moves strings from one list to the end of another. Yields the place after them. */
static char **move_strings(char **from, size_t count, Strv *to) {
    for (size_t i = 0; i < count; i++)
        strv_push_owned(to, TAKE(from[i]));
    return from + count;
}

int message_to_spawn(const Message *message, int parcel_fd, ReceivedSpawn *ret) {
    const SpawnBody *body = &message->spawn;
    Strv strings = {};
    int r = parcel_unpack(parcel_fd, &strings);
    if (r < 0)
        return r;
    uint64_t needed = UINT64_C(1) + body->argument_count + body->variable_count + body->group_count;
    if (!strings.items || strings.count < needed || body->argument_count == 0 ||
        !memchr(body->pool, 0, sizeof(body->pool))) {
        strv_clear(&strings);
        return -EBADMSG;
    }

    gid_t *groups = NEW_ARRAY(gid_t, body->group_count);
    SpawnRequest request = {
        .id = message_id(message),
        .uid = body->uid,
        .gid = body->gid,
        .groups = groups,
        .group_count = body->group_count,
        .directory = strings.items[0],
        .umask = body->umask,
        .pool = *body->pool ? body->pool : NULL,
        .delegate = body->delegate,
        .weight = body->weight,
        .memory_max_bytes = body->memory_max_bytes,
        .tasks_max = body->tasks_max,
        .log_max_bytes = body->log_max_bytes,
    };
    char **next = move_strings(strings.items + 1, body->argument_count, &request.argv);
    next = move_strings(next, body->variable_count, &request.environment);
    for (size_t i = 0; i < body->group_count; i++)
        groups[i] = (gid_t)strtoul(next[i], NULL, 10);
    *ret = (ReceivedSpawn){request, strings, groups};
    return 0;
}

void received_spawn_clear(ReceivedSpawn *spawn) {
    strv_clear(&spawn->request.argv);
    strv_clear(&spawn->request.environment);
    strv_clear(&spawn->strings);
    free(spawn->groups);
    *spawn = (ReceivedSpawn){};
}

int parcel_pack(const Strv *lists, size_t list_count) {
    CLEANUP(freep) char *bytes = NULL;
    size_t size = 0;
    FILE *stream = must(open_memstream(&bytes, &size));
    for (size_t list = 0; list < list_count; list++)
        for (size_t i = 0; i < lists[list].count; i++)
            fwrite(lists[list].items[i], strlen(lists[list].items[i]) + 1, 1, stream);
    bool complete = !ferror(stream);
    if (fclose(stream) != 0 || !complete)
        return -ENOMEM;

    CLEANUP(closep) int fd = memfd_create("nigh-parcel", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    return write(fd, bytes, size) == (ssize_t)size ? take_fd(&fd) : -ENOMEM;
}

int parcel_unpack(int fd, Strv *ret) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -errno;
    CLEANUP(freep) char *bytes = NEW_ARRAY(char, status.st_size + 1);
    if (pread(fd, bytes, status.st_size, 0) != status.st_size)
        return -EIO;
    *ret = (Strv){};
    for (const char *at = bytes; at < bytes + status.st_size; at += strlen(at) + 1)
        strv_push(ret, at);
    return 0;
}

struct sockaddr_un keeper_address(int state_fd) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" KEEPER_SOCKET, state_fd);
    return address;
}
