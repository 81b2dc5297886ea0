#include "host/spawn_packet.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "format/listen_address.h"

/* A request, with its arrays as text and its descriptors as flags. */
typedef struct Fields {
    SpawnRequest request;
    Strv groups;
    Strv limits; /* "RESOURCE:SOFT" */
    bool has_stdio, has_input;
} Fields;

#define FIELD(name, type, member) TAG(name, type, Fields, member)

static const Tag tags[] = {
    FIELD("env", TAG_LIST, request.environment),
    FIELD("limit", TAG_LIST, limits),
    FIELD("arg", TAG_LIST, request.argv),
    FIELD("uid", TAG_UNSIGNED, request.uid),
    FIELD("gid", TAG_UNSIGNED, request.gid),
    FIELD("group", TAG_LIST, groups),
    FIELD("directory", TAG_TEXT, request.directory),
    FIELD("umask", TAG_UNSIGNED, request.umask),
    FIELD("nice", TAG_SIGNED, request.limits.nice),
    FIELD("io-priority", TAG_SIGNED, request.limits.io_priority),
    FIELD("pool", TAG_TEXT, request.pool),
    FIELD("units", TAG_TEXT, request.units),
    FIELD("delegate", TAG_FLAG, request.delegate),
    FIELD("leased", TAG_FLAG, request.leased),
    FIELD("weight", TAG_UNSIGNED, request.weight),
    FIELD("memory-max", TAG_SIGNED, request.memory_max_bytes),
    FIELD("tasks-max", TAG_SIGNED, request.tasks_max),
    FIELD("timeout", TAG_SIGNED, request.timeout_usec),
    FIELD("warning", TAG_SIGNED, request.warning.signal.number),
    FIELD("warning-scope", TAG_UNSIGNED, request.warning.signal.scope),
    FIELD("warning-before", TAG_SIGNED, request.warning.before_usec),
    FIELD("stop-grace", TAG_SIGNED, request.stop_grace_usec),
    FIELD("log-max", TAG_SIGNED, request.log_max_bytes),
    FIELD("log-shared", TAG_FLAG, request.log_is_shared),
    FIELD("log-followed", TAG_FLAG, request.log_is_followed),
    FIELD("stdio", TAG_FLAG, has_stdio),
    FIELD("terminal", TAG_FLAG, request.terminal),
    FIELD("input", TAG_FLAG, has_input),
    FIELD("input-path", TAG_TEXT, request.input.path),
    FIELD("input-stamp", TAG_TEXT, request.input.stamp),
    FIELD("output", TAG_TEXT, request.output),
    FIELD("error", TAG_TEXT, request.error),
    FIELD("output-folders", TAG_UNSIGNED, request.output_folders),
    FIELD("error-folders", TAG_UNSIGNED, request.error_folders),
    FIELD("append", TAG_FLAG, request.append),
    FIELD("listen", TAG_LIST, request.listen),
    FIELD("listen-name", TAG_TEXT, request.listen_name),
    {},
};

static int add_fd(Packet *packet, int fd) {
    if (fd >= 0)
        packet->fds[packet->fd_count++] = fd;
    return MIN(fd, 0);
}

/* Closing a user's descriptor can take as long as that user likes, as with a file of their own FUSE mount. So
 * the keeper gets a socket in which they wait, and only the job's own process takes them out. */
static int seal_stdio(const int stdio[3]) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    CLEANUP(closep) int sender = ends[0], receiver = ends[1];
    int r = packet_send(sender, (Message){}, stdio, 3);
    return r == -ETOOMANYREFS ? -EMFILE : r < 0 ? r : take_fd(&receiver);
}

static Strv groups_as_text(const SpawnRequest *request) {
    Strv groups = {};
    for (size_t i = 0; i < request->group_count; i++)
        strv_push_owned(&groups, string_format("%u", request->groups[i]));
    return groups;
}

int spawn_pack(const SpawnRequest *request, Packet *ret) {
    CLEANUP(strv_clear) Strv groups = groups_as_text(request), limits = {};
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++)
        if (request->limits.given & 1U << resource)
            strv_push_owned(&limits, string_format("%d:%" PRIu64, resource, request->limits.soft[resource]));
    const Input *input = &request->input;
    ParcelWriter writer;
    parcel_begin(&writer);
    parcel_add_fields(&writer, tags, &(Fields){*request, groups, limits, request->stdio, input->bytes});

    Packet packet = {message_new(MESSAGE_SPAWN, request->id, request->tentative)};
    int r = add_fd(&packet, parcel_finish(&writer));
    if (r >= 0 && request->stdio)
        r = add_fd(&packet, seal_stdio(request->stdio));
    if (r >= 0 && input->bytes)
        r = add_fd(&packet, memory_file_new("nigh-input", input->bytes, input->size));
    if (r < 0)
        packet_clear(&packet);
    else
        *ret = packet;
    return r;
}

