/* Finding a state directory's keeper, or starting one. */
#pragma once

#include "host/channel.h"
#include "host/keeper_link.h"

typedef struct KeeperConnection {
    int fd;
    pid_t pid; /* 0 if the keeper is in another PID namespace */
    Packet greeting;
    bool is_outdated;
} KeeperConnection;

/* Blocks until the keeper has greeted. */
int keeper_connect(const KeeperOptions *options, KeeperConnection *ret, Error *error);
void keeper_connection_clear(KeeperConnection *connection);
