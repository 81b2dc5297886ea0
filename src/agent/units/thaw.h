/* nighd --thaw: undoes what an agent that died had done to its adopted units. */
#pragma once

#include "base/error.h"

/* What adopted_close() does, from the store alone. */
int adopted_thaw_stored(const char *state_dir, Error *error);
