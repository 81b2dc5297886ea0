#include "keeper/log_space.h"

#include <sys/statvfs.h>

#include "base/memory.h"

/* A log that has reached this size stops growing when the disk is down to its reserve. */
#define DISK_LOOK_BYTES (INT64_C(256) << 10)
#define DISK_RESERVE_PART 8
#define DISK_RESERVE_BYTES_MAX (UINT64_C(256) << 20)

struct LogUser {
    uid_t uid;
    int64_t bytes;
    List shares;
};

static int compare_users(const void *a, const void *b) {
    return COMPARE(((const LogUser *)a)->uid, ((const LogUser *)b)->uid);
}

LogSpace log_space_new(int logs_fd) {
    return (LogSpace){logs_fd, {.compare = compare_users}};
}

static void count(LogShare *share) {
    int64_t bytes = share->writer ? joblog_writer_size(share->writer) : 0;
    if (share->user)
        share->user->bytes += bytes - share->counted_bytes;
    share->counted_bytes = bytes;
}

int log_share_open(LogSpace *space, LogShare *share, const LogTerms *terms) {
    int r = joblog_writer_open(space->logs_fd, terms->job, terms->max_bytes, &share->writer);
    if (r < 0)
        return r;
    share->disk_look_at = DISK_LOOK_BYTES;
    share->shared_bytes = terms->max_bytes;
    if (terms->is_shared && !(share->user = index_find(&space->users, &(LogUser){terms->uid}))) {
        share->user = NEW(LogUser);
        share->user->uid = terms->uid;
        index_add(&space->users, share->user);
    }
    if (share->user)
        list_append(&share->user->shares, &share->of_user);
    count(share);
    return 0;
}

void log_share_close(LogSpace *space, LogShare *share) {
    joblog_writer_free(TAKE(share->writer));
    count(share);
    LogUser *user = TAKE(share->user);
    if (!user)
        return;
    list_remove(&user->shares, &share->of_user);
    if (user->shares.count > 0)
        return;
    index_remove(&space->users, user);
    free(user);
}

static bool disk_is_nearly_full(int logs_fd) {
    struct statvfs disk;
    return fstatvfs(logs_fd, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize <
               MIN(disk.f_blocks * disk.f_frsize / DISK_RESERVE_PART, DISK_RESERVE_BYTES_MAX);
}

/* Halves the largest of that user's logs, if it is then still larger than that. Halving keeps the copying
 * rare. */
static bool shrink_largest(LogUser *user, int64_t bytes) {
    LogShare *largest = list_first(&user->shares, LogShare, of_user);
    list_foreach (LogShare, share, &user->shares, of_user) {
        if (share->counted_bytes > largest->counted_bytes)
            largest = share;
    }
    int64_t half = largest->counted_bytes / 2;
    if (half < MAX(bytes, JOBLOG_MIN_BYTES) || joblog_writer_limit(largest->writer, half) < 0)
        return false;
    count(largest);
    return true;
}

static bool find_room(const LogSpace *space, LogShare *share, int64_t size) {
    int64_t wanted = share->counted_bytes + size;
    if (wanted > share->disk_look_at) {
        if (disk_is_nearly_full(space->logs_fd))
            return false;
        share->disk_look_at = wanted + DISK_LOOK_BYTES;
    }
    while (share->user && share->user->bytes + size > share->shared_bytes)
        if (!shrink_largest(share->user, wanted))
            return false;
    return true;
}

void log_share_prepare(LogSpace *space, LogShare *share, size_t size) {
    bool is_tiny = share->counted_bytes + (int64_t)size <= JOBLOG_MIN_BYTES;
    if (is_tiny || !joblog_writer_can_grow(share->writer) || find_room(space, share, (int64_t)size))
        return;
    int64_t free_bytes = share->user ? share->shared_bytes - share->user->bytes : 0;
    joblog_writer_limit(share->writer, share->counted_bytes + CLAMP(free_bytes, 0, (int64_t)size));
}

int log_share_write(LogShare *share, const void *data, size_t size) {
    int r = joblog_write(share->writer, data, size);
    count(share);
    return r;
}
