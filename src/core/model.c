#include "core/model.h"

#include <stddef.h>
#include <strings.h>

const char *const job_state_names[] = {"queued", "running",   "frozen", "done",
                                       "failed", "cancelled", "lost",   NULL};
const char *const proximity_names[] = {"in", "near", "distant", "out", "closed", NULL};
const char *const preempt_names[] = {"freeze", "weight", "requeue", "never", NULL};
const char *const class_names[] = {"auto", "time", "bandwidth", NULL};

int name_index(const char *const names[], const char *name) {
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], name) == 0)
            return i;
    return -1;
}
