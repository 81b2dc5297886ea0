/* What a job's processes have open and locked, from /proc/PID/fdinfo. That names the holder even of a lock
 * that was inherited, or whose taker has exited. Another user's can be read only with CAP_SYS_PTRACE. */
#pragma once

#include "host/file_lock.h"

/* For each job. What lies beyond is not seen. */
#define OPEN_FILES_MAX 10000
#define HELD_LOCKS_MAX 256

typedef struct Pids {
    pid_t *items; /* sorted */
    size_t count;
} Pids;

typedef struct OpenFiles {
    uint64_t *inodes; /* sorted; fdinfo does not give their devices */
    size_t count;
    FileLocks locks;
} OpenFiles;

/* Of a v2 cgroup and those below it. */
Pids pids_read(int folder_fd, const char *group);
bool pids_have(const Pids *pids, pid_t pid);
void pids_clear(Pids *pids);

/* It can take long, so it is not for an event loop. */
OpenFiles open_files_read(const Pids *pids);
bool open_files_have(const OpenFiles *files, uint64_t inode);
void open_files_clear(OpenFiles *files);
