/* Copies a state directory from outside its agent, which goes on meanwhile. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* Writes an archive of the store as it is at one moment, and of its jobs' files. A failed write shows in the
 * stream. */
int backup_write(const char *state_dir, FILE *file, Error *error);
