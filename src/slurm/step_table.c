#include "slurm/step_table.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/memory.h"

/* Byte 0 guards the head. Each sort of unit then has a region, and the steps have the last. */
#define REGION_BYTES ((off_t)1 << 20)
#define REGION(index) (((off_t)(index) + 1) * REGION_BYTES)

typedef struct Head {
    pid_t keeper;
    int steps;
} Head;

static int lock(const StepTable *table, int command, short type, off_t start, off_t length) {
    return fcntl(table->fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = length});
}

int step_table_create(StepTable *ret, Error *error) {
    Head head = {.keeper = getppid()};
    CLEANUP(closep) int fd = memfd_create("steps", MFD_CLOEXEC);
    if (fd < 0 || write(fd, &head, sizeof(head)) < 0)
        return error_errno(error, -errno, "cannot make the table of steps");
    CLEANUP(freep) char *path = string_format("/proc/%d/fd/%d", getpid(), fd);
    setenv(STEP_TABLE_VARIABLE, path, true);
    *ret = (StepTable){take_fd(&fd), head.keeper};
    return 0;
}

int step_table_open(StepTable *ret, Error *error) {
    Head head;
    CLEANUP(closep) int fd = open(getenv(STEP_TABLE_VARIABLE) ?: "", O_RDWR | O_CLOEXEC);
    if (fd < 0 || pread(fd, &head, sizeof(head), 0) != sizeof(head))
        return error_errno(error, -errno, "cannot reach the job's launcher");
    *ret = (StepTable){take_fd(&fd), head.keeper};
    return 0;
}

void step_table_close(StepTable *table) {
    closep(&table->fd);
}

static bool take(const StepTable *table, StepUnit unit, const Claim *claim) {
    size_t taken = 0;
    for (size_t index = 0; index < claim->total && taken < claim->wanted; index++)
        if (lock(table, F_SETLK, F_WRLCK, REGION(unit) + (off_t)index, 1) == 0)
            claim->indices[taken++] = index;
    return taken == claim->wanted;
}

static int enter(const StepTable *table, const Claim claims[UNIT_COUNT]) {
    for (StepUnit unit = 0; unit < UNIT_COUNT; unit++)
        if (!take(table, unit, &claims[unit]))
            return -EAGAIN;
    Head head = {};
    if (pread(table->fd, &head, sizeof(head), 0) < 0)
        return -errno;
    int number = head.steps++;
    return pwrite(table->fd, &head, sizeof(head), 0) < 0 ||
                   lock(table, F_SETLK, F_WRLCK, REGION(UNIT_COUNT) + number, 1) < 0
               ? -errno
               : number;
}

int step_table_enter(const StepTable *table, const Claim claims[UNIT_COUNT], Error *error) {
    int r = lock(table, F_SETLKW, F_WRLCK, 0, 1) < 0 ? -errno : enter(table, claims);
    lock(table, F_SETLK, F_UNLCK, 0, r < 0 ? 0 : 1);
    return r < 0 ? error_errno(error, r, "cannot begin a step") : r;
}

void step_table_signal(const StepTable *table, int signal) {
    Head head = {};
    if (pread(table->fd, &head, sizeof(head), 0) < 0)
        return;
    for (int number = 0; number < head.steps; number++) {
        struct flock holder = {.l_type = F_WRLCK, .l_start = REGION(UNIT_COUNT) + number, .l_len = 1};
        if (fcntl(table->fd, F_GETLK, &holder) == 0 && holder.l_type != F_UNLCK && holder.l_pid > 0)
            kill(holder.l_pid, signal);
    }
}
