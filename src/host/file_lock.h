/* A flock, POSIX or OFD lock, as /proc shows it. A file is known only by its numbers, and is never opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct FileLock {
    uint64_t inode;
    dev_t device;
    int64_t first, last; /* bytes; `last` is INT64_MAX for all that follow */
    pid_t pid;           /* of its taker: -1 for an OFD lock, 0 if this PID namespace has no such process */
    bool is_flock;       /* which takes no notice of the other two kinds */
    bool is_exclusive;
    bool is_request; /* a process is blocked for it */
} FileLock;

typedef struct FileLocks {
    FileLock *items;
    size_t count;
} FileLocks;

/* A line of /proc/locks, or what follows "lock:" in fdinfo. False for any other, such as a lease's. */
bool file_lock_parse(const char *line, FileLock *ret);
bool file_locks_conflict(const FileLock *a, const FileLock *b);

/* Does nothing if the set has that lock, or has `count_max`. */
void file_locks_add(FileLocks *locks, const FileLock *lock, size_t count_max);
void file_locks_clear(FileLocks *locks);
