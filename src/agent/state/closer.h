/* Closes users' descriptors on threads, a few for each user. A close can take as long as its owner likes: a
 * file on FUSE waits for its server at every close, and a lingering socket for its peer at the last. Only the
 * loop's thread calls these. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Takes the descriptor. Others call close_later() in descriptors.h. */
void closer_add(int fd, uid_t uid);
/* The same for a Unix stream socket, whose peer sees its end at once. Descriptors may lie unread in it. */
void closer_add_connection(int fd, uid_t uid);
/* Whether so many of that user's are waiting that no more must be taken in. */
bool closer_is_full(uid_t uid);
