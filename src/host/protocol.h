/* What the agent and the keeper say to each other, one Message a packet. A new agent will meet an old keeper.
 * So numbers keep their meaning, and a body grows only at its end, where zero means "as before": a short
 * packet is padded with zeros, a long one is cut, and an unknown type is ignored. */
#pragma once

#include <sys/un.h>

#include "host/attempt.h"

/* Raised with each addition, so that an agent can tell what its keeper understands. */
#define PROTOCOL_VERSION 4

/* In the state directory. */
#define KEEPER_SOCKET "keeper.sock"
#define KEEPER_LOCK "keeper.lock"
#define KEEPER_LOG "keeper.log"

typedef enum MessageType {
    /* From the keeper. */
    MESSAGE_GREETING = 1,
    MESSAGE_STARTED = 2, /* value: the main process */
    MESSAGE_ENDED = 3,
    MESSAGE_OUTPUT = 4,
    /* From the agent. */
    MESSAGE_SPAWN = 64,
    MESSAGE_STOP = 65,   /* value: the grace time */
    MESSAGE_SIGNAL = 66, /* value: the signal */
    MESSAGE_RELEASE = 67,
    MESSAGE_WATCH = 68, /* value: the offset */
    MESSAGE_QUIT = 69,
    MESSAGE_PROCEED = 70,
    MESSAGE_DISCARD = 71,
} MessageType;

/* Its descriptors are a parcel, a folder for each bit in `hierarchies`, and the probes' map if there is one.
 * The parcel has the tree's path, why there are no probes, and the name of each attempt that is held. */
typedef struct GreetingBody {
    uint32_t version;
    uint32_t oldest_version; /* of an agent that can work with this keeper */
    uint64_t instance;
    uint32_t hierarchies;
    uint32_t map_layout; /* 0: no map */
    uint64_t held_count;
} GreetingBody;

/* Its descriptors are a parcel, and three for stdio if it says so. The parcel has the directory, the
 * arguments, the environment and the groups. */
typedef struct SpawnBody {
    uint32_t uid, gid, umask, weight;
    uint32_t argument_count, variable_count, group_count, has_stdio;
    int64_t memory_max_bytes, tasks_max, log_max_bytes;
    char pool[40]; /* empty for none */
    uint32_t delegate, tentative;
} SpawnBody;

typedef struct EndedBody {
    uint32_t ending;
    int32_t code;
    uint16_t out_of_memory, stopped;
    uint32_t source;
    int64_t ended_at;
    int64_t cpu_usec, wait_usec, memory_peak_bytes, io_bytes, net_rx_bytes, net_tx_bytes;
} EndedBody;

typedef struct Message {
    uint32_t type;
    uint32_t attempt;
    uint64_t job;
    union {
        uint8_t bytes[112]; /* first, so that an initialiser clears them all */
        int64_t value;
        GreetingBody greeting;
        SpawnBody spawn;
        EndedBody ended;
    };
} Message;

Message message_new(MessageType type, AttemptId id, int64_t value);
AttemptId message_id(const Message *message);

Message message_from_end(const AttemptEnd *end);
AttemptEnd message_to_end(const Message *message);

/* Yields the parcel's descriptor. */
int message_from_spawn(const SpawnRequest *request, Message *ret);

typedef struct ReceivedSpawn {
    SpawnRequest request; /* without stdio; points into the rest, and into the message */
    char *bytes;
    gid_t *groups;
} ReceivedSpawn;

int message_to_spawn(const Message *message, int parcel_fd, ReceivedSpawn *ret);
void received_spawn_clear(ReceivedSpawn *spawn);

/* A parcel is a memory file of NUL-ended strings, for what would not fit in a packet. Packing yields its
 * descriptor. */
int parcel_pack(const Strv *lists, size_t list_count);
int parcel_unpack(int fd, Strv *ret);

/* Goes through the directory's descriptor, since its path may be too long for a socket address. */
struct sockaddr_un keeper_address(int state_fd);
