/* What comes over a socket, or from the state directory or the kernel. */
#include <fcntl.h>
#include <sys/socket.h>

#include "api/frame.h"
#include "core/predict/predictor.h"
#include "fuzz.h"
#include "host/cgroupfs.h"
#include "host/channel.h"
#include "host/file_lock.h"
#include "host/joblog.h"
#include "host/spawn_packet.h"
#include "http.h"

/* The agent refuses a large frame by its head. */
#define FRAME_BYTES_MAX 65536
#define JOB 7

/* It arrives in two parts. */
static void fuzz_frame(const char *text, size_t size) {
    int fds[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    CLEANUP(closep) int near = fds[0], far = fds[1];
    CLEANUP(frame_clear) Frame frame = {};
    int r = 0;
    for (size_t at = 0, part = size / 2; at < size && r == 0; at += part, part = size - at) {
        REQUIRE(write(far, text + at, part) == (ssize_t)part);
        if ((r = frame_receive_head(near, &frame)) > 0)
            r = frame.head.size > FRAME_BYTES_MAX ? -E2BIG : frame_receive(near, &frame);
    }
    if (r <= 0)
        return;
    const char *strings[8] = {};
    for (size_t i = 0; i + 1 < COUNT_OF(strings); i++)
        strings[i] = frame_string(&frame, i);
    CLEANUP(frame_clear) Frame sent = frame_new(frame.head.serial, strings), again = {};
    REQUIRE(frame_send(far, &sent, NULL) == 1);
    if (frame.moved < size)
        return;
    REQUIRE(frame_receive(near, &again) == 1 && again.head.size == sent.head.size);
    REQUIRE(memcmp(again.body, frame.body, again.head.size) == 0);
}

static bool same_strings(const Strv *a, const Strv *b) {
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!streq(a->items[i], b->items[i]))
            return false;
    return a->count == b->count;
}

/* A message, and then its parcel. */
static void fuzz_message(const char *text, size_t size) {
    int fds[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds) == 0);
    CLEANUP(closep) int near = fds[0], far = fds[1];
    REQUIRE(write(far, text, size) == (ssize_t)size);
    CLEANUP(packet_clear) Packet packet = {};
    if (packet_receive(near, &packet) <= 0)
        return;
    AttemptEnd end = message_to_end(&packet.message);
    Message message = message_from_end(&end);
    REQUIRE(message.job == packet.message.job && message.ended.code == packet.message.ended.code);

    size_t head = MIN(size, sizeof(Message));
    CLEANUP(closep) int parcel = file_of(text + head, size - head);
    CLEANUP(received_spawn_clear) ReceivedSpawn spawn = {}, again = {};
    if (spawn_unpack(&(Packet){packet.message, {parcel}, 1}, &spawn) < 0)
        return;
    CLEANUP(packet_clear) Packet packed = {};
    REQUIRE(spawn_pack(&spawn.request, &packed) == 0 && spawn_unpack(&packed, &again) == 0);
    const SpawnRequest *a = &spawn.request, *b = &again.request;
    REQUIRE(same_strings(&a->argv, &b->argv) && same_strings(&a->environment, &b->environment));
    REQUIRE(a->uid == b->uid && a->group_count == b->group_count && streq(a->directory, b->directory));
    REQUIRE(memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0);
}

/* Reads it to its end, and compares it with what was written, if that is known. */
static void read_log(int logs_fd, const char *written) {
    char buffer[1500];
    JoblogChunk chunk = {};
    do {
        uint64_t offset = chunk.next;
        REQUIRE(joblog_read(logs_fd, JOB, offset, buffer, sizeof(buffer), &chunk) == 0);
        REQUIRE(chunk.size <= sizeof(buffer) && chunk.next == offset + chunk.skipped + chunk.size);
        REQUIRE(!written || memcmp(buffer, written + offset + chunk.skipped, chunk.size) == 0);
    } while (chunk.size > 0);
    REQUIRE(chunk.next == joblog_length(logs_fd, JOB));
}

