#include "agent/restore.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "agent/state/state_dir.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/log.h"
#include "base/memory.h"
#include "store/archive.h"
#include "store/succession.h"

#define STAGE_FOLDER "restore.new"
#define UNFINISHED_FILE "restore.unfinished"

typedef struct Restore {
    char *state_dir, *stage_dir, *aside_dir;
    int state_fd, lock_fd, stage_fd, aside_fd;
    Succession succession;
} Restore;

static void restore_clear(Restore *restore) {
    if (restore->stage_fd >= 0)
        folder_remove(restore->stage_dir);
    succession_clear(&restore->succession);
    free(restore->state_dir);
    free(restore->stage_dir);
    free(restore->aside_dir);
    closep(&restore->aside_fd);
    closep(&restore->stage_fd);
    closep(&restore->state_fd);
    closep(&restore->lock_fd);
}

static int stage(Restore *restore, FILE *backup, Error *error) {
    restore->stage_dir = string_format("%s/" STAGE_FOLDER, restore->state_dir);
    int r = folder_remove(restore->stage_dir);
    if (r < 0 || (r = folder_make(restore->stage_dir, 0700)) < 0 ||
        (r = restore->stage_fd = folder_open(restore->state_fd, STAGE_FOLDER)) < 0)
        return error_errno(error, r, "cannot make %s", restore->stage_dir);
    if ((r = archive_unpack(backup, restore->stage_fd, error)) < 0)
        return r;
    if (faccessat(restore->stage_fd, STORE_FILE, F_OK, 0) < 0)
        return error_set(error, EINVAL, "the backup has no store");
    Store *store;
    r = store_open(restore->stage_dir, restore->stage_fd, &store, error);
    if (r < 0)
        return r == -EUCLEAN ? error_set(error, EUCLEAN, "the store in the backup is damaged") : r;
    r = store_succeed(store, restore->state_dir, restore->state_fd, &restore->succession, error);
    store_free(store);
    return r;
}

/* Of a job that both stores have, the present file is the later one, and a keeper may be writing it. */
static bool is_replaced(const Restore *restore, const char *name) {
    return isdigit((unsigned char)*name) &&
           !job_ids_find(&restore->succession.shared, strtoull(name, NULL, 10));
}

/* One by one, since a keeper that goes on holds the folder open. With `restore`, only those that it replaces.
 */
static int move_files(int from_fd, int to_fd, const char *folder, const Restore *restore) {
    CLEANUP(closep) int source_fd = folder_open(from_fd, folder), target_fd = -1;
    CLEANUP(strv_clear) Strv names = {};
    int r = source_fd < 0 ? source_fd : folder_list(source_fd, S_IFREG, &names);
    if (r < 0 || names.count == 0)
        return r;
    mkdirat(to_fd, folder, 0700);
    if ((target_fd = folder_open(to_fd, folder)) < 0)
        return target_fd;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if ((!restore || is_replaced(restore, name)) &&
            renameat2(source_fd, name, target_fd, name, RENAME_NOREPLACE) < 0 && errno != EEXIST)
            return -errno;
    }
    return 0;
}

static int move_folders(int from_fd, int to_fd, const Restore *restore) {
    CLEANUP(strv_clear) Strv folders = {};
    int r = folder_list(from_fd, S_IFDIR, &folders);
    for (size_t i = 0; r >= 0 && i < folders.count; i++)
        if (archive_takes_folder(folders.items[i]))
            r = move_files(from_fd, to_fd, folders.items[i], restore);
    return r;
}

static int move_store(int from_fd, int to_fd) {
    for (const char *const *name = STRINGS(STORE_FILE, STORE_FILE "-wal", STORE_FILE "-shm"); *name; name++)
        if (renameat(from_fd, *name, to_fd, *name) < 0 && errno != ENOENT)
            return -errno;
    return 0;
}

static int swap(Restore *restore) {
    restore->aside_dir =
        string_format("%s/replaced-%" PRId64, restore->state_dir, clock_usec(CLOCK_REALTIME) / USEC_PER_MSEC);
    if (mkdir(restore->aside_dir, 0700) < 0 || syncfs(restore->state_fd) < 0)
        return -errno;
    int r;
    if ((r = restore->aside_fd = folder_open(AT_FDCWD, restore->aside_dir)) < 0 ||
        (r = file_replace(restore->state_fd, UNFINISHED_FILE, "")) < 0 ||
        (r = move_folders(restore->state_fd, restore->aside_fd, restore)) < 0 ||
        (r = move_folders(restore->stage_fd, restore->state_fd, NULL)) < 0 ||
        (r = move_store(restore->state_fd, restore->aside_fd)) < 0 ||
        (r = move_store(restore->stage_fd, restore->state_fd)) < 0)
        return r;
    return syncfs(restore->state_fd) < 0 || unlinkat(restore->state_fd, UNFINISHED_FILE, 0) < 0 ||
                   fsync(restore->state_fd) < 0
               ? -errno
               : 0;
}

static void report(const Restore *restore) {
    const Succession *succession = &restore->succession;
    log_info("restored %s, with %" PRId64 " queued job%s", restore->state_dir, succession->queued,
             succession->queued == 1 ? "" : "s");
    if (succession->begun > 0)
        log_info("jobs that have started since the backup are not started again: %" PRId64,
                 succession->begun);
    if (rmdir(restore->aside_dir) < 0)
        log_info("what it held is in %s; remove that when it is not needed", restore->aside_dir);
}

int restore_backup(const char *backup, const char *state_dir, Error *error) {
    CLEANUP(fclosep) FILE *file = fopen(backup, "re");
    if (!file)
        return error_errno(error, -errno, "cannot open %s", backup);
    CLEANUP(restore_clear)
    Restore restore = {string_copy(state_dir), .state_fd = -1, .lock_fd = -1, .stage_fd = -1, .aside_fd = -1};
    int r = state_dir_take(&restore.state_dir, &restore.state_fd, &restore.lock_fd, error);
    if (r < 0)
        return r;
    if ((r = stage(&restore, file, error)) < 0)
        return error_prefix(error, r, "%s was not restored", backup);
    if ((r = swap(&restore)) < 0)
        return error_errno(error, r, "cannot put the backup in place in %s", restore.state_dir);
    report(&restore);
    return 0;
}

int restore_check_finished(int state_fd, Error *error) {
    if (faccessat(state_fd, UNFINISHED_FILE, F_OK, 0) == 0)
        return error_set(error, EUCLEAN, "a restore was cut short; run `nighd --restore FILE` again");
    return 0;
}
