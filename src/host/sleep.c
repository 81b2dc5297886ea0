#include "host/sleep.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"

static char *connections_text(const SocketCensus *census) {
    if (census->inbound > 1)
        return string_format("%" PRIu32 " connections are open, one of them from %s", census->inbound,
                             census->detail);
    return string_format("a connection from %s is open", census->detail);
}

static char *error_text(const SocketCensus *census) {
    if (census->error == ENOENT)
        return string_copy("it is not running");
    if (census->error == EAFNOSUPPORT)
        return string_format("%s has a socket that is neither IP nor Unix", census->detail);
    if (census->error == EOPNOTSUPP)
        return string_format("nigh cannot examine %s, whose first thread has exited", census->detail);
    if (census->error == EAGAIN)
        return string_copy("its processes keep changing");
    return string_format("nigh cannot examine %s: %s", *census->detail ? census->detail : "its sockets",
                         strerror(census->error));
}

char *census_obstacle_text(const SocketCensus *census) {
    switch ((SleepObstacle)census->obstacle) {
    case OBSTACLE_NONE:
        break;
    case OBSTACLE_CONNECTION:
        return connections_text(census);
    case OBSTACLE_UNREAD:
        return string_format("it has yet to read what came %s", census->detail);
    case OBSTACLE_SENDING:
        return string_format("it is sending to %s", census->detail);
    case OBSTACLE_TRAFFIC:
        return string_copy("it has just had traffic");
    case OBSTACLE_TOO_MANY:
        return string_format("it has more than the %s that nigh examines", census->detail);
    case OBSTACLE_ERROR:
        return error_text(census);
    case OBSTACLE_SLOW:
        return string_copy("one of its processes is held up in the kernel");
    case OBSTACLE_FROZEN:
        return string_copy("something else has frozen it");
    }
    return NULL;
}
