#include "host/slice.h"

#include <linux/sched.h>
#include <linux/sched/types.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NSEC 100000

void slice_shorten(void) {
    struct sched_attr attributes = {};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) < 0 ||
        attributes.sched_policy != SCHED_NORMAL)
        return;
    attributes.sched_runtime = SHORTEST_SLICE_NSEC;
    attributes.sched_flags = SCHED_FLAG_RESET_ON_FORK;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
