#include "agent/units/thaw.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/log.h"
#include "base/memory.h"
#include "host/manager.h"
#include "store/store.h"

typedef struct Thaw {
    sd_bus *bus;
    size_t failures;
} Thaw;

static void thaw_row(const Adoption *row, void *userdata) {
    Thaw *thaw = userdata;
    Error error;
    int r = thaw->bus ? 0 : manager_open(NULL, &thaw->bus);
    if (r < 0)
        error_errno(&error, r, "cannot reach systemd");
    else if (row->idle_usec)
        r = manager_wake(thaw->bus, row->unit, &error);
    else
        r = manager_let_go(thaw->bus, row->unit, row->earlier_weight, &error);
    if (r < 0) {
        log_error("cannot restore %s: %s", row->unit, error.message);
        thaw->failures++;
    }
}

int adopted_thaw_stored(const char *state_dir, Error *error) {
    CLEANUP(closep) int state_fd = open(state_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (state_fd < 0 || faccessat(state_fd, "nigh.db", F_OK, 0) < 0)
        return errno == ENOENT ? 0 : error_errno(error, -errno, "cannot open %s", state_dir);
    CLEANUP(closep)
    int lock_fd = openat(state_fd, "agent.lock", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock_fd < 0)
        return error_errno(error, -errno, "cannot write in %s", state_dir);
    if (flock(lock_fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, EBUSY, "a nighd is using %s; ask it with `nigh release`", state_dir);
    Store *store;
    int r = store_open(state_dir, state_fd, &store, error);
    if (r < 0)
        return r;
    Thaw thaw = {};
    if (store_visit_adoptions(store, thaw_row, &thaw) < 0)
        r = store_read_error(store, error);
    else if (thaw.failures > 0)
        r = error_set(error, EIO, "some units may still be frozen; try `systemctl thaw`");
    sd_bus_flush_close_unref(thaw.bus);
    store_free(store);
    return r;
}
