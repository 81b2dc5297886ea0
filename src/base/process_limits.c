#include "base/process_limits.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/macro.h"

const char *const process_limit_names[] = {
    [RLIMIT_CPU] = "cpu",           [RLIMIT_FSIZE] = "fsize",
    [RLIMIT_DATA] = "data",         [RLIMIT_STACK] = "stack",
    [RLIMIT_CORE] = "core",         [RLIMIT_RSS] = "rss",
    [RLIMIT_NPROC] = "nproc",       [RLIMIT_NOFILE] = "nofile",
    [RLIMIT_MEMLOCK] = "memlock",   [RLIMIT_AS] = "as",
    [RLIMIT_LOCKS] = "locks",       [RLIMIT_SIGPENDING] = "sigpending",
    [RLIMIT_MSGQUEUE] = "msgqueue", [RLIMIT_NICE] = "nice",
    [RLIMIT_RTPRIO] = "rtprio",     [RLIMIT_RTTIME] = "rttime",
    [RLIMIT_NLIMITS] = NULL,
};

void process_limits_set(ProcessLimits *limits, int resource, uint64_t soft) {
    limits->given |= 1U << resource;
    limits->soft[resource] = soft;
}

static bool is_modest(int io_priority) {
    int class = IOPRIO_PRIO_CLASS(io_priority);
    return (class == IOPRIO_CLASS_IDLE && io_priority != IO_PRIORITY_IMPOSED) ||
           (class == IOPRIO_CLASS_BE && IOPRIO_PRIO_DATA(io_priority) > IOPRIO_BE_NORM);
}

ProcessLimits process_limits_read(void) {
    int nice = getpriority(PRIO_PROCESS, 0),
        io_priority = (int)syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0);
    ProcessLimits limits = {.nice = MAX(nice, 0), .io_priority = is_modest(io_priority) ? io_priority : 0};
    struct rlimit limit;
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++)
        if (getrlimit(resource, &limit) == 0)
            process_limits_set(&limits, resource, limit.rlim_cur);
    return limits;
}

void process_limits_apply(const ProcessLimits *limits) {
    if (limits->nice > 0 && limits->nice > getpriority(PRIO_PROCESS, 0))
        setpriority(PRIO_PROCESS, 0, limits->nice);
    if (is_modest(limits->io_priority))
        syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, limits->io_priority);
    for (int resource = 0; resource < RLIMIT_NLIMITS; resource++) {
        struct rlimit limit;
        if (!(limits->given & 1U << resource) || getrlimit(resource, &limit) < 0)
            continue;
        rlim_t soft = MIN(limits->soft[resource], limit.rlim_max);
        if (soft != limit.rlim_cur)
            setrlimit(resource, &(struct rlimit){soft, limit.rlim_max});
    }
}
