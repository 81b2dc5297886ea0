/* The disk space of the logs that are being written. One user's logs can share a bound: any of them may take
 * what is free, and when nothing is, the largest gives way. And no log may fill the disk that the store is
 * on. */
#pragma once

#include <sys/types.h>

#include "base/index.h"
#include "base/list.h"
#include "host/joblog.h"

typedef struct LogSpace {
    int logs_fd;
    Index users;
} LogSpace;

typedef struct LogUser LogUser;

/* One log's part. Zeroed, it is not open. */
typedef struct LogShare {
    JoblogWriter *writer;
    LogUser *user; /* NULL if it has a cap of its own */
    Link of_user;
    int64_t shared_bytes;  /* the bound */
    int64_t counted_bytes; /* in its user's sum */
    int64_t disk_look_at;  /* the size at which to look at the free space again */
} LogShare;

typedef struct LogTerms {
    JobId job;
    uid_t uid;
    int64_t max_bytes;
    bool is_shared;
} LogTerms;

LogSpace log_space_new(int logs_fd);
int log_share_open(LogSpace *space, LogShare *share, const LogTerms *terms);
void log_share_close(LogSpace *space, LogShare *share);
/* Before a write of at most that size: makes room, or else stops the log from growing. */
void log_share_prepare(LogSpace *space, LogShare *share, size_t size);
int log_share_write(LogShare *share, const void *data, size_t size);
