/* nighd --restore. The backup is unpacked and checked beside the present state, which is then moved into a
 * folder of its own, and so never lost. */
#pragma once

#include "base/error.h"

int restore_backup(const char *backup, const char *state_dir, Error *error);
/* Fails if one was cut short, which leaves the jobs of one store with the files of another. */
int restore_check_finished(int state_fd, Error *error);
