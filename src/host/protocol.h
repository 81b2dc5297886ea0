/* What the agent and the keeper say to each other, one Message a packet. A new agent meets an old keeper, at
 * least until it has asked that keeper to replace itself. So numbers keep their meaning, and a body grows
 * only at its end, where zero means "as before": a short packet is padded with zeros, a long one is cut, and
 * an unknown type is ignored. */
#pragma once

#include <sys/un.h>

#include "format/last_line.h"
#include "host/attempt.h"
#include "host/sleep.h"

/* Raised with each addition, so that an agent can tell what its keeper understands. */
#define PROTOCOL_VERSION 5
/* That of the first release, whose keeper cannot replace itself. It takes MESSAGE_FIXED_SPAWN, ignores the
 * types after MESSAGE_DISCARD, and leaves timeouts to the agent. */
#define PROTOCOL_FIXED_SPAWN 4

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
    MESSAGE_TIMED_OUT = 5,
    MESSAGE_SLEEP = 6,
    MESSAGE_DORMANT = 20,    /* the attempt has no process until something comes to its ports */
    MESSAGE_PORTS = 21,      /* to a new agent: it holds ports for that job */
    MESSAGE_JOB_REPORT = 22, /* the last line that the attempt wrote to NIGH_PROGRESS */
    MESSAGE_UNFENCED = 23,   /* the fence has moved on from attempts that it had frozen, and that still are */
    /* From the agent. */
    MESSAGE_FIXED_SPAWN = 64,
    MESSAGE_STOP = 65,
    MESSAGE_SIGNAL = 66,
    MESSAGE_RELEASE = 67,
    MESSAGE_WATCH = 68, /* value: the offset */
    MESSAGE_QUIT = 69,
    MESSAGE_PROCEED = 70,
    MESSAGE_DISCARD = 71,
    MESSAGE_SPAWN = 72,   /* value: whether it is tentative; see host/spawn_packet.h */
    MESSAGE_REPLACE = 73, /* its descriptor is a parcel with the path of a keeper's program */
    MESSAGE_TIMEOUT = 74,
    MESSAGE_FOLLOW = 75,
    MESSAGE_CENSUS = 76, /* with the folder of a target that is no attempt */
    MESSAGE_DOZE = 77,   /* likewise; value: for how long its sockets must first be quiet */
    MESSAGE_ROUSE = 78,
    /* With the folder of a target. If the probes can be attached, it comes back with each TrafficHandle. */
    MESSAGE_TRAFFIC = 85,
    /* With a parcel that has "RESOURCE.UNIT=PATH" for each device file. It comes back with the same value, at
     * once and after each change. The parcel then has why no device can be kept from a job, or empty text,
     * and any number of "RESOURCE=PROBLEM", or "RESOURCE.UNIT=PROBLEM" if the other units can be given. */
    MESSAGE_DEVICES = 87,
    MESSAGE_RETIRE = 90,   /* a stop, only for an undisturbed sleeper; its next attempt is dormant */
    MESSAGE_UNLISTEN = 91, /* closes the ports of that job */
    MESSAGE_FENCE = 92,    /* value: its time; see keeper/fence.h */
} MessageType;

/* Its descriptors are a parcel, a folder for each bit in `hierarchies`, and those of the probes' maps of jobs
 * and of refusals that it has. The parcel has the tree's path, why there are no probes, the name of each
 * attempt that is held, and "JOB NUMBER" for each target that sleeps. */
typedef struct GreetingBody {
    uint32_t version;
    uint32_t oldest_version; /* of an agent that can work with this keeper */
    uint64_t instance;
    uint32_t hierarchies;
    uint32_t map_layout; /* 0: no map */
    uint64_t held_count;
    uint64_t program_device, program_inode; /* of the file that the keeper runs */
    uint64_t asleep_count;
    int64_t fence_at;
} GreetingBody;

/* Its descriptors are a parcel, and three for stdio if it says so. The parcel has the directory, the
 * arguments, the environment and the groups. */
typedef struct FixedSpawnBody {
    uint32_t uid, gid, umask, weight;
    uint32_t argument_count, variable_count, group_count, has_stdio;
    int64_t memory_max_bytes, tasks_max, log_max_bytes;
    char pool[40]; /* empty for none */
    uint32_t delegate, tentative;
} FixedSpawnBody;

typedef struct EndedBody {
    uint32_t ending;
    int32_t code;
    uint16_t out_of_memory, stopped;
    uint32_t source;
    int64_t ended_at;
    int64_t cpu_usec, wait_usec, memory_peak_bytes, io_bytes, net_rx_bytes, net_tx_bytes;
    int64_t unlogged_bytes;
    uint32_t strays;
    uint8_t memory_is_own_affair, timed_out, strays_were_busy, stop_note;
    char cause[168];
} EndedBody;

typedef struct StopBody {
    int64_t grace_usec;
    uint8_t note;
} StopBody;

typedef struct SignalBody {
    int64_t number;
    uint8_t scope; /* a SignalScope, which the first release ignores */
} SignalBody;

typedef struct TimeoutBody {
    int64_t timeout_usec;
    int64_t run_usec; /* so far, for an attempt that the keeper has not been timing */
} TimeoutBody;

typedef struct FollowBody {
    uint64_t reader; /* any number but 0 that tells it from the others */
    uint64_t offset; /* it has all before this */
} FollowBody;

typedef struct JobReportBody {
    int64_t at; /* CLOCK_MONOTONIC */
    char line[LAST_LINE_SIZE];
} JobReportBody;

typedef struct Message {
    uint32_t type;
    uint32_t attempt;
    uint64_t job;
    union {
        uint8_t bytes[256]; /* first, so that an initialiser clears them all */
        int64_t value;
        GreetingBody greeting;
        FixedSpawnBody fixed_spawn;
        StopBody stop;
        SignalBody signal;
        TimeoutBody timeout;
        FollowBody follow;
        EndedBody ended;
        SleepReport sleep;
        JobReportBody job_report;
    };
} Message;

_Static_assert(sizeof(SleepReport) <= sizeof((Message){}.bytes), "an initialiser must clear it");

Message message_new(MessageType type, AttemptId id, int64_t value);
AttemptId message_id(const Message *message);

Message message_from_end(const AttemptEnd *end);
AttemptEnd message_to_end(const Message *message);

/* Goes through the directory's descriptor, since its path may be too long for a socket address. */
struct sockaddr_un keeper_address(int state_fd);
