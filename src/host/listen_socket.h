/* Makes the socket for a service's --listen. It has this process's rights and may block on a path, so only a
 * process of the service's user calls it. */
#pragma once

#include "format/listen_address.h"

/* Yields a bound, listening, close-on-exec descriptor. A socket file on which nobody listens is replaced. */
int listen_socket_open(const ListenAddress *address);
/* Why that failed with this errno, as a sentence. The caller frees it. */
char *listen_socket_failure(const char *text, int code);
