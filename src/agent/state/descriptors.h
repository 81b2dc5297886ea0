/* Keeps the descriptors that users send from being closed on the loop, where closer.h says why they must not.
 *
 * sd-bus receives and closes descriptors by itself, some without ever showing them, and has no hook for
 * either. So this module is the agent's recvmsg() and close(), which its libraries then call too. They are
 * the plain system calls except on the loop's thread, for a guarded socket and what came out of it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* What a descriptor that a client has sent counts for, so that one bound covers both. */
#define DESCRIPTOR_BYTES ((size_t)64 << 10)

/* What has come out of a guarded socket. */
typedef struct Intake {
    size_t bytes;       /* only added to here */
    size_t descriptors; /* that are still open */
} Intake;

/* Takes a descriptor of that user's, or -1. A duplicate of one that was received needs this too. */
void close_later(int fd, uid_t uid);

/* Guards a Unix stream socket until it is closed. Closing it, or a descriptor that recvmsg() took from it, is
 * then safe. It must be read with recvmsg() alone, which counts what arrives in the intake unless that is
 * NULL. That fails and leaves the message unread with EMFILE if there is no room for its descriptors, and
 * with ETOOMANYREFS if too many of the user's wait to be closed. */
void descriptors_guard(int socket_fd, uid_t uid, Intake *intake);
/* Closes what is left of an intake, which must come before its end. sd-bus loses the descriptors of a message
 * that it finds invalid. */
void descriptors_end_intake(Intake *intake);
