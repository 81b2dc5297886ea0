/* The state directory belongs to one nighd at a time. */
#pragma once

#include "base/error.h"

/* Makes it if need be, makes the path absolute, and locks it for as long as `lock_fd` is open. The
 * descriptors are the caller's to close, after a failure too. */
int state_dir_take(char **path, int *state_fd, int *lock_fd, Error *error);
