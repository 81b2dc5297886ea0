/* What a service's main process does about --listen, between the clone and its exec. */
#pragma once

#include "host/attempt.h"

#define CHILD_FIRST_SOCKET_FD 3

typedef struct ChildSockets {
    const int *held; /* one for each address, or 0 where the child is to make it */
    int return_fd;   /* a socket through which it sends those to the keeper */
} ChildSockets;

/* Puts the sockets from 3 on, then the report's descriptor, whose new number is set, and then the one that
 * leads to the keeper. All later ones are closed. */
int child_sockets_arrange(const ChildSockets *sockets, size_t count, int *report_fd);
/* As the user: makes the missing ones, and sets systemd's variables. A failure names its address. */
int child_sockets_open(const ChildSockets *sockets, const SpawnRequest *request, const char **ret_address);
