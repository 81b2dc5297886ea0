#include "host/protocol.h"

#include <sys/socket.h>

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
        .unlogged_bytes = end->unlogged_bytes,
        .strays = end->strays,
        .memory_is_own_affair = end->memory_is_own_affair,
        .stop_note = end->stop_note,
        .timed_out = end->timed_out,
        .strays_were_busy = end->strays_were_busy,
    };
    snprintf(message.ended.cause, sizeof(message.ended.cause), "%s", end->problem.cause);
    return message;
}

AttemptEnd message_to_end(const Message *message) {
    const EndedBody *body = &message->ended;
    AttemptEnd end = {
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
        .unlogged_bytes = body->unlogged_bytes,
        .strays = body->strays,
        .memory_is_own_affair = body->memory_is_own_affair,
        .stop_note = body->stop_note,
        .timed_out = body->timed_out,
        .strays_were_busy = body->strays_were_busy,
    };
    memcpy(end.problem.cause, body->cause, sizeof(body->cause) - 1);
    return end;
}

struct sockaddr_un keeper_address(int state_fd) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" KEEPER_SOCKET, state_fd);
    return address;
}
