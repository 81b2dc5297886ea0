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
        .tentative = request->tentative,
    };
    snprintf(ret->spawn.pool, sizeof(ret->spawn.pool), "%s", request->pool ?: "");
    CLEANUP(strv_clear) Strv directory = {}, groups = {};
    strv_push(&directory, request->directory);
    for (size_t i = 0; i < request->group_count; i++)
        strv_push_owned(&groups, string_format("%u", request->groups[i]));
    const Strv lists[] = {directory, request->argv, request->environment, groups};
    return parcel_pack(lists, COUNT_OF(lists));
}

static int parcel_read(int fd, char **ret_bytes, const char **ret_end) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -EBADF;
    char *bytes = *ret_bytes = NEW_ARRAY(char, status.st_size + 1);
    *ret_end = bytes + status.st_size;
    return pread(fd, bytes, status.st_size, 0) == status.st_size ? 0 : -EIO;
}

/* Points at the next strings, of which there may be too few. */
static Strv point_at(char **next, const char *end, size_t count) {
    Strv strings = {NEW_ARRAY(char *, MIN(count, (size_t)(end + 1 - *next)) + 1)};
    for (; strings.count < count && *next < end; *next += strlen(*next) + 1)
        strings.items[strings.count++] = *next;
    return strings;
}

/* The strings stay in one block, since after a clone each page that the keeper frees is copied first. */
int message_to_spawn(const Message *message, int parcel_fd, ReceivedSpawn *ret) {
    const SpawnBody *body = &message->spawn;
    CLEANUP(freep) char *bytes = NULL;
    const char *end = NULL;
    int r = parcel_read(parcel_fd, &bytes, &end);
    if (r < 0)
        return r;
    char *next = bytes + strlen(bytes) + 1;
    Strv argv = point_at(&next, end, body->argument_count),
         environment = point_at(&next, end, body->variable_count),
         numbers = point_at(&next, end, body->group_count);
    CLEANUP(freep)
    char **arguments = argv.items, **variables = environment.items, **group_names = numbers.items;
    if (argv.count == 0 || argv.count < body->argument_count || environment.count < body->variable_count ||
        numbers.count < body->group_count || !memchr(body->pool, 0, sizeof(body->pool)))
        return -EBADMSG;

    gid_t *groups = NEW_ARRAY(gid_t, body->group_count);
    SpawnRequest request = {
        .id = message_id(message),
        .uid = body->uid,
        .gid = body->gid,
        .groups = groups,
        .group_count = body->group_count,
        .argv = {TAKE(arguments), argv.count},
        .environment = {TAKE(variables), environment.count},
        .directory = bytes,
        .umask = body->umask,
        .pool = *body->pool ? body->pool : NULL,
        .delegate = body->delegate,
        .tentative = body->tentative,
        .weight = body->weight,
        .memory_max_bytes = body->memory_max_bytes,
        .tasks_max = body->tasks_max,
        .log_max_bytes = body->log_max_bytes,
    };
    for (size_t i = 0; i < body->group_count; i++)
        groups[i] = (gid_t)strtoul(group_names[i], NULL, 10);
    *ret = (ReceivedSpawn){request, TAKE(bytes), groups};
    return 0;
}

void received_spawn_clear(ReceivedSpawn *spawn) {
    free(spawn->request.argv.items);
    free(spawn->request.environment.items);
    free(spawn->bytes);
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
    CLEANUP(freep) char *bytes = NULL;
    const char *end = NULL;
    int r = parcel_read(fd, &bytes, &end);
    if (r < 0)
        return r;
    *ret = (Strv){};
    for (const char *at = bytes; at < end; at += strlen(at) + 1)
        strv_push(ret, at);
    return 0;
}

struct sockaddr_un keeper_address(int state_fd) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" KEEPER_SOCKET, state_fd);
    return address;
}
