/* Whether some jobs could ever run at the same time. */
#pragma once

#include "core/core.h"

/* A limit that they would pass with nothing else running, or NULL. Slots of the host and of pools are no
 * such limit, since guests do without them. */
const Limit *jobs_outgrow(Core *core, Job *const *jobs, size_t count, int64_t *ret_wanted);