static void write_log(int logs_fd, const char *data, size_t size, int64_t cap) {
    JoblogWriter *writer;
    REQUIRE(joblog_writer_open(logs_fd, JOB, cap, &writer) == 0);
    REQUIRE(joblog_write(writer, data, size) == 0);
    joblog_writer_free(writer);
    REQUIRE(joblog_size(logs_fd, JOB) <= (int64_t)2 * JOBLOG_MIN_BYTES);
}

static int empty_logs(void) {
    int fd = open(".", O_DIRECTORY | O_CLOEXEC);
    joblog_remove(fd, JOB);
    return fd;
}

/* Each pair of bytes is an attempt: how much it writes, and its cap. */
static void fuzz_log_ring(const char *text, size_t size) {
    static char output[1 << 18];
    static bool filled;
    for (size_t i = 0; !filled && i < sizeof(output); i++)
        output[i] = (char)(i % 251);
    filled = true;
    CLEANUP(closep) int logs_fd = empty_logs();
    size_t length = 0;
    for (size_t i = 0; i + 1 < MIN(size, 16); i += 2) {
        size_t count = (uint8_t)text[i] * (size_t)(uint8_t)text[i] / 4;
        write_log(logs_fd, output + length, count, JOBLOG_MIN_BYTES + (uint8_t)text[i + 1]);
        length += count;
        REQUIRE(joblog_length(logs_fd, JOB) == length);
        read_log(logs_fd, output);
    }
}

/* A job chooses the last bytes of its plain log, so it can make them look like a trailer. */
static void fuzz_log_trailer(const char *text, size_t size) {
    static const char padding[JOBLOG_MIN_BYTES];
    CLEANUP(closep) int logs_fd = empty_logs();
    size = MIN(size, sizeof(padding));
    write_log(logs_fd, padding, sizeof(padding) - size, JOBLOG_MIN_BYTES);
    write_log(logs_fd, text, size, JOBLOG_MIN_BYTES);
    read_log(logs_fd, NULL);
    write_log(logs_fd, padding, sizeof(padding), JOBLOG_MIN_BYTES);
    read_log(logs_fd, NULL);
}

static void restore_model(const SavedModel *model, void *predictor) {
    predictor_restore(predictor, model);
}

/* Its type, and then its data. */
static void fuzz_model(const char *text, size_t size) {
    if (size == 0)
        return;
    Predictor *predictor = predictor_new(), *again = predictor_new();
    predictor_restore(predictor, &(SavedModel){1, *text, "gzip", text + 1, size - 1});
    Kind *kind = predictor_hold_kind(predictor, 1, "gzip");
    REQUIRE(predict_forecast(kind)->runs >= 0);
    REQUIRE(predict_pool_usec(kind, "fast", USEC_PER_SEC) >= 0);
    predictor_learn_pool(predictor, kind, "fast", USEC_PER_SEC);
    predictor_release_kind(predictor, kind);
    predictor_visit_changes(predictor, restore_model, again);
    predictor_free(predictor);
    predictor_free(again);
}

static void fuzz_cgroup_text(const char *text, size_t size) {
    AttemptId id;
    if (attempt_name_parse(text, &id) >= 0)
        REQUIRE(streq(attempt_name(id).text, text));
    if (cgroupfs_parse_number(text, "usage_usec", &(int64_t){0}) >= 0)
        REQUIRE(strstr(text, "usage_usec ") != NULL);
    if (cgroupfs_lists(text, "cpu"))
        REQUIRE(strstr(text, "cpu") != NULL);
}

static void fuzz_file_lock(const char *text, size_t size) {
    FileLock lock;
    if (file_lock_parse(text, &lock))
        REQUIRE(file_locks_conflict(&lock, &lock) == (lock.is_exclusive && lock.first <= lock.last));
}

const Parser parsers[] = {{'f', fuzz_frame},       {'k', fuzz_message},   {'l', fuzz_log_ring},
                          {'t', fuzz_log_trailer}, {'m', fuzz_model},     {'c', fuzz_cgroup_text},
                          {'h', fuzz_http},        {'o', fuzz_file_lock}, {}};
