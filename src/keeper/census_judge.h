/* What a server's sockets come to. This makes no system call. */
#pragma once

#include "host/open_files.h"
#include "host/sleep.h"
#include "keeper/socket_facts.h"

/* Whether it is readable for a reason that does not keep its server awake. */
bool socket_has_leftovers(const SocketFacts *socket);
/* Sorts the sockets. */
SocketCensus census_judge(SocketFacts *sockets, size_t count, const Pids *pids);