int spawn_pack_fixed(const SpawnRequest *request, Packet *ret) {
    if (request->terminal || request->input.bytes || request->input.path || request->listen.count > 0)
        return -EPROTONOSUPPORT;
    if (request->warning.signal.number != 0)
        return -EPROTONOSUPPORT;
    if (request->output || request->error || request->leased)
        return -EPROTONOSUPPORT;
    Packet packet = {message_new(MESSAGE_FIXED_SPAWN, request->id, 0)};
    FixedSpawnBody *body = &packet.message.fixed_spawn;
    *body = (FixedSpawnBody){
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
    /* It cannot share the space, so each log gets what it got from that keeper's own agent. */
    if (request->log_is_shared)
        body->log_max_bytes = INT64_C(8) << 20;
    snprintf(body->pool, sizeof(body->pool), "%s", request->pool ?: "");
    CLEANUP(strv_clear) Strv directory = {}, groups = groups_as_text(request);
    strv_push(&directory, request->directory);
    const Strv lists[] = {directory, request->argv, request->environment, groups};
    int r = add_fd(&packet, parcel_pack(lists, COUNT_OF(lists)));
    for (size_t i = 0; r >= 0 && request->stdio && i < 3; i++)
        r = add_fd(&packet, fcntl(request->stdio[i], F_DUPFD_CLOEXEC, 3)) < 0 ? -errno : 0;
    if (r < 0)
        packet_clear(&packet);
    else
        *ret = packet;
    return r;
}

static int read_limits(const Strv *texts, ProcessLimits *limits) {
    for (size_t i = 0; i < texts->count; i++) {
        char *colon;
        unsigned long resource = strtoul(texts->items[i], &colon, 10);
        if (*colon != ':' || resource >= RLIMIT_NLIMITS)
            return -EBADMSG;
        process_limits_set(limits, (int)resource, strtoull(colon + 1, NULL, 10));
    }
    return 0;
}

static int read_fields(const Packet *packet, ReceivedSpawn *spawn) {
    Fields fields = {.request = {.id = message_id(&packet->message), .tentative = packet->message.value}};
    int r = 0;
    for (char *field; r >= 0 && (field = parcel_next(&spawn->parcel));)
        r = parcel_read_field(field, tags, &fields);
    CLEANUP(freep) char **groups = fields.groups.items, **limits = fields.limits.items;
    SpawnRequest *request = &spawn->request;
    *request = fields.request;
    if (r < 0 || (r = read_limits(&(Strv){limits, fields.limits.count}, &request->limits)) < 0)
        return r;
    if (request->argv.count == 0 || !request->directory ||
        request->listen.count > (fields.has_stdio ? 0 : LISTEN_MAX))
        return -EBADMSG;
    if (packet->fd_count < 1U + fields.has_stdio + fields.has_input)
        return -EMFILE;

    spawn->stdio_fd = fields.has_stdio ? packet->fds[1] : -1;
    spawn->input_fd = fields.has_input ? packet->fds[1 + fields.has_stdio] : -1;
    request->groups = spawn->groups = NEW_ARRAY(gid_t, fields.groups.count);
    for (; request->group_count < fields.groups.count; request->group_count++)
        spawn->groups[request->group_count] = (gid_t)strtoul(groups[request->group_count], NULL, 10);
    return 0;
}

int spawn_unpack(const Packet *packet, ReceivedSpawn *ret) {
    if (packet->fd_count == 0)
        return -EMFILE;
    ReceivedSpawn spawn = {};
    int r = parcel_open(packet->fds[0], &spawn.parcel);
    if (r >= 0)
        r = read_fields(packet, &spawn);
    if (r < 0)
        received_spawn_clear(&spawn);
    else
        *ret = spawn;
    return r;
}

void received_spawn_clear(ReceivedSpawn *spawn) {
    free(spawn->request.argv.items);
    free(spawn->request.environment.items);
    free(spawn->request.listen.items);
    parcel_clear(&spawn->parcel);
    free(spawn->groups);
    *spawn = (ReceivedSpawn){};
}
