/* The census of a cgroup's sockets, at any depth and in any network namespace. Each is borrowed with
 * pidfd_getfd() and closed at once. An epoll registration outlasts that, for as long as the server has the
 * socket, and does not keep it open. */
#pragma once

#include "host/sleep.h"

typedef enum CensusPass {
    PASS_COUNT,
    PASS_ARM,     /* before a freeze: traffic from here on makes the epoll ready, with a WakeCause */
    PASS_CONFIRM, /* after it: so does input from its own processes */
} CensusPass;

typedef struct CensusRequest {
    CensusPass pass;
    int folder_fd, epoll_fd;
    pid_t keeper; /* which must not be in the cgroup */
} CensusRequest;

typedef struct CensusResult {
    SocketCensus census;
    bool has_leftovers;  /* such as the end of an outbound connection, which the server may never read */
    uint64_t socket_sum; /* changes with its sockets, and with their leftovers */
    uint64_t process_sum;
    int64_t cpu_usec; /* from before its processes were listed */
} CensusResult;

/* It waits for any exec that is under way, which a user can make last. */
CensusResult census_take(const CensusRequest *request);
