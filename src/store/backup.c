#include "store/backup.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/folder.h"
#include "format/ids.h"
#include "store/archive.h"
#include "store/sql.h"

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)

typedef struct Backup {
    Archive archive;
    sqlite3 *snapshot;
    JobIds jobs; /* that it has */
    int snapshot_fd;
} Backup;

static void backup_clear(Backup *backup) {
    job_ids_clear(&backup->jobs);
    sqlite3_close(backup->snapshot);
    closep(&backup->snapshot_fd);
}

/* It loses its name before anything is in it, so it is left behind by no kill. */
static int open_snapshot(Backup *backup, Error *error) {
    const char *folder = secure_getenv("TMPDIR") ?: "/var/tmp";
    CLEANUP(freep) char *path = string_format("%s/nigh-backup.XXXXXX", folder);
    backup->snapshot_fd = mkostemp(path, O_CLOEXEC);
    if (backup->snapshot_fd < 0)
        return error_errno(error, -errno, "cannot make a temporary file in %s (TMPDIR)", folder);
    int result = sqlite3_open_v2(path, &backup->snapshot, SQLITE_OPEN_READWRITE, NULL);
    unlink(path);
    const char *pragmas = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF";
    if (result != SQLITE_OK || sqlite3_exec(backup->snapshot, pragmas, NULL, NULL, NULL) != SQLITE_OK)
        return error_set(error, EIO, "cannot use a temporary file in %s (TMPDIR): %s", folder,
                         sqlite3_errmsg(backup->snapshot));
    return 0;
}

static int refuse_unless_ok(void *userdata, int count, char **values, char **names) {
    return !streq(values[0], "ok");
}

static int note_job(void *jobs, int count, char **values, char **names) {
    job_ids_push(jobs, strtoull(values[0], NULL, 10));
    return 0;
}

/* A reader holds up no writer, and this one is done before the slow part begins. */
static int take_snapshot(Backup *backup, const char *state_dir, Error *error) {
    CLEANUP(freep) char *path = string_format("%s/" STORE_FILE, state_dir);
    CLEANUP(sqlite3_closep) sqlite3 *store = NULL;
    if (sqlite3_open_v2(path, &store, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
        return error_set(error, EIO, "cannot open the store %s: %s", path, sqlite3_errmsg(store));
    sqlite3_busy_timeout(store, STORE_PATIENCE_USEC / USEC_PER_MSEC);
    /* Or damage would show only when the backup is needed. */
    int result = sqlite3_exec(store, "BEGIN; PRAGMA quick_check(1)", refuse_unless_ok, NULL, NULL);
    if (result == SQLITE_ABORT)
        return error_set(error, EUCLEAN, "the store %s is damaged; keep the earlier backups", path);
    if (result != SQLITE_OK ||
        sqlite3_exec(store, "SELECT id FROM jobs ORDER BY id", note_job, &backup->jobs, NULL) != SQLITE_OK)
        return error_set(error, EIO, "cannot read the store %s: %s", path, sqlite3_errmsg(store));
    sqlite3_backup *copy = sqlite3_backup_init(backup->snapshot, "main", store, "main");
    result = copy ? sqlite3_backup_step(copy, -1) : sqlite3_errcode(backup->snapshot);
    sqlite3_backup_finish(copy);
    if (result != SQLITE_DONE)
        return error_set(error, EIO, "cannot copy the store %s to a temporary file (TMPDIR): %s", path,
                         sqlite3_errstr(result));
    return 0;
}

/* A job that came after the snapshot has files already, and after a restore its id may be another's. */
static bool belongs(const Backup *backup, const char *name) {
    return isdigit((unsigned char)*name) ? job_ids_find(&backup->jobs, strtoull(name, NULL, 10)) != NULL
                                         : *name != '.';
}

static int add_folder(Backup *backup, int state_fd, const char *folder, Error *error) {
    CLEANUP(closep) int folder_fd = folder_open(state_fd, folder);
    CLEANUP(strv_clear) Strv names = {};
    int r = folder_fd < 0 ? folder_fd : folder_list(folder_fd, S_IFREG, &names);
    if (r < 0)
        return error_errno(error, r, "cannot read the state directory's %s", folder);
    for (size_t i = 0; i < names.count && !ferror(backup->archive.file); i++) {
        if (!belongs(backup, names.items[i]))
            continue;
        CLEANUP(freep) char *name = string_format("%s/%s", folder, names.items[i]);
        CLEANUP(closep)
        int fd = openat(folder_fd, names.items[i], O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        r = fd < 0 ? -errno : archive_add(&backup->archive, name, fd);
        if (r < 0 && r != -ENOENT)
            return error_errno(error, r, "cannot read the state directory's %s", name);
    }
    return 0;
}

int backup_write(const char *state_dir, FILE *file, Error *error) {
    CLEANUP(backup_clear) Backup backup = {archive_begin(file), .snapshot_fd = -1};
    CLEANUP(closep) int state_fd = folder_open(AT_FDCWD, state_dir);
    CLEANUP(strv_clear) Strv folders = {};
    int r = state_fd < 0 ? state_fd : folder_list(state_fd, S_IFDIR, &folders);
    if (r < 0)
        return error_errno(error, r, "cannot read the state directory %s", state_dir);
    if ((r = open_snapshot(&backup, error)) < 0 || (r = take_snapshot(&backup, state_dir, error)) < 0)
        return r;
    if ((r = archive_add(&backup.archive, STORE_FILE, backup.snapshot_fd)) < 0)
        return error_errno(error, r, "cannot read the store's copy");
    for (size_t i = 0; r >= 0 && i < folders.count; i++)
        if (archive_takes_folder(folders.items[i]))
            r = add_folder(&backup, state_fd, folders.items[i], error);
    if (r >= 0)
        archive_end(&backup.archive);
    return r;
}
